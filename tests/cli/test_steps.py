"""A step's true length: on traces worked out by hand, on simulated jobs, and on real captures."""

import json
import random
import re
import shutil
import statistics

import pytest

import harness
from harness import SAMPLES, needs_samples, run
from traces import Trace, data_parallel, findings, share, steps_ms, write_traces

SLOW_RANK_2 = {("slow_compute", (2,))}


def set_aside(result):
    return result.rows("SELECT step, set_aside FROM JobStep WHERE set_aside NOT NULL")


def test_time_before_a_step_s_first_kernel_is_part_of_it(job, merge, tmp_path):
    write_traces(data_parallel(pause=lambda rank, step: 15_000), job)
    write_traces(data_parallel(), tmp_path / "base")
    result = merge(mode=None)
    assert steps_ms(result) == [37] * 6 and share(result, "idle_us") == pytest.approx(15 / 37)
    assert result.column("SELECT DISTINCT computing + communication + free FROM ClusterStepTraceTime") == [22_000]
    harness.merge(tmp_path / "base", tmp_path / "base")
    assert "+68.2 %" in run("compare", "--base", tmp_path / "base", "--new", result.path, status=4).stdout


def test_a_pause_on_one_rank_is_counted_once(job, merge):
    write_traces(data_parallel(pause=lambda rank, step: 50_000 * (rank == step % 4)), job)
    for result in merge(), merge(mode=None, processes=3):
        assert steps_ms(result) == [72] * 6 and share(result, "idle_us") == pytest.approx(50 / 72 / 4)
    assert share(result, "waiting_us") == pytest.approx(50 / 72 * 3 / 4)


def test_a_pause_after_a_step_s_last_operator_is_counted_once(job, merge):
    """Without devices. Rank 0 saves for 90 ms at the end of step 1, so rank 1 waits for it in step 2."""
    for rank in 0, 1:
        trace = Trace(rank, world=2, clock=5_000_000 * rank)
        ends = (101_000, 112_000, 123_000) if rank == 0 else (11_000, 112_000, 123_000)
        for step, start, end, met in zip((1, 2, 3), (0, *ends), ends, (11_000, 112_000, 123_000)):
            trace.step(step, start, end)
            trace.add("cpu_op", "aten::mm", start, 10_000)
            trace.add("user_annotation", "gloo:all_reduce", start + 10_000, met - start - 10_000, thread=2)
        trace.write(job)
    result = merge(mode=None)
    assert steps_ms(result) == [101, 11, 11]
    assert result.rows("SELECT compute_us, transfer_us, waiting_us, idle_us FROM v_rank_step WHERE step = 1") == [
        (10_000, 1000, 0, 90_000),
        (20_000, 1000, 80_000, 0),
    ]


def test_a_host_that_runs_ahead_stretches_nothing(job, merge):
    write_traces(data_parallel(slow=[2], lead=40_000), job)
    result = merge(mode=None)
    assert steps_ms(result) == [28] * 5 and share(result, "idle_us") == 0 and findings(result) == SLOW_RANK_2
    assert set_aside(result) == [(1, "unrecorded_work")] and result.info("complete") == "1"
    assert "A spoiled step (unrecorded work) for rank(s): [0-3]" in result.stderr


def test_a_first_step_begins_when_earlier_work_ends(job, merge):
    traces = data_parallel(lead=40_000)
    for trace in traces:
        trace.add("kernel", "earlier", -45_000, 45_000, 7, correlation=5, device=0)
    write_traces(traces, job)
    assert steps_ms(merge()) == [22] * 6


@pytest.mark.parametrize("lost, step", [(slice(-3, None), 6), (slice(1), 1)])
def test_lost_kernels_spoil_their_step(job, merge, lost, step):
    traces = data_parallel(slow=[2])
    for kernel in [event for event in traces[1].events if event["cat"] == "kernel"][lost]:
        traces[1].events.remove(kernel)
    write_traces(traces, job)
    result = merge(mode=None)
    assert steps_ms(result) == [28] * 5 and findings(result) == SLOW_RANK_2
    assert set_aside(result) == [(step, "lost_kernels")] and (1, "spoiled_step", "lost_kernels") in result.issues()


