"""usage: every_format.py PROGRAM FOLDER

One capture of each format, real where a sample exists. As a script, it checks that PROGRAM reads them all.
"""

import pathlib
import re
import subprocess
import sys

from harness import MPIRUN, ROOT, SAMPLES, Result, synth, unpack


def seed(name):
    def write(folder):
        own_name, contents = (ROOT / f"tests/fuzz/corpus/{name}.seed").read_bytes().split(b"\n", 1)
        folder.mkdir(parents=True)
        (folder / own_name.decode()).write_bytes(contents)
        return folder

    return write


def sample(path):
    return lambda folder: unpack(path, folder) if ".tar." in path else SAMPLES / path


def simulated(*options):
    return lambda folder: synth(folder, "--tp", 2, "--pp", 2, "--dp", 2, *options)


CAPTURES = {
    "ascend-framework": sample("ascend/two-of-eight/input"),
    "msprof": simulated("--profiler", "msprof", "--timeline"),
    "msmonitor": simulated("--profiler", "msmonitor", "--timeline"),
    "kineto": sample("planted/gloo-ddp.tar.xz"),
    "nsys": sample("other/nsys/nccl-2gpu"),
    "rocpd": seed("rocpd"),
    "rocprof-json": seed("rocprof-json"),
    "xplane": sample("planted/jax-load-1.tar.xz"),
    "otf2": sample("planted/halo-otf2-slow-2.tar.xz"),
    "omniperf": sample("other/rocprof-compute/vcopy-MI200"),
    "starpu": sample("other/starpu/4rank-1worker"),
    "vtune": seed("vtune"),
    "itac": seed("itac"),
    "probe": seed("probe"),
    "flight-recorder": sample("hangs/gloo-stuck-2.tar.xz"),
}
MAIN_TABLES = {"probe": "RankMemory", "flight-recorder": "Hang"}


def assert_reads_every_format(program, folder):
    help_text = subprocess.run([program, "merge", "--help"], capture_output=True, text=True).stdout
    assert set(re.search(r"Read only this format: ([a-z0-9,\s-]*?)\n\s+--", help_text)[1].replace(",", " ").split()) == set(
        CAPTURES
    )
    for name, write in CAPTURES.items():
        source, output = write(folder / f"in-{name}"), folder / f"out-{name}"
        command = [*MPIRUN, "-np", "2", program, "merge", "-d", source, "-o", output, "--report"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, (name, done.stderr)
        assert Result(output).rows(f"SELECT 1 FROM {MAIN_TABLES.get(name, 'ClusterStepTraceTime')}"), name


if __name__ == "__main__":
    assert_reads_every_format(*(pathlib.Path(word).resolve() for word in sys.argv[1:]))
    print(f"{len(CAPTURES)} formats read")
