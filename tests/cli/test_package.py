"""The installed tree and the Debian package, used from outside the checkout."""
import shutil
import subprocess

import pytest

from captures import write_all
from harness import BUILD

pytestmark = pytest.mark.skipif("sanitize" in BUILD.name, reason="a sanitized build is not installed")


def output_of(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def test_an_outside_project_links_the_installed_api(ranks, job, tmp_path):
    write_all(ranks)
    output_of("cmake", "--install", BUILD, "--prefix", tmp_path / "usr")
    output_of("cmake", "-S", tmp_path / "usr/share/doc/rankfold/docs/example", "-B", tmp_path / "example",
              f"-DCMAKE_PREFIX_PATH={tmp_path}/usr", "-G", "Ninja")
    output_of("cmake", "--build", tmp_path / "example")
    assert output_of(tmp_path / "example/slowest_step", job, tmp_path) == "152.5 us on 3 ranks\n"
    complete = 'source "$0"; COMP_WORDS=(rankfold merge --node); COMP_CWORD=2; _rankfold; echo "${COMPREPLY[@]}"'
    assert output_of("bash", "-c", complete, tmp_path / "usr/share/bash-completion/completions/rankfold") == "--node-local\n"
    assert "\\-\\-min\\-efficiency" in (tmp_path / "usr/share/man/man1/rankfold.1").read_text()


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="dpkg-dev is not installed")
def test_the_debian_package(ranks, job, tmp_path):
    write_all(ranks)
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", cwd=tmp_path)
    [package] = tmp_path.glob("rankfold_*.deb")
    assert all(name in output_of("dpkg-deb", "--field", package, "Depends")
               for name in ("libopenmpi", "libtbb", "libhdf5", "libhwloc", "libcsv"))
    output_of("dpkg-deb", "--extract", package, tmp_path)
    assert "3 of 3 ranks" in output_of(tmp_path / "usr/bin/rankfold", "-d", job, "-o", tmp_path, "--report")
    assert "-q rt_HF" in output_of(tmp_path / "usr/bin/rankfold", "job", "--machine", "abci", "--nodes", 1, "-d", job)
