"""Which captures belong together, and which of them are merged."""

import json
import os
import shutil
import tarfile
import statistics

import pytest

import harness
import runs
from harness import execute, needs_samples, query, run, unpack
from runs import NOON, SECOND, Run
from traces import findings, steps_ms

DAY_S = 86_400


def warnings(result):
    return set(result.rows("SELECT rank_id, code FROM DataIssue WHERE severity = 'warning'"))


def set_times(paths):
    """A second apart, in this order."""
    for number, path in enumerate(paths):
        os.utime(path, ns=(0, NOON + (9 * DAY_S + number) * SECOND))


@pytest.mark.parametrize("age_s", [DAY_S, 20])
def test_a_file_of_an_older_run_stands_in_for_no_rank(job, merge, age_s):
    set_times([*Run().write(job, ranks=[0, 2, 3]), *Run(-age_s, compute_ms=16).write(job, ranks=[1])])
    result = merge(mode=None)
    assert (steps_ms(result), findings(result)) == ([11] * 6, set())
    assert warnings(result) == {(1, "missing_rank"), (1, "mixed_runs")}


@needs_samples
def test_a_real_file_of_another_run(job, merge, tmp_path):
    unpack("planted/gloo-ddp.tar.xz", job)
    [other] = unpack("planted/gloo-ddp-op-1.tar.xz", tmp_path / "other").rglob("rank1.json")
    trace = json.loads(other.read_text())
    trace["baseTimeNanoseconds"] -= DAY_S * SECOND
    next(job.rglob("rank1.json")).write_text(json.dumps(trace))
    result = merge(mode=None)
    assert statistics.mean(steps_ms(result)) == pytest.approx(111, abs=1.5)
    assert (findings(result), warnings(result)) == (set(), {(1, "missing_rank"), (1, "mixed_runs")})


@pytest.mark.parametrize("old_size", [4, 16])
def test_the_newer_of_two_runs_wins_whatever_their_files_say(job, merge, old_size):
    new, old = Run().write(job / "a"), Run(-60, compute_ms=16, size=old_size).write(job / "b")
    set_times([new[0], old[1], new[2], old[3], old[0], new[1], old[2], new[3], *old[4:]])
    result = merge(mode=None)
    assert steps_ms(result) == [11] * 6
    assert result.column("SELECT profilePath FROM RankDeviceMap") == list(map(str, new))
    assert str(job / "b") in result.stderr


def test_a_run_a_day_later_with_the_same_processes_is_no_further_cycle(job, merge):
    Run().write(job, "first{}.json")
    Run(DAY_S, compute_ms=16, steps=range(11, 14)).write(job, "second{}.json")
    assert steps_ms(merge(mode=None)) == [17] * 3


def test_a_wrong_clock_tears_no_run_apart(job, merge):
    Run(hosts=("a", "b"), clock_errors_s=(0, 200), noise=0.3).write(job)
    assert merge("--strict", mode=None).column("SELECT DISTINCT ranks FROM v_step") == [4]


def test_a_clock_that_is_hours_wrong_takes_an_option(job, merge):
    Run(hosts=("a", "b"), clock_errors_s=(0, 7200)).write(job)
    assert "--one-run" in merge(mode=None).stderr
    assert merge("--strict", "--one-run", mode=None).column("SELECT DISTINCT ranks FROM v_step") == [4]


def test_a_trend_follows_the_recorded_dates(tmp_path):
    for day in reversed(range(6)):
        set_times(Run(day * DAY_S, compute_ms=10 if day < 3 else 21, noise=0.001, seed=day).write(tmp_path / str(day)))
        result = harness.merge(tmp_path / str(day), tmp_path / str(day), mode=None)
        run("export", result.path, "--format", "history", "-o", tmp_path / "history.db")
    assert query(tmp_path / "history.db", "SELECT round(step_us / 1e3) FROM run ORDER BY captured") == [(11,)] * 3 + [(22,)] * 3
    assert "+100." in run("trend", tmp_path / "history.db", status=None).stdout


def test_a_cycle_that_only_some_ranks_have_written_is_set_aside(job, merge):
    Run().write(job, "first{}.json")
    Run(1, compute_ms=16, steps=range(11, 17)).write(job, "second{}.json", ranks=[0, 1])
    result = merge(mode=None)
    assert (steps_ms(result), result.info("complete")) == ([11] * 6, "0")
    assert "steps 11 to 16 are set aside: only 2 of the 4 ranks" in result.detail("missing_step")


@pytest.mark.parametrize("processes", [None, 3])
def test_cycles_in_separate_archives(job, merge, tmp_path, processes):
    job.mkdir()
    for cycle in range(3):
        Run(cycle, compute_ms=10 + cycle, steps=range(10 * cycle, 10 * cycle + 2)).write(tmp_path / str(cycle))
        with tarfile.open(job / f"{cycle}.tar.gz", "w:gz") as archive:
            archive.add(tmp_path / str(cycle), "traces")
    assert steps_ms(merge("--strict", mode=None, processes=processes)) == [11, 11, 12, 12, 13, 13]


