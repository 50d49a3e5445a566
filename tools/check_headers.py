"""usage: check_headers.py BUILD_FOLDER

Compiles each header alone. The unity build would hide one that lacks an #include.
"""
import concurrent.futures
import os
import pathlib
import subprocess
import sys

from tidy import ROOT, flags_by_unit


def faults_of(header: pathlib.Path, flags: list[str]) -> str:
    done = subprocess.run(["c++", "-fsyntax-only", "-w", *flags, "-x", "c++", header], capture_output=True, text=True)
    return done.stderr if done.returncode != 0 else ""


def main() -> int:
    flags_by_layer = {pathlib.Path(sources[0]).relative_to(ROOT).parts[:2]: flags
                      for sources, flags in flags_by_unit(pathlib.Path(sys.argv[1]).resolve()).items()}
    headers = [*(ROOT / "src").rglob("*.hpp"), *(ROOT / "include").rglob("*.hpp")]
    flags = [flags_by_layer.get(header.relative_to(ROOT).parts[:2], ["-std=c++20"]) for header in headers]
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        faults = "".join(pool.map(faults_of, headers, flags))
    print(faults, end="")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
