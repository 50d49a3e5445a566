"""The modes that tie kernels to operators, marks and peers, against msprof-analyze's files for a real Ascend capture.

Where they differ on purpose, the test says what is right instead. docs/modes.md lists those differences.
"""

import csv
import shutil

import pytest

import harness
from harness import SAMPLES, execute, needs_samples, query, run

pytestmark = needs_samples

EXPECTED = SAMPLES / "ascend/more-modes"
PLAIN = SAMPLES / "ascend/two-of-eight/input"


@pytest.fixture
def marked(job):
    def add_marks(kind):
        harness.with_marks(kind, job)
        return sorted(job.glob("*/*/ascend_pytorch_profiler_*.db"))

    return add_marks


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def as_value(cell):
    for kind in (int, float):
        try:
            return kind(cell)
        except ValueError:
            pass
    return cell


def rounded(cell):
    return cell if isinstance(as_value(cell), str) else f"{float(cell):.12g}"


def assert_rows(result, table, name, without=(), where="1"):
    """In the same order."""
    expected = read_csv(EXPECTED / name)
    columns = [column for column in expected[0] if column not in without]
    found = result.rows(f"SELECT {', '.join(f'[{column}]' for column in columns)} FROM {table} WHERE {where}")
    assert len(found) == len(expected)
    for own, theirs in zip(found, expected):
        for cell, column in zip(own, columns):
            want = theirs[column]
            assert cell == (
                want if isinstance(cell, str) else pytest.approx(float(want)) if isinstance(cell, float) else as_value(want)
            )


def test_masking(marked, merge):
    databases = marked("marks")
    result = merge(mode="computational_op_masking")
    table = "ComputationalOperatorMaskingLinearity"
    assert_rows(result, table, f"{table}.csv")
    assert result.column(f"SELECT rankId FROM {table}") == [0, 0, 1, 1]
    assert (
        merge("--parallel_types", "tp; pp,dp", mode="computational_op_masking").column(f"SELECT parallelType FROM {table}")
        == ["pp+dp"] * 2
    )

    # A step that ends 1 ms into the first all-reduce, and the next one.
    execute(
        databases[0],
        "INSERT INTO STEP_TIME SELECT 51, 1736414119679212551, endNs FROM STEP_TIME; "
        "UPDATE STEP_TIME SET endNs = 1736414119679212551 WHERE id = 50",
    )
    cut = merge("--parallel_types", "dp", "--rank_list", 0, mode="computational_op_masking")
    assert cut.column(f"SELECT totalCommunicationOperatorTime FROM {table}") == [1_000_000, 94_107_521 - 1_000_000]


@pytest.mark.parametrize("level, source", [("level2", PLAIN), ("level0", SAMPLES / "ascend/level0/input")])
def test_communication_bottleneck(level, source, tmp_path):
    result = harness.merge(source, tmp_path, mode="communication_bottleneck")
    assert_rows(
        result, "CommunicationBottleneck", f"communication_bottleneck.{level}.csv", without=("slowRankId", "fastRankId", "reason")
    )
    assert result.rows("SELECT slowRankId, fastRankId FROM CommunicationBottleneck") == [(0, 1), *[(None, None)] * 3]
    first, *others = result.column("SELECT reason FROM CommunicationBottleneck")
    assert set(others) == {"[Completed] No slow NPU detected: execution time difference is less than 5%"}
    side = "Host" if level == "level2" else "Device"
    assert first == f"[{side}-bound] Tasks are not aligned between slow and fast NPU from the beginning"
    # At level 0 msprof-analyze names a kernel that only runs after the operation.
    [database] = source.glob("rank0*/*/ascend_pytorch_profiler_0.db")
    after = """SELECT min(startNs) > (SELECT min(endNs) FROM COMMUNICATION_OP)
        FROM TASK JOIN COMPUTE_TASK_INFO USING (globalTaskId) JOIN STRING_IDS s ON s.id = name"""
    assert query(database, after + " WHERE value LIKE '%ForeachAddListV2%'") == [(1,)]


