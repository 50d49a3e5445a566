"""The summary modes, on timelines whose figures are worked out by hand."""

import csv
import json

import pytest

import harness
from captures import GROUP_ID, Capture
from harness import execute, run, synth

ALL = (
    "hccl_sum,compute_op_sum,cann_api_sum,mstx_sum,cluster_time_summary,slow_rank,slow_link,freq_analysis,ep_load_balance,"
    "free_analysis,communication_group_map,communication_time_sum,communication_matrix_sum"
)
STRINGS = [
    "MatMul",
    "AI_CORE",
    '"7,3;5,3;2;2"',
    "GroupedMatmul",
    GROUP_ID,
    "hcom_allReduce_",
    "launch",
    "MEMCPY_ASYNC",
    "=x_start",
    "=x_stop",
    *(f"hcom_allReduce__612_{number}_1" for number in range(12)),
]


def timeline(capture):
    """In step 1, from 1 to 201 us: a MatMul of 10 + rank us and a copy, then all-reduces, of which
    rank 0 is late for the first and the last is slow."""
    rank = capture.rank
    capture.metadata["parallel_group_info"]["e"] = {"group_name": "exp", "global_ranks": [0, 1]}
    capture.write()
    operations = [
        (
            10 + number,
            100000 + 5000 * number,
            [1000, 4000, 4010, 4030, 4040][rank] if number == 0 else 4000 if number == 11 else 1000,
        )
        for number in range(12)
    ]
    tables = {
        "STRING_IDS (id INTEGER PRIMARY KEY, value)": list(enumerate(STRINGS)),
        "STEP_TIME (id, startNs, endNs)": [(1, 1000, 201000)],
        "TASK (startNs, endNs, globalTaskId, connectionId, taskType)": [
            (2000, 12000 + 1000 * rank, 1, 1, 1),
            (50000, 53000, 2, 2, 7),
            (300000, 302000, 3, 3, 1),
            (301000, 0, 4, 4, 1),
        ][: 3 + (rank == 4)],
        "COMPUTE_TASK_INFO (globalTaskId, name, opType, taskType, inputShapes)": [(1, 0, 0, 1, 2), (3, 3, 3, 1, 2)],
        "COMMUNICATION_OP (opName, startNs, endNs, opType, groupName, dataType, count, connectionId)": [
            (name, start, start + length, 5, 4, 3, 50, 1) for name, start, length in operations
        ],
        "ENUM_HCCL_DATA_TYPE (id, name)": [(3, "FP16")],
        "CANN_API (startNs, endNs, connectionId, name)": [(1100, 1110 + rank, 1, 6), (1200, 1230, 2, 6)],
        "MSTX_EVENTS (startNs, endNs, eventType, message, globalTid, connectionId)": [
            (1500, 0, 3, 8, 1, 1),
            (1600 + 100 * rank, 0, 3, 9, 1, 2),
        ],
        "AICORE_FREQ (freq)": [(1800,), ([1800, 800, 1200, 1800, 1800][rank],)],
    }
    execute(
        capture.profiler,
        "".join(
            f"CREATE TABLE {table}; INSERT INTO {table.split()[0]} VALUES "
            + ", ".join(f"({', '.join(map(repr, row))})" for row in rows)
            + ";"
            for table, rows in tables.items()
        ),
    )


@pytest.fixture
def timelines(job):
    for rank in range(5):
        timeline(Capture(job, rank, 5))


