"""Speed and memory of the merge."""
import pathlib
import re
import shlex
import shutil

from measure import Bench, Command, Cost

RESULT = "cluster_analysis_output/cluster_analysis.db"


def training_job(bench: Bench, ranks: int, *options: object) -> pathlib.Path:
    """The reference workload, at 1,024 ranks."""
    name = "-".join(map(str, ("ranks", ranks, *options)))
    return bench.simulate(name, "--tp", 8, "--pp", 4, "--dp", ranks // 32, "--microbatches", 16, "--layers", 8, *options)


def shell(script: str) -> Command:
    return ["sh", "-c", script]


def reference(bench: Bench) -> None:
    """The reference workload against the copy floor and msprof-analyze"""
    job, copy = training_job(bench, 1024), shlex.quote(str(bench.output / "copy"))
    copy_floor = shell(f"cat {shlex.quote(str(job))}/*/*/analysis.db > {copy} && sync {copy}")
    tiny = bench.simulate("tiny", "--tp", 1, "--pp", 1, "--dp", 2)
    floor, alone, launched, launch, *peers = bench.medians(
        copy_floor, bench.merge(job, "-m", "all"), bench.merge(job, "-m", "all", processes=2),
        bench.merge(tiny, "-m", "all", processes=2), *([bench.peer_merge(job)] if bench.peer else []))
    peer = peers[0] if peers else None
    print(f"  copy floor {floor.seconds:.2f} s; alone {alone}; mpirun -np 2 {launched}, of which launch "
          f"{launch.seconds:.2f} s; msprof-analyze {peer or 'not run'}")
    for name, cost in ("alone", alone), ("mpirun -np 2", Cost(launched.seconds - launch.seconds, launched.peak_mib)):
        bench.judge(f"{name}: times the copy floor", cost.seconds / floor.seconds, most=2.5)
        bench.judge(f"{name}: MiB a process", cost.peak_mib, most=256)
        if peer:
            bench.judge(f"{name}: times faster than msprof-analyze", peer.seconds / cost.seconds, least=40)


def scale(bench: Bench) -> None:
    """Ten times the ranks, read from disk (needs 20 GB of disk)"""
    row_ns = []
    for ranks, repeats in (1024, 5), (10240, 1):
        job = training_job(bench, ranks)
        cost = bench.cold(job, bench.merge(job, "-m", "all"), repeats)
        rows = int(re.findall(r"(\d+) rows", bench.last_output)[0])
        row_ns.append(cost.seconds / rows * 1e9)
        print(f"  {ranks} ranks: {cost}, {rows} rows, {row_ns[-1]:.0f} ns a row")
    bench.judge("time per row, relative to 1,024 ranks", row_ns[1] / row_ns[0], most=1.3)
    bench.judge("MiB a process", cost.peak_mib, most=512)


def text(bench: Bench) -> None:
    """Text input at 256 ranks, with the four text files written"""
    job = training_job(bench, 256, "--form", "text")
    own, *peers = bench.medians(bench.merge(job, "-m", "all"), *([bench.peer_merge(job)] if bench.peer else []))
    peer = peers[0] if peers else None
    print(f"  rankfold {own}; msprof-analyze {peer or 'not run'}")
    if peer:
        bench.judge("times faster than msprof-analyze", peer.seconds / own.seconds, least=25)


def archives(bench: Bench) -> None:
    """The reference workload as one .tar.gz for each host"""
    job, packed = training_job(bench, 1024), bench.work / "archives"
    packed.mkdir(exist_ok=True)
    for host in sorted({folder.name.split("_")[0] for folder in job.iterdir()}):
        if not (packed / f"{host}.tar.gz").exists():
            bench.run(["tar", "-czf", packed / f"{host}.tar.gz", "-C", job, *(path.name for path in job.glob(f"{host}_*"))])
    listing, unpacked, in_place = bench.medians(
        shell(f'for archive in {shlex.quote(str(packed))}/*.tar.gz; do tar -tzf "$archive"; done'),
        bench.merge(job, "-m", "all"), bench.merge(packed, "-m", "all"))
    print(f"  tar -tzf {listing.seconds:.2f} s; unpacked {unpacked}; in place {in_place}")
    bench.judge("times tar -tzf plus the unpacked merge", in_place.seconds / (listing.seconds + unpacked.seconds), most=1.5)


def strays(bench: Bench) -> None:
    """The reference workload with 100,000 stray files inside rank folders"""
    job, littered = training_job(bench, 1024), bench.work / "littered"
    shutil.rmtree(littered, ignore_errors=True)
    bench.run(["cp", "-al", job, littered])
    places = [folder / inner for folder in littered.iterdir() for inner in ("", "ASCEND_PROFILER_OUTPUT", "PROF_1/data")]
    for number in range(100_000):
        places[number % len(places)].mkdir(parents=True, exist_ok=True)
        (places[number % len(places)] / f"stars_soc.data.slice_{number}").touch()
    clean, dirty = bench.medians(bench.merge(job, "-m", "all"), bench.merge(littered, "-m", "all"), repeats=3 * bench.repeats)
    print(f"  without {clean}; with {dirty}")
    bench.judge("added time, %", 100 * (dirty.seconds / clean.seconds - 1), most=5)
