"""MindSpore, msprof and msMonitor, whose step times and link statistics are derived."""
import pytest

import harness
from captures import GROUP, GROUP_ID, MATRIX, STEPS, TIME, Capture, write_database, write_json
from harness import execute, synth

T0 = 1_766_000_000_000_000_000
STEP_COLUMNS = ("step, computing, communication_not_overlapped, overlapped, communication, free, stage, bubble, "
                "communication_not_overlapped_and_exclude_receive")


def at(microseconds):
    return T0 + microseconds * 1000


def timeline():
    """Compute 0-40 (two tasks that overlap) and 100-110; an all-reduce 30-60; a receive 70-90."""
    return {"HOST_INFO": [["7", "node7"]], "COMPUTE_TASK_INFO": [[1], [2], [3]],
            "TASK": [[at(100), at(110), 0, 3], [at(0), at(30), 0, 1], [at(10), at(40), 0, 2], [at(0), at(500), 0, 9]],
            "STRING_IDS": [[1, "hcom_allReduce__612_0_1"], [2, "hcom_receive__612_1_1"], [3, GROUP_ID]],
            "COMMUNICATION_OP": [[1, at(30), at(60), 3], [2, at(70), at(90), 3]]}


def per_operation_capture(job, rank):
    capture = Capture(job, rank)
    capture.links = [[f"hcom_allReduce__612_{n}_1", GROUP, rank, rank, "LOCAL", size, 2, size / 2, "", ""]
                     for n, size in enumerate([30, 50, 10, 40, 20])]
    return capture


def write_analyzer(path, capture):
    tables = {"CommAnalyzerTime": capture.times, "CommAnalyzerBandwidth": capture.bandwidths,
              "CommAnalyzerMatrix": capture.links}
    execute(write_database(path, tables), "".join(f"ALTER TABLE {table} DROP step;" for table in tables))


def write_msprof(job, rank, rank_id=None, host="7", device=0, stamp="20250101120000000", tables=None):
    folder = job / f"PROF_000001_{stamp}_{rank}ABC"
    write_json(folder / f"device_{device}/info.json.{device}",
               {"rank_id": rank if rank_id is None else rank_id, "hostUid": host})
    write_database(folder / "msprof_20250101120001.db", tables or {**timeline(), "HOST_INFO": [[host, "node"]]})
    write_analyzer(folder / "analyze/communication_analyzer.db", per_operation_capture(job, rank))
    return folder


def statistics(result, kind):
    rows = result.rows(f"SELECT hccl_op_name, transit_size FROM {MATRIX} WHERE src_rank = 0")
    return {name.removeprefix(kind + "-"): size for name, size in rows}


REDUCED = {"top1": 50, "middle": 30, "bottom1": 10, "bottom2": 20, "bottom3": 30, "total": 150, "Total Op Info": 150}


def test_msprof(job, merge):
    folder = write_msprof(job, 0, device=3)
    (folder / "msprof_20240101120001.db").write_text("an older export")
    result = merge("--strict")
    assert result.rows(f"SELECT {STEP_COLUMNS}, preparing FROM {STEPS}") == [(None, 50, 40, 10, 50, 20, 90, 20, 20, 0)]
    assert result.column(f"SELECT DISTINCT step FROM {TIME}") == ["step"]
    assert result.info("step_markers") == "0"
    assert statistics(result, "hcom_allReduce") == REDUCED
    assert result.rows("SELECT rankId, deviceId, hostUid FROM RankDeviceMap") == [(0, 3, "7")]


def test_mindspore(job, merge):
    folder = job / "renamed"
    write_database(folder / "ASCEND_PROFILER_OUTPUT/ascend_mindspore_profiler_0.db", timeline())
    write_analyzer(folder / "ASCEND_PROFILER_OUTPUT/communication_analyzer.db", per_operation_capture(job, 0))
    write_json(folder / "PROF_000001_20250101120000000_AB/device_6/info.json.6", {"rank_id": 0})
    result = merge("--strict")
    assert result.rows(f"SELECT computing, free, device_id FROM {STEPS}") == [(50, 20, 6)]
    assert statistics(result, "hcom_allReduce") == REDUCED
    assert result.info("profiler") == "MindSpore"


