"""A Spack recipe, not tested with Spack. In a checkout: spack dev-build rankfold@main"""
# mypy: ignore-errors
from spack.package import CMakePackage, depends_on, version


class Rankfold(CMakePackage):
    """Merges the per-rank profiles of a distributed job, and says why it is slow."""

    version("main")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.22:", type="build")
    depends_on("pkgconfig", type="build")
    for header_only in ("boost", "cli11@2.1:", "nlohmann-json", "utf8cpp"):
        depends_on(header_only, type="build")
    for library in ("mpi", "tbb", "sqlite@3.35:", "hdf5+hl", "hwloc@2.4:", "fmt", "simdjson", "libarchive", "zlib-api", "libcsv"):
        depends_on(library)

    def cmake_args(self) -> list[str]:
        return [self.define("RANKFOLD_TESTS", False), self.define("RANKFOLD_STATIC_SQLITE", False)]
