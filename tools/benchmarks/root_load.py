"""What reaches rank 0, which bounds how far a merge scales."""

import dataclasses
import re

from measure import Bench
from merging import training_job

PROJECTED_RANKS = 100_000


@dataclasses.dataclass
class Load:
    """For each profile."""

    received_bytes: float
    cpu_s: float
    serial_s: float
    peak_mib: float


def load_of(bench: Bench, ranks: int, processes: int, options: tuple[str, ...]) -> Load:
    cost = bench.once(bench.merge(training_job(bench, ranks), "--timings", *options, processes=processes))
    received_bytes, cpu_s, serial_s = (
        float(re.findall(pattern, bench.last_output)[0])
        for pattern in (r"received (\d+) bytes", r"used ([\d.]+) s of CPU", r"serial at rank 0 +([\d.]+)")
    )
    print(
        f"  {ranks:>6} ranks, {processes:>2} processes: {received_bytes / ranks / 1e3:.1f} kB and "
        f"{1e3 * cpu_s / ranks:.2f} ms of CPU a profile; {serial_s:.2f} s serial; {cost}",
        flush=True,
    )
    return Load(received_bytes / ranks, cpu_s / ranks, serial_s / ranks, cost.peak_mib / ranks)


def root_load(bench: Bench) -> None:
    """Bytes and CPU time at rank 0 for each profile, by processes and ranks (needs 30 GB of disk)"""
    for options in (), ("--parallel-write",):
        print(f"  {' '.join(options) or 'Rank 0 writes'}")
        loads = {
            (ranks, processes): load_of(bench, ranks, processes, options) for ranks in (1024, 10240) for processes in (2, 8, 64)
        }
        small, large = loads[1024, 64], loads[10240, 64]
        bench.judge("bytes a profile, relative to 1,024 ranks", large.received_bytes / small.received_bytes, most=1.25)
        print(
            f"  projected to {PROJECTED_RANKS} ranks: {large.received_bytes * PROJECTED_RANKS / 1e9:.1f} GB, "
            f"{large.cpu_s * PROJECTED_RANKS:.0f} s of CPU, {large.serial_s * PROJECTED_RANKS:.0f} s serial, "
            f"{large.peak_mib * PROJECTED_RANKS:.0f} MiB"
        )