def test_a_late_profiler_and_an_empty_last_range(job, merge):
    traces = data_parallel(slow=[2], pause=lambda rank, step: 900_000 * (rank == 3 and step == 1))
    first = traces[3].named("ProfilerStep#1")[0]
    first.update(ts=first["ts"] + 900_000, dur=first["dur"] - 900_000)
    for trace in traces:
        trace.step(7, 900_000 + 6 * 28_000, 900_050 + 6 * 28_000)
    write_traces(traces, job)
    result = merge(mode=None)
    assert steps_ms(result) == [28] * 5 and findings(result) == SLOW_RANK_2
    assert set_aside(result) == [(1, "late_start"), (7, "empty")]


@pytest.mark.parametrize("packed", [False, True])
def test_all_cycles_of_a_schedule_are_read(job, merge, tmp_path, packed):
    folder = tmp_path / "plain" if packed else job
    for stamp, traces in enumerate([data_parallel((1, 2, 3), slow=[2]), data_parallel((9, 10, 11), start=30_000_000)]):
        for trace in traces:
            trace.write(folder, f"node_{trace.rank}.170000000{stamp}000.pt.trace.json")
    if packed:
        shutil.make_archive(job / "all", "gztar", folder)
    result = merge(mode=None)
    assert steps_ms(result) == [28] * 3 + [22] * 3 and "duplicate_rank" not in str(result.issues())
    assert findings(result) == SLOW_RANK_2 and result.column("SELECT cost_us FROM Finding") == [pytest.approx(3000)]
    assert "in steps 1 to 3" in result.column("SELECT evidence FROM Finding")[0]
    assert merge(mode=None, processes=3).dump() == result.dump()


def test_a_second_run_is_no_cycle(job, merge):
    for stamp, traces in enumerate([data_parallel(slow=[2]), data_parallel(start=30_000_000)]):
        for trace in traces:
            trace.write(job, f"node_{trace.rank}.170000000{stamp}000.pt.trace.json")
    result = merge(mode=None)
    assert steps_ms(result) == [22] * 6 and findings(result) == set()
    assert [rank for rank, code, _ in result.issues() if code == "duplicate_rank"] == [0, 1, 2, 3]


@pytest.mark.parametrize("name, index", [("gemm", 0), ("gemm", 5), ("gemm", 11), ("nccl", 4), ("ProfilerStep", 2)])
@pytest.mark.parametrize("field, change", [("ts", 2**25), ("ts", -(2**25)), ("dur", 2**25), ("dur", 2**45)])
def test_one_absurd_time_moves_no_step(job, merge, name, index, field, change):
    traces = data_parallel(slow=[2])
    traces[1].named(name)[index][field] += change
    write_traces(traces, job)
    result = merge(mode=None)
    assert steps_ms(result) == [28] * 6 and (1, "bad_value", "trace events") in result.issues()
    assert findings(result) == SLOW_RANK_2


