"""The merged tables, against values worked out by hand."""
import json

from captures import BANDWIDTH, GROUP, GROUP_ID, MATRIX, STEPS, TIME, Capture, write_all
from harness import execute

TOTAL = "Total Op Info"


def group_name(group_id):
    high = low = 0
    for letter in group_id.encode():
        high, low = (high * 29 + letter) % 2**32, (low * 131 + letter) % 2**32
    return str(high << 32 | low)


def test_a_whole_job(ranks, merge, job):
    write_all(ranks)
    result = merge("--strict", "--label", "model=a=b")
    assert result.issues() == []
    assert result.rows(f"SELECT * FROM {TIME} WHERE rank_id = 1") == [
        ("step1", 1, "hcom_allReduce__612_0_1", GROUP, 1000, 11, 3, 1, 0.5, 7, 0.1429, 0.25),
        ("step1", 1, "hcom_allReduce__612_1_1", GROUP, 20000, 4, 1, 3, 1.5, 0, 0.6, 0.75),
        ("step1", 1, TOTAL, GROUP, 0, 15, 4, 4, 2, 7, 0.3333, 0.5)]
    # The first operation's 30 MB count once, though it has two rows.
    assert result.rows(f"SELECT * FROM {BANDWIDTH} WHERE rank_id = 2 AND hccl_op_name = ?", TOTAL) == [
        ("step1", 2, TOTAL, GROUP, "HCCS", 50, 4, 12.5, 0, 4, 10, 3),
        ("step1", 2, TOTAL, GROUP, "HCCS", 50, 4, 12.5, 0, 10, 1, 1)]
    assert result.rows(f"SELECT * FROM {MATRIX} WHERE src_rank = 2 AND dst_rank = 0") == [
        ("step1", name, GROUP, 2, 0, "HCCS", "", 50, 4, 12.5) for name in ("allreduce-total", TOTAL)]
    assert result.rows(f"SELECT * FROM {STEPS}")[2:] == [
        ("1", "rank", "2", 102.5, 20, 5, 25, 30, 150, 0, 20, 7, 2, 0, 0, 0, None, None)]
    assert result.rows("SELECT * FROM HostInfo") == [("70", "node0"), ("71", "node1")]
    assert result.rows("SELECT * FROM RankDeviceMap")[1] == (1, 1, "70", str(ranks[1].folder))
    assert result.rows("SELECT * FROM CommunicationGroupMapping") == [
        ("collective", "(0,1,2)", GROUP, GROUP_ID, "default_group")]
    assert json.loads(result.column("SELECT value FROM ClusterBaseInfo")[0]) == {"data_parallel_size": 3, "world_size": 3}
    assert [result.info(key) for key in ("expected_ranks", "found_ranks", "label.model")] == ["3", "3", "a=b"]


def test_modes_and_totals_only(ranks, merge):
    write_all(ranks)
    assert {TIME, BANDWIDTH, MATRIX} & set(merge(mode="communication_time").tables()) == {TIME, BANDWIDTH}
    assert {TIME, BANDWIDTH, MATRIX} & set(merge(mode="communication_matrix").tables()) == {MATRIX}
    totals = merge("--totals-only")
    assert totals.rows(f"SELECT hccl_op_name, elapsed_time FROM {TIME}") == [(TOTAL, 14), (TOTAL, 15), (TOTAL, 16)]
    assert totals.column(f"SELECT DISTINCT hccl_op_name FROM {BANDWIDTH}") == [TOTAL]


def test_steps_and_ranks_ascend_by_number(job, merge):
    captures = [Capture(job, rank, world=11) for rank in range(11)]
    for capture in captures:
        capture.steps = [[step, *capture.steps[0][1:]] for step in ("10", "9")]
    write_all(captures)
    assert merge().rows(f"SELECT step, [index] FROM {STEPS}") == [
        (step, str(rank)) for step in ("9", "10") for rank in range(11)]


def test_one_step_of_some_ranks(ranks, merge):
    for capture in ranks[:2]:
        capture.times[1][-1] = "step2"
    write_all(ranks)
    result = merge("--step_id", 2, "--rank_list", "1,2")
    assert result.rows(f"SELECT step, rank_id, elapsed_time FROM {TIME}") == [("step2", 1, 4)] * 2
    assert result.issues() == [(2, "missing_step", "step 2")]