def test_every_mode(timelines, merge):
    result = merge("--top_num", 1, mode=ALL)
    assert result.rows("SELECT * FROM ComputeOpAllRankStats")[0] == pytest.approx(
        ("MatMul", "AI_CORE", 5, 12000, 2.5**0.5 * 1000, 10000, 11000, 12000, 13000, 14000, 60000)
    )
    by_name = result.rows("SELECT OpName, InputShapes, StdNs, SumNs FROM ComputeOpPerRankStatsByOpName WHERE Rank = 2")
    assert by_name[1] == ("MatMul", STRINGS[2], None, 12000)
    assert result.rows("SELECT OpName, MeanNs FROM HcclTopOpStats") == [(STRINGS[21], 4000)]
    assert result.rows("SELECT Count, MedianNs, SumNs FROM HcclAllRankStats") == [(60, 1000, 50000 + 20000 + 17080)]
    assert result.rows("SELECT * FROM HcclGroupNameMap") == [(GROUP_ID, "612", "0;1;2;3;4")]
    assert result.rows("SELECT * FROM CannApiSumRank WHERE rank = 1") == [
        ("launch", 100, 41, 2, 20.5, 11, 15.8, 20.5, 25.3, 30, 9.5, 1)
    ]
    assert result.rows("SELECT totalTimeNs, Q1Ns, medNs, Q3Ns, minRank, maxRank FROM CannApiSum") == [
        (210, 15, 21, 26, "0", "0, 1, 2, 3, 4")
    ]
    assert result.rows("SELECT Name, MedianNs, MinRank, MaxRank, StepId FROM MSTXAllCannStats") == [("=x", 300, 0, 4, 1)]
    assert result.rows("SELECT FrameworkDurationNs, DeviceDurationNs FROM MSTXMarkStats")[0] == (None, 48000)
    assert result.rows("SELECT * FROM ClusterTimeSummary WHERE rank = 1") == [(1, 1, 200, 101.5, 20, 5, 25, 27, 3, 15, 3, 3)]
    assert result.rows("SELECT * FROM SlowRank") == [(0, 1)]
    assert result.rows("SELECT OpName, Timestamp, MinNs FROM SlowOpStats") == [(STRINGS[10], 100000, 1000)]
    assert result.rows("SELECT opTypeRelatedRanksDataSize, Count, MeanNs, MaxNs FROM SlowLinkSum") == [
        ("hcom_allReduce_5_100", 60, 1250, 4000)
    ]
    assert result.rows("SELECT count(*), sum(transmitTime) FROM SlowLinkOps") == [(60, 75000)]
    assert result.rows("SELECT * FROM FreeFrequencyRanks UNION ALL SELECT * FROM AbnormalFrequencyRanks") == [
        (1, "[800, 1800]"),
        (2, "[1200, 1800]"),
    ]
    assert result.rows("SELECT * FROM EPTokensSummary")[1] == (1, "0,1", 12)
    assert result.rows("SELECT * FROM FreeAnalysis")[0] == (
        0,
        "159",
        "300",
        141,
        None,
        None,
        "Skip free analysis due to no pytorch dispatch time.",
        None,
        None,
    )
    assert (4, "bad_value", "TASK") in result.issues()
    assert merge("--top_num", 1, mode=ALL, processes=3).dump() == result.dump()


def test_modes_add_to_a_result(timelines, job, tmp_path):
    before = harness.merge(job, tmp_path).dump("ClusterCommunicationTime", "ClusterStepTraceTime", "RankDeviceMap")
    harness.merge(job, tmp_path, "--export_type", "text", mode="mstx_sum")
    result = harness.merge(job, tmp_path, "--step_id", 1, "--rank_list", "1,2", "--exclude_op_name", mode="compute_op_sum")
    assert result.rows("SELECT OpType, Count, SumNs FROM ComputeOpAllRankStats") == [("MatMul", 2, 23000)]
    assert result.dump(*before) == before and "ComputeOpPerRankStatsByOpName" not in result.tables()
    assert [result.info(key) for key in ("found_ranks", "step_id", "selection.compute_op_sum")] == [
        "5",
        None,
        "ranks 1-2, step 1",
    ]
    row = next(csv.DictReader((result.folder / "mstx_sum/all_cann_stats.csv").open()))
    assert (row["Name"], row["Median(Us)"]) == ("'=x", "0.3")
    assert not (harness.merge(job, tmp_path).folder / "mstx_sum/all_cann_stats.csv").exists()


def test_a_comparison_with_a_base(timelines, job, merge):
    base = merge(mode="cluster_time_summary")
    execute(base.path, "UPDATE ClusterTimeSummary SET stepTime = 150; DELETE FROM ClusterTimeSummary WHERE rank > 0")
    result = merge("--bp", base.folder.parent, mode="cluster_time_compare_summary")
    assert result.rows("SELECT rank, stepTime, stepTimeBase, stepTimeDiff, memoryDiff FROM ClusterTimeCompareSummary") == [
        (0, 200, 150, 50, 0)
    ]
    assert "cluster_time_summary on the base" in merge("--bp", merge().path, mode="cluster_time_compare_summary", status=1).stderr
    merge(mode="cluster_time_compare_summary", status=2)


def test_what_is_absent_is_named(ranks, merge):
    ranks[0].write()
    assert (
        "No MSTX_EVENTS data for rank(s): [0]" in merge(mode="mstx_sum").stderr and "mstx=True" in merge(mode="mstx_sum").stderr
    )