def test_an_absent_rank_id_is_refused(tmp_path):
    assert (
        "rank 5 has no profile"
        in run("merge", "-d", PLAIN, "-o", tmp_path, "-m", "communication_bottleneck", "--rank_id", 5, status=2).stderr
    )


def test_module_statistic(marked, merge, tmp_path):
    marked("marks")
    assert_rows(merge(mode="module_statistic"), "ModuleStatistic", "ModuleStatistic.csv")
    # Without marks, the frames of nn.Module tell the same.
    assert_rows(harness.merge(PLAIN, tmp_path / "plain", mode="module_statistic"), "ModuleStatistic", "ModuleStatistic.csv")


def test_operator_mfu(marked, merge):
    databases = marked("marks")
    rates = ("mfu", "actual_tflops", "chip_peak_tflops")
    result = merge(mode="operator_mfu")
    assert_rows(result, "OperatorMFU", "OperatorMFU.csv", without=rates)
    assert_rows(result, "ModuleMFU", "ModuleMFU.csv", without=["avg_mfu"])
    # The capture is in FP32, which has no stated peak.
    assert set(result.rows("SELECT mfu, chip_peak_tflops FROM OperatorMFU")) == {(None, None)}

    for database in databases:
        execute(database, "UPDATE STRING_IDS SET value = replace(value, 'FLOAT', 'FLOAT16') WHERE value LIKE 'FLOAT%'")
    result = merge(mode="operator_mfu")
    # Only the convolution itself does the FLOPs, and the three conversions beside it lower the range's figure.
    whole = round(4497715200 / 399628e-9 / 353.8944e12, 4)
    assert result.rows("SELECT mfu, actual_tflops, chip_peak_tflops, range_mfu FROM OperatorMFU LIMIT 5") == [
        *[(None, None, 353.89, whole)] * 2,
        (0.0404, 14.29, 353.89, whole),
        (None, None, 353.89, whole),
        (0.0183, 6.48, 353.89, 0.0183),
    ]
    assert result.column("SELECT avg_mfu FROM ModuleMFU LIMIT 2") == ["4.04%", None]
    assert merge("--peak_tflops", 100, mode="operator_mfu").column("SELECT mfu FROM OperatorMFU")[2] == 0.1429


def test_products_without_ranges_are_counted_by_their_shapes(tmp_path):
    result = harness.merge(PLAIN, tmp_path, "--rank_list", 0, mode="operator_mfu")
    forward = [2 * 32 * 9216 * 4096, 2 * 32 * 4096 * 4096, 2 * 32 * 4096 * 1000]
    assert result.column("SELECT flops FROM OperatorMFU WHERE op_name = 'aclnnAddmm' AND actual_tflops > 0") == forward
    assert result.column("SELECT sum(flops) FROM OperatorFlops") == [3 * sum(forward)]
    # The convolutions' are unknown, and so are the step's.
    assert result.column("SELECT flops FROM StepFlops") == [None] and "Conv2D" in result.stderr


def test_half_of_the_link_from_kernels_to_operators_is_a_warning(marked, job, merge):
    marked("marks")
    execute(next(job.rglob("ascend_pytorch_profiler_1.db")), "DROP TABLE CONNECTION_IDS")
    assert (1, "missing_table", "CONNECTION_IDS") in merge(mode="module_statistic").issues()


