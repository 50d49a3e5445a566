"""What reaches rank 0, which bounds how far a merge scales."""

import re

from measure import Bench


def root_load(bench: Bench) -> None:
    """Bytes and CPU time at rank 0 for each profile, by processes and ranks"""
    print("  ranks, processes, options: kB received and ms of CPU a profile; serial seconds")
    for ranks, processes, options in [
        *((1024, count, ()) for count in (2, 8, 64)),
        *((1024, count, ("--parallel-write",)) for count in (8, 64)),
        *((10240, count, options) for count in (8, 64) for options in ((), ("--parallel-write",))),
    ]:
        job = bench.simulate(f"light-{ranks}", "--tp", 8, "--pp", 4, "--dp", ranks // 32, "--microbatches", 2, "--layers", 1)
        bench.once(bench.merge(job, "--timings", *options, processes=processes))
        serial_s, received, cpu_s = (
            float(re.findall(pattern, bench.last_output)[0])
            for pattern in (r"serial at rank 0 +([\d.]+)", r"received (\d+) bytes", r"used ([\d.]+) s of CPU")
        )
        print(
            f"  {ranks:>6} {processes:>3} {' '.join(options):<17}"
            f"{received / ranks / 1e3:7.1f}{1e3 * cpu_s / ranks:7.2f}{serial_s:7.2f}",
            flush=True,
        )