def test_a_finding_names_its_operators_in_either_order(job, tmp_path):
    synth(job, "--timeline", "--kernels", 2, "--noise", 0, "--fault", "slow_compute:5:1.5")
    first = harness.merge(job, tmp_path / "a", mode="diagnose,compute_op_sum")
    [evidence] = first.column("SELECT evidence FROM Finding")
    assert (
        "Slower than on the peers: FlashAttentionScore by 50 %" in evidence
        and "fell to 1200 MHz, against the peers' 1800" in evidence
    )
    # A step has 16 forward blocks of 2 ms, 16 backward ones of 4 ms, and 1.2 ms of optimiser.
    assert first.column("SELECT sum(excess_us) FROM FindingOperator") == [
        pytest.approx(0.5 * (16 * 2000 + 16 * 4000 + 1200), rel=1e-4)
    ]
    for mode in "compute_op_sum", "diagnose", "freq_analysis":
        later = harness.merge(job, tmp_path / "b", *["--report"] * (mode == "compute_op_sum"), mode=mode)
    assert later.dump("Finding", "FindingOperator") == first.dump("Finding", "FindingOperator")
    assert evidence in (later.folder / "report.html").read_text()
    harness.merge(
        synth(tmp_path / "sound", "--timeline", "--kernels", 2, "--noise", 0), tmp_path / "sound", mode="diagnose,compute_op_sum"
    )
    compared = run("compare", "--base", tmp_path / "sound", "--new", first.path, status=4).stdout
    sign, priced = evidence.split(", which costs ")
    assert f"{sign}. {priced.split('. ', 1)[1]}" in compared and "operator FlashAttentionScore" in compared


def test_a_kineto_trace_has_the_statistics_of_its_ascend_form(tmp_path):
    sums = [
        harness.merge(
            synth(tmp_path / name, "--profiler", name, "--timeline", "--kernels", 3),
            tmp_path / name,
            mode="hccl_sum,compute_op_sum",
        ).rows(
            "SELECT Count, MedianNs, SumNs FROM HcclAllRankStats "
            "UNION ALL SELECT Count, MedianNs, SumNs FROM ComputeOpAllRankStats"
        )
        for name in ("kineto", "pytorch")
    ]
    assert sums[0] == sums[1] and len(sums[0]) == 9


@harness.needs_samples
def test_real_gpu_kernels(tmp_path):
    result = harness.merge(harness.SAMPLES / "other/nsys/nccl-2gpu", tmp_path, "--agent", mode="hccl_sum,compute_op_sum")
    assert result.rows("SELECT sum(Count), sum(SumNs) FROM HcclAllRankStats") == [(66, 17172652 + 8229100)]
    assert json.loads(result.stdout)["code"] == 0
    assert result.column("SELECT sum(SumNs) FROM ComputeOpAllRankStats") == [pytest.approx(535.20e6 - 25.40e6, rel=1e-4)]


def alter(job, script, ranks=range(5)):
    for rank in ranks:
        execute(next(job.glob(f"*/*/ascend_pytorch_profiler_{rank}.db")), script)


def test_repeated_names_are_paired_in_order(timelines, job, merge):
    repeat = (
        "INSERT INTO COMMUNICATION_OP SELECT opName, startNs + 70000, endNs + 70000, opType, groupName, dataType, count, 1 "
        "FROM COMMUNICATION_OP WHERE opName = {}"
    )
    alter(job, repeat.format(15), ranks=[2])
    assert merge(mode="slow_rank").rows("SELECT * FROM SlowRank") == [(0, 1)]
    alter(job, repeat.format(10))
    merge()
    assert merge(mode="slow_rank").rows("SELECT Timestamp, Count FROM SlowOpStats") == [(100000, 5), (170000, 5)]


def test_a_gap_without_runtime_calls_or_kernels(job, tmp_path):
    synth(job, "--timeline", "--tp", 1, "--pp", 1, "--dp", 2, "--kernels", 2)
    alter(job, "DELETE FROM CANN_API", ranks=[0])
    alter(job, "DROP TABLE COMPUTE_TASK_INFO", ranks=[1])
    result = harness.merge(job, tmp_path, mode="free_analysis")
    assert set(result.column("SELECT cannIdleTimeNs FROM FreeAnalysis WHERE rankId = 0")) == {None}
    assert (1, "missing_table", "COMPUTE_TASK_INFO") in result.issues()


def test_a_rerun_leaves_nothing_of_its_mode_behind(timelines, job, tmp_path):
    part = harness.merge(job, tmp_path / "part", "--rank_list", "0-1", mode="cluster_time_summary")
    assert "No waiting for absent ranks" in part.stderr
    harness.merge(job, tmp_path / "whole", mode="cluster_time_summary")
    for base, lacking_ranks in ("part", [2, 3, 4]), ("whole", []):
        result = harness.merge(job, tmp_path, "--bp", tmp_path / base, mode="cluster_time_compare_summary,compute_op_sum")
        assert result.column("SELECT rank_id FROM DataIssue WHERE code = 'missing_step'") == lacking_ranks
    result = harness.merge(job, tmp_path, "--rank_list", 0, "--exclude_op_name", mode="compute_op_sum")
    assert "ComputeOpPerRankStatsByOpName" not in result.tables()