def test_stages_and_indexes_with_context_parallelism(job, merge):
    captures = [Capture(job, rank, world=8) for rank in range(8)]
    for capture in captures:
        rank = capture.rank
        stage, pipeline = [r for r in range(8) if r // 4 == rank // 4], [rank % 4, rank % 4 + 4]
        capture.metadata["distributed_args"] = {"context_parallel_size": 2, "data_parallel_size": 2,
                                                "pipeline_model_parallel_size": 2, "world_size": 8}
        for role, members, name in (("dp_cp", stage, "hcom_allGather__1"), ("pp", pipeline, "hcom_SEND__1")):
            capture.metadata["parallel_group_info"][f"{role}{members}"] = {"group_name": role, "global_ranks": members}
            capture.times.append([name, group_name(f"{role}{members}"), 5, 1, 0, 0, 0, 1, "step1"])
        capture.write()
        execute(capture.profiler, "DROP TABLE META_DATA")  # profiler_metadata.json suffices.
    assert merge().rows(f"SELECT [index], computing, dp_index, pp_index, tp_index FROM {STEPS}")[5:] == [
        ("5", 105.5, 0, 1, 0), ("6", 106.5, 1, 1, 0), ("7", 107.5, 1, 1, 0),
        ("(0,1,2,3)", 103.5, "NA", "NA", "NA"), ("(4,5,6,7)", 107.5, "NA", "NA", "NA")]


def test_no_metadata_means_no_layout_and_links_by_self_links(ranks, merge):
    for capture in ranks:
        capture.metadata = {}
        for link in capture.links:
            link[2:4] = [2 - link[2], 2 - link[3]]
    write_all(ranks)
    result = merge("--strict")
    assert "ClusterBaseInfo" not in result.tables()
    assert result.column(f"SELECT DISTINCT dp_index FROM {STEPS}") == [None]
    assert result.rows("SELECT * FROM CommunicationGroupMapping") == [("collective", "(0,1,2)", GROUP, "", "")]
    assert result.rows(f"SELECT DISTINCT src_rank, dst_rank FROM {MATRIX} WHERE src_rank != dst_rank") == [
        (0, 1), (1, 2), (2, 0)]


def test_local_ranks_are_mapped_in_each_group_and_twin_groups_stay_apart(ranks, merge):
    groups = {"low": [0, 1], "high": [1, 2], "twin": [1, 2]}
    for capture in ranks:
        own = {name: members for name, members in groups.items() if capture.rank in members}
        capture.metadata["parallel_group_info"] = {
            name: {"group_name": "tp", "global_ranks": members, "is_used": True} for name, members in own.items()}
        capture.links = [["send-total", group_name(name), 0, 1, "RDMA", len(name), 1, 0, "step1", ""]
                         for name, members in own.items() if capture.rank == members[0] or name == "twin"]
    write_all(ranks)
    links = merge().rows(f"SELECT group_name, src_rank, dst_rank, transit_size FROM {MATRIX} WHERE hccl_op_name = ?", TOTAL)
    assert set(links) == {(group_name("low"), 0, 1, 3), (group_name("high"), 1, 2, 4), (group_name("twin"), 1, 2, 8)}


def test_a_link_to_an_absent_rank_is_kept_if_members_are_declared(ranks, merge):
    write_all(ranks[:2])
    assert merge().column(f"SELECT DISTINCT dst_rank FROM {MATRIX} WHERE src_rank = 1") == [1, 2]


def test_a_link_that_cannot_be_mapped_is_counted(ranks, merge):
    for capture in ranks:
        del capture.metadata["parallel_group_info"]
    write_all(ranks[:2])
    result = merge()
    assert result.column(f"SELECT DISTINCT dst_rank FROM {MATRIX} WHERE src_rank = 1") == [1]
    assert result.issues() == [(1, "unmapped_link", "links"), (2, "missing_rank", "profile")]
    assert merge("--strict", "--expected-ranks", "0-1").info("complete") == "1"


def test_a_group_of_both_types_is_summed_once(ranks, merge):
    ranks[0].times[1][0] = "hcom_batchSendRecv__612_1_1"
    write_all(ranks)
    result = merge()
    assert result.column("SELECT type FROM CommunicationGroupMapping") == ["collective", "p2p"]
    assert result.column(f"SELECT elapsed_time FROM {TIME} WHERE hccl_op_name = ?", TOTAL) == [14, 15, 16]


def test_odd_names_are_kept_as_valid_text(ranks, merge):
    ranks[0].times[0][:2] = [None, ""]
    ranks[1].times[0][0] = "'); DROP TABLE x; --"
    write_all(ranks)
    execute(ranks[2].analysis, "UPDATE CommAnalyzerTime SET hccl_op_name = CAST(x'6fff70' AS TEXT) WHERE rowid = 1")
    assert merge().rows(f"SELECT hccl_op_name, group_name FROM {TIME} WHERE start_timestamp = 1000") == [
        (None, ""), ("'); DROP TABLE x; --", GROUP), ("o\ufffdp", GROUP)]


def test_columns_are_taken_by_name(ranks, merge):
    write_all(ranks)
    before = merge().dump()
    execute(ranks[1].analysis, """
        CREATE TABLE new AS SELECT 1 AS novel, step, idle_time, wait_time, elapse_time AS ELAPSE_TIME, transit_time,
            synchronization_time, start_timestamp, group_name, hccl_op_name FROM CommAnalyzerTime;
        DROP TABLE CommAnalyzerTime; ALTER TABLE new RENAME TO CommAnalyzerTime""")
    execute(ranks[1].profiler, "UPDATE HOST_INFO SET hostUid = 70")
    assert merge().dump() == before


def test_one_process_with_two_devices(ranks, merge):
    write_all(ranks)
    execute(ranks[0].profiler, "INSERT INTO RANK_DEVICE_MAP VALUES (0, 5)")
    execute(ranks[0].analysis, """ALTER TABLE StepTraceTime ADD deviceId DEFAULT 0;
                                  INSERT INTO StepTraceTime (step, computing, deviceId) VALUES ('1', 9, 5)""")
    result = merge()
    assert result.column("SELECT deviceId FROM RankDeviceMap WHERE rankId = 0") == [0, 5]
    assert result.rows(f"SELECT device_id, computing FROM {STEPS} WHERE [index] = '0'") == [(0, 100.5), (5, 9)]