def test_msmonitor(job, merge):
    write_database(job / "msmonitor_99_20250101120000000_0.db", {
        **timeline(), "RANK_DEVICE_MAP": [[0, 2]], "STEP_TIME": [[4, at(0), at(50)], [5, at(65), at(95)]]})
    result = merge("--strict")
    assert result.rows(f"SELECT {STEP_COLUMNS} FROM {STEPS}") == [
        ("4", 40, 20, 10, 30, 0, 60, 0, 20), ("5", 10, 20, 0, 20, 10, 20, 20, 0)]
    assert result.rows(f"SELECT step, group_name, start_timestamp, elapsed_time, wait_time FROM {TIME}")[:2] == [
        ("step4", GROUP, T0 // 1000 + 30, 0.03, None), ("step5", GROUP, T0 // 1000 + 70, 0.02, None)]


def test_msprof_without_ranks_is_numbered_by_host_and_device(job, merge):
    write_msprof(job, 0, rank_id=-1, host="8", device=0)
    write_msprof(job, 1, rank_id=-1, host="7", device=1)
    write_msprof(job, 2, rank_id=-1, host="7", device=0)
    newest = write_msprof(job, 3, rank_id=-1, host="7", device=0, stamp="20250101120005000")
    result = merge()
    assert result.rows("SELECT rankId, hostUid, deviceId FROM RankDeviceMap") == [(0, "7", 0), (1, "7", 1), (2, "8", 0)]
    assert result.column("SELECT profilePath FROM RankDeviceMap")[0] == str(newest)
    assert result.issues() == [(0, "duplicate_rank", "capture")]


def test_msprof_without_a_rank_among_real_ones(job, merge):
    write_msprof(job, 0)
    write_msprof(job, 1, rank_id=-1)
    result = merge()
    assert (result.ranks_in(TIME), result.issues()) == ([0], [(None, "unknown_rank", "rank")])


def test_a_rank_without_communication_keeps_its_step(job, merge):
    write_msprof(job, 0)
    write_msprof(job, 1, tables={name: rows for name, rows in timeline().items() if name != "COMMUNICATION_OP"})
    result = merge()
    assert result.rows(f"SELECT computing, communication, free FROM {STEPS}") == [(50, 50, 20), (50, 0, 60)]
    assert result.issues() == [(1, "missing_table", "COMMUNICATION_OP")]


def test_unfinished_events_and_orphaned_compute_rows_are_counted(job, merge):
    tables = timeline()
    tables["COMPUTE_TASK_INFO"] += [[4], [5], [6]]
    tables["TASK"] += [[at(5), -2**63, 0, 4], [0, at(900), 0, 5]]
    write_msprof(job, 0, tables=tables)
    result = merge()
    assert result.rows(f"SELECT computing, free FROM {STEPS}") == [(50, 20)]
    assert "3 bad values" in result.detail("bad_value")


def test_msprof_text_in_slices(job, merge):
    folder, capture = job / "PROF_000001_20250101120000000_AB", per_operation_capture(job, 0)
    write_json(folder / "device_0/info.json.0", {"rank_id": 0, "hostUid": "7", "hostname": "node7"})
    write_json(folder / "analyze/communication.json", capture.operations_json())
    write_json(folder / "analyze/communication_matrix.json", capture.links_json())
    slices = [[("Computing", 30), ("Free", "20.001"), ("hcom_receive__1", 20), ("MatMul", 999)],
              [("Computing", 20), ("Communication", 50), ("Communication(Not Overlapped)", 40)]]
    for number, events in enumerate(slices):
        write_json(folder / f"mindstudio_profiler_output/msprof_slice_{number}_20250101120001.json",
                   [{"dur": length, "ts": "1766000000000000.001", "name": name, "args": {}} for name, length in events])
    write_json(folder / "mindstudio_profiler_output/msprof_slice_0_20240101120001.json", [{"name": "Free", "dur": 5}])
    result = merge("--strict")
    assert result.rows(f"SELECT {STEP_COLUMNS} FROM {STEPS}") == [(None, 50, 40, 10, 50, 20.001, 90.001, 20, 20)]
    assert statistics(result, "allreduce") == REDUCED
    assert result.column(f"SELECT elapsed_time FROM {TIME}") == [10, 4, 14]


@pytest.mark.parametrize("form", ["db", "text"])
@pytest.mark.parametrize("profiler", ["pytorch", "mindspore", "msprof"])
def test_synth_writes_each_layout_whole(job, merge, profiler, form):
    synth(job, "--tp", 2, "--pp", 2, "--dp", 2, "--profiler", profiler, "--form", form, "--steps", 1)
    # 4 microbatches of 2 layers with 8 tensor collectives each, 8 sends and receives, and 3 at the step's end.
    assert merge("--strict").column(f"SELECT count(*) FROM {TIME} WHERE start_timestamp > 0") == [8 * 75]


@pytest.mark.parametrize("steps", [2, 5])
def test_replicas_that_take_turns_are_no_slow_ranks_where_no_step_is_marked(steps, job, merge):
    harness.synth(job, "--profiler", "mindspore", "--steps", steps, "--fault", "workload_imbalance::1.3")
    result = merge(mode=None)
    assert result.column("SELECT step FROM v_step") == list(range(steps))
    assert result.column("SELECT kind FROM Finding") == ["workload_imbalance"]