@pytest.mark.parametrize("rank", [0, 1])
@pytest.mark.parametrize("jump", [20_000_000, -20_000_000, 300_000])
def test_a_clock_that_jumps_between_steps(job, merge, rank, jump):
    traces = data_parallel(slow=[2])
    for event in traces[rank].events[len(traces[rank].events) // 2:]:
        event["ts"] += jump
    write_traces(traces, job)
    result = merge(mode=None)
    assert steps_ms(result) == [28] * 5 and set_aside(result) == [(4, "clock_jump")]
    assert findings(result) == SLOW_RANK_2 and result.column("SELECT cost_us FROM Finding") == [pytest.approx(6000)]


@pytest.mark.parametrize("seed", range(12))
def test_steps_add_up_to_the_wall_time_and_parts_to_the_step(job, merge, seed):
    chance = random.Random(seed)
    steps = chance.randint(2, 6)
    options = [
        *("--profiler", chance.choice(["kineto", "kineto", "pytorch", "msmonitor"]), "--seed", seed, "--steps", steps),
        *("--tp", chance.choice([1, 2]), "--pp", chance.choice([1, 2, 3]), "--dp", chance.choice([2, 3])),
        *("--host-lead-ms", chance.choice([0, 5, 500]), "--clock-offset-ms", chance.choice([0, 9000])),
        *("--devices-per-host", 2, "--fault", f"stall:{chance.choice(['', '1'])}:{chance.uniform(1, 4):.2f}"),
        *chance.sample(["--overlap", "--batch-p2p"], chance.randint(0, 2)),
    ]
    wall_us = steps * float(run("synth", job, *options).stdout.split()[-2])
    result = merge("--report", mode=chance.choice(["all", None]), processes=chance.choice([None, 2]))
    lengths = dict(result.rows("SELECT step, step_us FROM v_step"))
    assert len(lengths) == steps and sum(lengths.values()) == pytest.approx(wall_us, rel=1e-4)
    for view in "v_step", "v_rank_step":
        for step, *parts in result.rows(f"SELECT step, compute_us, communication_us, idle_us FROM {view}"):
            assert min(parts) >= 0 and sum(parts) == pytest.approx(lengths[step], rel=1e-9)
    page = re.search(r'\{"run":\{"summary":', html := (result.folder / "report.html").read_text())
    shown = json.JSONDecoder().raw_decode(html, page.start())[0]["run"]
    for summary in json.loads(run("summary", result.path, "--json").stdout), shown["summary"]:
        assert summary["step_us"]["mean"] == pytest.approx(wall_us / steps, rel=1e-4)
        assert sum(part["time_us"] for part in summary["breakdown"]) == pytest.approx(summary["step_us"]["mean"])
    for row in shown["rankSteps"]["rows"]:
        assert sum(row[3:6]) == pytest.approx(lengths[row[0]], abs=2)


@needs_samples
@pytest.mark.parametrize(
    "name, step_ms",
    [("ddp", 111.0), ("ddp-stack", 113.7), ("ddp-op-1", 169.6), ("ddp-loader-2", 179.3), ("ddp-loader", 169.4),
     ("ddp-log-3-stack", 150.9), ("ddp-save-0-stack", 167.9), ("ddp-gc-stack", 437.2), ("chain", 173.0), ("pp", 159.4),
     ("chain-stage-2", 276.2), ("pp-stage-1", 234.8)],
)
def test_real_jobs_take_what_they_measured_themselves(tmp_path, name, step_ms):
    result = harness.merge(SAMPLES / f"planted/gloo-{name}.tar.xz", tmp_path, mode=None)
    assert statistics.mean(steps_ms(result)) == pytest.approx(step_ms, rel=0.04) and len(steps_ms(result)) == 8
    assert result.info("unmatched_operations") == "0"
    if "ddp" not in name:
        assert result.rows("SELECT src_rank, dst_rank FROM v_link") == [(0, 1), (1, 0), (1, 2), (2, 1), (2, 3), (3, 2)]
        assert result.rows("SELECT * FROM RankStage") == [(rank, rank) for rank in range(4)]


@needs_samples
def test_real_gpu_jobs(tmp_path):
    for name, median_ms in ("loader-bound", 177), ("legacy-2021", 127), ("ddp-nccl-args", 222):
        result = harness.merge(SAMPLES / "other/kineto" / name, tmp_path / name, mode=None)
        assert statistics.median(steps_ms(result)) == pytest.approx(median_ms, rel=0.03)
    run("compare", "--base", tmp_path / "legacy-2021", "--new", tmp_path / "loader-bound", status=4)
