"""PyTorch's traces: written by hand, simulated, and real."""

import csv
import gzip
import json
import tarfile

import pytest

import harness
from harness import SAMPLES, needs_samples, run, synth

KINETO = SAMPLES / "other/kineto"
STEPS = (
    "SELECT [index] + 0, device_id, coalesce(step + 0, -1), host_step, computing + communication_not_overlapped + free, "
    "computing, communication, overlapped, memory_only, free - memory_only "
    "FROM ClusterStepTraceTime WHERE type != 'stage' ORDER BY 1, 3"
)


def event(category, name, start, duration, **arguments):
    return {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, "ts": start, "dur": duration, "args": arguments}


def trace(rank):
    """Step 7 launches a kernel, a send that half hides behind it, and a copy that runs after the step's end."""
    send = {"Collective name": "send", "In msg nelems": 500, "dtype": "BFloat16", "Process Group Name": "3", "Dst Rank": 1 - rank}
    return {
        "traceEvents": [
            event("kernel", 'gemm"]},\\', 120.5, 40, correlation=1, device=5),
            event("kernel", "ncclDevKernel_SendRecv", 140.5, 40, correlation=2, device=5, **send),
            event("gpu_memcpy", "Memcpy DtoH", 210.5, 10, correlation=3, device=5),
            event("kernel", "early", 50, 5, correlation=9, device=5),
            event("gpu_user_annotation", "ProfilerStep#7", 120, 100),
            event("user_annotation", "ProfilerStep#7", 100, 100),
            *(event("cuda_runtime", "cudaLaunchKernel", 100 + number, 1, correlation=number) for number in (1, 2, 3)),
        ],
        "distributedInfo": {"rank": rank, "world_size": 2, "pg_config": [{"pg_name": "3", "pg_desc": "pp", "ranks": [0, 1]}]},
        "baseTimeNanoseconds": 1700000000000000000,
        "host_name": "gpu1",
    }


def write(job, name, content):
    job.mkdir(exist_ok=True)
    (job / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())


def test_a_trace_by_hand(job, merge):
    write(job, "first", trace(0))
    write(job, "second.bin", gzip.compress(json.dumps(trace(1), sort_keys=True, indent=1).encode()))
    write(job, "package.json", {"name": "no trace"})
    result = merge("--strict")
    assert result.rows(STEPS)[:2] == [(0, 5, -1, None, 5, 5, 0, 0, 0, 0), (0, 5, 7, 100, 100, 40, 40, 20, 10, 30)]
    assert result.rows("SELECT step, step_us FROM v_step") == [(7, 120.5)]
    assert result.rows("SELECT * FROM v_link") == [(0, 1, "NCCL", 1000, None, None), (1, 0, "NCCL", 1000, None, None)]
    assert result.rows("SELECT start_timestamp, elapsed_time, transit_time FROM ClusterCommunicationTime")[0] == (
        1700000000000140.5,
        0.04,
        None,
    )
    assert result.rows("SELECT host, device_id FROM v_rank") == [("gpu1", 5)] * 2 and result.issues() == []
    with tarfile.open(job.parent / "job.tar.gz", "w:gz") as archive:
        archive.add(job, "job")
    assert harness.merge(job.parent / "job.tar.gz", job.parent).rows(STEPS) == result.rows(STEPS)


def test_a_base_time_that_jq_has_rewritten(job, merge):
    write(job, "a.json", trace(0) | {"baseTimeNanoseconds": 1.7e18})
    assert merge().column("SELECT start_timestamp FROM ClusterCommunicationTime")[0] == 1700000000000140.5


def test_damage_costs_one_rank_or_one_event(job, merge):
    sound = trace(0)
    sound["traceEvents"] += [
        event("kernel", "unfinished", 130, -(2**63)),
        event("kernel", "zero", 0, 5),
        event("kernel", "far", 1e300, 5),
    ]
    write(job, "a.json", json.dumps(sound).encode().replace(b"early", b"\xff"))
    write(job, "b.json", json.dumps(trace(1), sort_keys=True).encode()[:-90])
    result = merge()
    assert result.issues() == [(0, "bad_value", "trace events"), (1, "unreadable_file", "Kineto trace")]
    assert "3 bad values" in result.detail("bad_value") and "b.json: the JSON is cut short" in result.detail("unreadable_file")
    assert result.rows(STEPS)[1:] == [(0, 5, 7, 100, 100, 40, 40, 20, 10, 30)]