def test_calibration(marked, merge, tmp_path):
    marked("marks")
    baseline = shutil.copyfile(next((SAMPLES / "other/nsys/nccl-2gpu").glob("*.sqlite")), tmp_path / "gpu.sqlite")
    execute(
        baseline,
        "UPDATE NVTX_EVENTS SET text = 'Linear' WHERE text LIKE 'FSDP::%'; "
        "UPDATE StringIds SET value = 'Linear' WHERE value LIKE 'FSDP::%'",
    )
    result = merge("--baseline_profiling_path", baseline, "--dump_intermediate_results", mode="calibrate_npu_gpu")
    columns = ["Parent Module", "Module", "Op Name", "Op Count", "Total Kernel Duration(us)", "Total Kernel Duration(%)"]
    expected = [
        [row[f"(NPU) {column}"] for column in columns]
        for row in read_csv(EXPECTED / "CompareProfileReportRank0.csv")
        if row["(NPU) Op Name"] != " "
    ]
    found = result.rows(
        f"SELECT {', '.join(f'[(NPU) {column}]' for column in columns)} FROM CompareProfileReport "
        "WHERE rankId = 0 AND [(NPU) Op Name] NOT NULL"
    )
    assert sorted([*row[:3], f"{row[3]}.0", f"{row[4]:.10g}", f"{row[5]:.2f}%"] for row in found) == sorted(
        [*row[:4], f"{float(row[4]):.10g}", row[5]] for row in expected
    )

    # msprof-analyze joins the launches of both processes to each kernel, so this is worked out afresh.
    launched = """SELECT sum(k.end - k.start) FROM CUPTI_ACTIVITY_KIND_KERNEL k JOIN CUPTI_ACTIVITY_KIND_RUNTIME r
        ON r.correlationId = k.correlationId AND r.globalTid >> 24 = k.globalPid >> 24
        WHERE k.deviceId = 0 AND EXISTS (SELECT 1 FROM NVTX_EVENTS n
        WHERE n.globalTid = r.globalTid AND r.start BETWEEN n.start AND n.end
        AND coalesce(text, (SELECT value FROM StringIds WHERE id = textId)) = 'Linear')"""
    own = """SELECT sum([totalKernelDuration(ns)]) FROM CalibrationSide
        WHERE rankId = 0 AND side = 'GPU' AND parentModule || module LIKE '%Linear%'"""
    assert result.rows(own) == query(baseline, launched)
    assert set(result.column("SELECT [Match Type] FROM CompareProfileReport")) == {None}


def test_export_summary(tmp_path):
    result = harness.merge(PLAIN, tmp_path, mode="export_summary")
    for rank in range(2):
        own = read_csv(result.folder / f"ExportSummary/rank_{rank}/kernel_details.csv")
        theirs = read_csv(EXPECTED / f"export_summary.level2.rank{rank}.kernel_details.csv")
        assert list(own[0]) == list(theirs[0]) and len(own) == len(theirs)
        end_us = None
        for row, want in zip(own, theirs):
            start_ns = int(row["task_start_time"].split(".")[0]) * 1000 + int(row["task_start_time"].split(".")[1].ljust(3, "0"))
            assert start_ns / 1000 == pytest.approx(float(want["task_start_time"]), abs=0.5)
            assert float(row["task_wait_time"]) == (0 if end_us is None else max(0, start_ns - end_us) / 1000)
            end_us = start_ns + round(1000 * float(row["task_duration"]))
            same = [column for column in want if column not in ("task_start_time", "task_wait_time")]
            if want["task_type"] not in ("COMMUNICATION", "AI_CORE", "AI_VECTOR_CORE", "MIX_AIV"):
                # Such a task has no counters, for which msprof-analyze writes 0.
                want.update({column: "N/A" for column in want if column.startswith("ai")})
            assert {column: rounded(row[column]) for column in same} == {column: rounded(want[column]) for column in same}

        [database] = PLAIN.glob(f"*/*/ascend_pytorch_profiler_{rank}.db")
        calls = query(
            database,
            "SELECT value, sum(t), count(*), avg(t), min(t), max(t) FROM (SELECT name, endNs - startNs AS t FROM CANN_API) "
            "JOIN STRING_IDS ON id = name GROUP BY 1 ORDER BY 2 DESC, 1",
        )
        written = read_csv(result.folder / f"ExportSummary/rank_{rank}/api_statistic.csv")
        assert [tuple(map(as_value, row.values())) for row in written] == calls
        assert list(written[0]) == list(read_csv(EXPECTED / "export_summary.level2.rank0.api_statistic.csv")[0])
    assert not (harness.merge(PLAIN, tmp_path).folder / "ExportSummary").exists()


