"""Speed and memory on Kineto traces."""

import pathlib
import shlex
import shutil

from measure import PROGRAM, Bench

HTA_SCRIPT = """
import sys, time
from hta.trace_analysis import TraceAnalysis
start = time.perf_counter()
analysis = TraceAnalysis(trace_dir=sys.argv[1])
analysis.get_temporal_breakdown(visualize=False)
if sys.argv[2] == "idle":
    analysis.get_idle_time_breakdown(ranks=list(analysis.t.traces), visualize=False)
else:
    analysis.get_comm_comp_overlap(visualize=False)
print(time.perf_counter() - start)
"""


def against_hta(bench: Bench, job: pathlib.Path, least_by_breakdown: dict[str, int]) -> None:
    [own] = bench.medians(bench.merge(job))
    print(f"  {sum(path.stat().st_size for path in job.iterdir()) / 1e9:.2f} GB: rankfold, with its diagnosis, {own}")
    bench.judge("MiB a process", own.peak_mib, most=512)
    for second, least in least_by_breakdown.items() if bench.hta else ():
        rival = bench.once([*shlex.split(bench.hta or ""), "-c", HTA_SCRIPT, job, second])
        rival.seconds = float(bench.last_output.split()[-1])
        print(f"  Holistic Trace Analysis's temporal and {second} breakdowns, less its imports, {rival}")
        bench.judge("times faster", rival.seconds / own.seconds, least=least)


def kineto(bench: Bench) -> None:
    """Over 1 GB of Kineto traces, against Holistic Trace Analysis"""
    job = bench.simulate("kineto", "--profiler", "kineto", "--tp", 4, "--pp", 2, "--dp", 2, "--steps", 4,
                         "--microbatches", 8, "--layers", 8, "--kernels", 100)
    against_hta(bench, job, {"overlap": 40, "idle": 30})
    shutil.rmtree(bench.work / "result", ignore_errors=True)
    bench.run([PROGRAM, "merge", "-d", job, "-o", bench.work / "result"])
    export = bench.once([PROGRAM, "timeline", bench.work / "result", "--ranks", "0-15", "-o", bench.output / "all.json.gz"])
    bench.judge(f"MiB to export all of it as a timeline, in {export.seconds:.1f} s", export.peak_mib, most=256)


def stacks(bench: Bench) -> None:
    """A real transformer's traces with Python stacks, against Holistic Trace Analysis (needs --torch)"""
    job = bench.work / "stacks"
    if not job.exists():
        bench.run([*shlex.split(bench.torch or "python3"), pathlib.Path(__file__).with_name("stack_job.py"), job])
    against_hta(bench, job, {"idle": 50})


def huge_trace(bench: Bench) -> None:
    """One Kineto trace of over 5 GB (needs 11 GB of disk)"""
    job = bench.simulate("huge-trace", "--profiler", "kineto", "--tp", 2, "--pp", 1, "--dp", 1, "--steps", 52,
                         "--microbatches", 32, "--layers", 12, "--kernels", 100)
    trace = min(job.iterdir())
    cost = bench.once(bench.merge(trace))
    print(f"  {trace.stat().st_size / 1e9:.2f} GB: {cost}")
    bench.judge("MiB", cost.peak_mib, most=512)