def test_ranks_and_formats_can_be_overridden(job, merge):
    for worker in 0, 1:
        write(job, f"w{worker}.json", {"traceEvents": trace(0)["traceEvents"]})
    assert "No rank for 2 inputs" in merge(status=1).stderr
    assert merge("--rank-pattern", r"w(\d)\.json").column("SELECT rank_id FROM v_rank") == [0, 1]
    merge("--rank-pattern", r"w(\d)\.json", "--format", "nsys", status=1)
    merge("--rank-pattern", "(", status=2)


def test_a_simulated_job_gives_what_its_ascend_form_does(tmp_path):
    options = "--steps", 4, "--kernels", 20, "--fault", "slow_compute:5:1.4", "--clock-offset-ms", 3000
    ascend, kineto = (
        harness.merge(synth(tmp_path / name, "--profiler", name, *options), tmp_path / name, mode=None)
        for name in ("pytorch", "kineto")
    )
    times = "SELECT step_us, compute_us, idle_us FROM v_rank_step"
    launched = "SELECT computing, communication, free FROM ClusterStepTraceTime"
    assert kineto.rows(launched) == ascend.rows(launched)
    # Only a timeline can be cut exactly at the job's boundaries.
    assert kineto.rows(times) == [pytest.approx(row, abs=100) for row in ascend.rows(times)]
    assert kineto.rows("SELECT kind, rank_id FROM Finding JOIN FindingRank ON id = finding_id") == [("slow_compute", 5)]
    assert float(kineto.info("slowdown")) == pytest.approx(float(ascend.info("slowdown")), abs=0.005)
    assert harness.merge(tmp_path / "kineto", tmp_path, mode=None, processes=3).dump() == kineto.dump()


@needs_samples
@pytest.mark.parametrize("name", ["dlrm-8rank", "sampled-2of128", "ddp-nccl-args"])
def test_real_steps(name, tmp_path):
    result = harness.merge(KINETO / name, tmp_path, "--report", mode=None)
    expected = [
        [float(cell) if cell else None for cell in row]
        for row in list(csv.reader((KINETO / name / "expected-steps.csv").open()))[1:]
    ]
    assert [list(row) for row in result.rows(STEPS)] == [pytest.approx(row[:-1], rel=1e-6) for row in expected]
    assert result.column("SELECT sum(calls) FROM v_operation") == [sum(row[-1] for row in expected)]
    assert "Step time" in run("summary", tmp_path).stdout


@needs_samples
def test_real_bytes(tmp_path):
    sizes = (
        "SELECT substr(hccl_op_name, 1, 14), count(*), round(sum(transit_size) * 1e6) FROM ClusterCommunicationBandwidth "
        "WHERE rank_id = 0 AND step = ? AND hccl_op_name LIKE 'nccl%' GROUP BY 1"
    )
    assert harness.merge(KINETO / "ddp-nccl-args", tmp_path).rows(sizes, "step5") == [
        ("nccl_allreduce", 5, 102228128),
        ("nccl_broadcast", 2, 212904),
    ]
    all_reduces, all_to_alls = harness.merge(KINETO / "dlrm-8rank", tmp_path).rows(sizes, "step10")
    assert all_reduces[1:] == (3, 4 * (394241 + 112 + 226960)) and all_to_alls[1] == 5


@needs_samples
@pytest.mark.parametrize(
    "path, rank, steps",
    [
        ("amd-mi250", 0, [1]),
        ("legacy-2021", 0, list(range(5, 11))),
        ("ns-hostname", 0, list(range(101, 106))),
        ("gloo-cpu-only", 34, [551]),
        ("no-rank/rank_not_found.json.gz", 0, [1009]),
    ],
)
def test_real_variants(path, rank, steps, tmp_path):
    result = harness.merge(KINETO / path, tmp_path, mode=None)
    assert result.rows("SELECT rank_id, step FROM v_rank_step") == [(rank, step) for step in steps]
    assert not {"unreadable_file", "bad_value"} & {code for _, code, _ in result.issues()}