def test_marks_stand_in_for_operations_in_every_mode(marked, merge):
    marked("commmarks")
    result = merge(mode="mstx2commop,hccl_sum")
    [database] = PLAIN.glob("*/*/ascend_pytorch_profiler_0.db")
    times = query(database, "SELECT startNs, endNs, count FROM COMMUNICATION_OP ORDER BY 1")
    assert result.rows("SELECT opName, startNs, endNs, count, dataType FROM MstxCommunicationOp WHERE rankId = 0") == [
        (f"HcclAllreduce__865_{number}_1", *row, "FP32") for number, row in enumerate(times)
    ]
    assert result.rows("SELECT OpType, Count FROM HcclAllRankStats") == [("HcclAllreduce", 8)]


def test_p2p_pairing(marked, merge):
    databases = marked("p2p")
    result = merge(mode="p2p_pairing")
    for rank in range(2):
        assert_rows(result, "P2pPairing", f"p2p_pairing.rank{rank}.csv", where=f"rankId = {rank}")
    assert "pairs of sends" not in result.stderr

    execute(databases[1], "DELETE FROM COMMUNICATION_OP WHERE startNs = (SELECT min(startNs) FROM COMMUNICATION_OP)")
    assert "from member 0 to member 1" in merge(mode="p2p_pairing").stderr
    execute(databases[0], "UPDATE COMMUNICATION_TASK_INFO SET dstRank = planeId WHERE opId = 1")
    assert merge(mode="p2p_pairing").column("SELECT opConnectionId FROM P2pPairing")[0] is None


@pytest.mark.parametrize("kind", ["marks", "dualpipev"])
def test_pp_chart(kind, marked, merge):
    marked(kind)
    result = merge(mode="pp_chart")
    for rank in range(2):
        assert_rows(result, "StepTaskInfo", f"pp_chart.{kind}.rank{rank}.csv", where=f"rankId = {rank}")


def test_passes_that_do_not_fit_dual_pipe_keep_their_plain_names(marked, merge):
    execute(marked("dualpipev")[1], "DELETE FROM MSTX_EVENTS WHERE rowid = 1")
    result = merge(mode="pp_chart")
    assert result.rows("SELECT name, count(*) FROM StepTaskInfo WHERE rankId = 1 GROUP BY 1") == [("FP", 12)]
    assert (1, "bad_value", "passes") in result.issues()


def test_memory_peaks(tmp_path):
    result = harness.merge(PLAIN, tmp_path)
    [database] = PLAIN.glob("*/*/ascend_pytorch_profiler_0.db")
    peak = query(
        database,
        "SELECT max(totalAllocated), max(totalReserved) FROM MEMORY_RECORD JOIN STRING_IDS ON id = component WHERE value = 'PTA'",
    )
    assert result.rows("SELECT max(peak_bytes), max(reserved_bytes) FROM MemoryPeak WHERE rank_id = 0") == peak
    assert result.rows("SELECT DISTINCT capacity_bytes, location IS NULL FROM MemoryPeak WHERE step = 50") == [(None, 0)]


def test_any_number_of_processes_gives_the_same(marked, merge, job):
    marked("marks")
    modes = "computational_op_masking,communication_bottleneck,module_statistic,operator_mfu"
    modes += ",calibrate_npu_gpu,export_summary,mstx2commop,pp_chart"
    options = "--baseline_profiling_path", job, "--export_type", "text"
    one, three = merge(*options, "--threads", 1, mode=modes), merge(*options, mode=modes, processes=3)
    assert one.dump() == three.dump()
    files = [
        {name: text for name, text in harness.snapshot(result.folder).items() if name.endswith(".csv")} for result in (one, three)
    ]
    assert files[0] == files[1] and "module_statistic/module_statistic.csv" in files[0]