def test_the_files_of_an_undistributed_process_are_its_cycles(job, merge):
    for cycle in range(2):
        trace = Run(cycle, size=1, steps=range(10 * cycle, 10 * cycle + 4)).trace(0)
        trace.info = {}
        trace.write(job, f"node_500.{cycle}.pt.trace.json")
    assert merge("--strict", mode=None).column("SELECT step FROM v_step") == [0, 1, 2, 3, 10, 11, 12, 13]


def test_ranks_that_were_merged_into_one_file(job, merge):
    traces = [Run().trace(rank) for rank in range(4)]
    for trace in traces:
        for event in trace.events:
            event["args"].update({"rank": trace.rank, "Rank": 0})  # The second is NCCL's, within a group.
    traces[0].events = [event for trace in traces for event in trace.events]
    traces[0].write(job, "merged.json")
    result = merge(mode=None)
    assert result.rows("SELECT rank_id, avg(compute_us) FROM v_rank_step GROUP BY 1") == [(rank, 10_000) for rank in range(4)]


def test_each_device_of_one_process_is_a_rank(job, merge):
    path = runs.nsys(Run(size=1), 0, job, "report1.sqlite")
    table = "CUPTI_ACTIVITY_KIND_KERNEL"
    execute(
        path,
        f"""DELETE FROM META_DATA_CAPTURE; DELETE FROM {table} WHERE shortName = 2;
        INSERT INTO {table} SELECT start, "end" - column1 * 1000000, shortName, column1, correlationId + column1, globalPid
            FROM {table}, (VALUES (1), (2), (3))""",
    )
    computing = "SELECT [index] + 0, device_id, sum(computing) FROM ClusterStepTraceTime WHERE type = 'rank' GROUP BY 1"
    assert merge().rows(computing) == [(device, device, 6 * (10_000 - 1000 * device)) for device in range(4)]


@pytest.mark.parametrize("calls, complete", [(["MPI_Init"], "0"), (["MPI_Init", "MPI_Finalize"], "1"), ([], "1")])
def test_a_run_that_died_before_it_finalised_is_incomplete(job, merge, calls, complete):
    for rank in 0, 1:
        script = 'CREATE TABLE MPI_OTHER_EVENTS (start, "end", globalTid, textId);' + "".join(
            f"INSERT INTO StringIds VALUES ({10 + number}, '{call}');"
            f"INSERT INTO MPI_OTHER_EVENTS VALUES ({1 + number * 10**8}, {9 + number * 10**8}, "
            f"{500 + rank << 24}, {10 + number});"
            for number, call in enumerate(calls)
        )
        execute(runs.nsys(Run(size=2), rank, job, f"{rank}.sqlite"), script)
    result = merge(mode=None)
    assert result.info("complete") == complete
    assert warnings(result) == ({(0, "unfinished_run"), (1, "unfinished_run")} if complete == "0" else set())


@needs_samples
@harness.needs_otf2
def test_a_real_run_that_died(job, merge):
    unpack("apps/gromacs-crashed.tar.xz", job)
    assert "unfinished_run" in {code for _, code in warnings(merge(mode=None))}


def test_graph_launches_that_lost_their_kernels(job, merge):
    trace = Run(size=1).trace(0)
    for launch in trace.named("cudaLaunchKernel"):
        launch["name"] = "cudaGraphLaunch"
    lost = trace.named("gemm")[1:5]
    trace.events = [event for event in trace.events if event not in lost]
    trace.write(job)
    result = merge(mode=None)
    assert result.info("complete") == "0" and "4 of 12 launches of graphs have no kernels" in result.stderr
    assert result.rows("SELECT cause FROM Bottleneck WHERE cause != 'exposed_communication'") == []


def as_another_user():
    """Root may read any file, unless it gives that up."""
    return ["setpriv", "--bounding-set", "-dac_override,-dac_read_search"] * (os.geteuid() == 0)


@pytest.mark.parametrize("write, name", [(runs.kineto, "rank{}.json"), (runs.nsys, "rank{}.sqlite"), (runs.dump, "trace")])
@pytest.mark.parametrize("fault", ["empty", "forbidden"])
def test_a_file_that_cannot_be_read_is_named(job, tmp_path, write, name, fault):
    paths = [write(Run(), rank, job, name.format(rank)) for rank in range(4)]
    paths[2].write_bytes(b"") if fault == "empty" else paths[2].chmod(0)
    result = harness.merge(job, tmp_path / "out", mode=None, prefix=as_another_user())
    assert result.detail("unreadable_file").startswith(str(paths[2]))
    assert result.info("complete") == "0" and "restart without" not in result.stdout
    assert write is not runs.dump or None not in result.column("SELECT doubt FROM Hang")


def test_its_own_timeline_is_no_profile(job, merge):
    Run().write(job)
    first = merge(mode=None)
    run("timeline", first.path, "--ranks", 1, "-o", job / "timeline-rank1.json.gz")
    assert merge("--strict", mode=None).dump("RankDeviceMap", "JobStep") == first.dump("RankDeviceMap", "JobStep")


def test_a_timeline_of_replaced_profiles_is_refused(job, merge, tmp_path):
    Run().write(job)
    result = merge(mode=None)
    shutil.rmtree(job)
    Run(600, compute_ms=16).write(job)
    assert "rank1.json" in run("timeline", result.path, "--ranks", 1, "-o", tmp_path / "timeline.json", status=1).stderr
    assert not (tmp_path / "timeline.json").exists()
