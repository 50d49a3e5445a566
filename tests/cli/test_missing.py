"""Which capture stands for which rank, and what is said about the rest."""
import os
import shutil

from captures import BANDWIDTH, STEPS, TIME, Capture, write_all, write_database, write_json
from harness import execute


def test_missing_ranks_are_aggregated_and_trailing_ones_known(job, merge):
    write_all(Capture(job, rank, world=12) for rank in (0, 1, 2, 4))
    result = merge()
    assert result.issues() == [(rank, "missing_rank", "profile") for rank in (3, *range(5, 12))]
    assert "No profile for rank(s): [3,5-11] (8 ranks)\n" in result.stderr
    assert merge("--strict", status=3).ranks_in(TIME) == [0, 1, 2, 4]
    assert merge("--strict", "--expected-ranks", "0-2,4").info("expected_ranks") == "4"


def test_group_members_reveal_trailing_ranks(ranks, merge):
    del ranks[0].metadata["distributed_args"]
    ranks[0].write()
    assert merge().issues() == [(1, "missing_rank", "profile"), (2, "missing_rank", "profile")]


def test_a_warning_prints_64_ranges_and_the_whole_count(ranks, merge):
    write_all(ranks)
    result = merge("--expected-ranks", ",".join(str(rank) for rank in range(10, 210, 2)))
    assert ",134,136,...] (100 ranks)" in result.stderr and len(result.issues()) == 100


def test_missing_files_and_tables_cost_nothing_else(ranks, merge):
    write_all(ranks)
    execute(ranks[0].profiler, "DROP TABLE HOST_INFO")
    execute(ranks[0].analysis, "DELETE FROM CommAnalyzerBandwidth")
    ranks[1].analysis.unlink()
    ranks[2].profiler.unlink()
    result = merge()
    assert result.issues() == [(0, "missing_table", "CommAnalyzerBandwidth"), (0, "missing_table", "HOST_INFO"),
                               (1, "missing_file", "analysis.db"), (2, "missing_file", "profiler database")]
    assert (result.ranks_in(TIME), result.ranks_in(BANDWIDTH)) == ([0, 2], [2])
    assert result.rows("SELECT rankId, deviceId, hostUid FROM RankDeviceMap") == [
        (0, 0, None), (1, 1, "70"), (2, None, None)]
    assert "No HOST_INFO data for rank(s): [0] (1 rank)" in result.stderr
    assert "No analysis.db for rank(s): [1] (1 rank) on node0" in result.stderr
    assert "Level1" in result.detail("missing_table")


def test_a_versioned_table_is_never_a_silent_zero(ranks, merge):
    write_all(ranks)
    execute(ranks[1].analysis, "ALTER TABLE CommAnalyzerTime RENAME TO CommAnalyzerTimeV2")
    result = merge()
    assert result.ranks_in(TIME) == [0, 2] and "CommAnalyzerTimeV2" in result.detail("missing_table")


def test_the_newest_capture_of_a_rank_wins(job, ranks, merge):
    newer = Capture(job, 1, stamp="20250101120001")
    newer.steps[0][1] = 555
    write_all([*ranks, newer])
    result = merge("--strict")
    assert result.column(f"SELECT computing FROM {STEPS}") == [100.5, 555, 102.5]
    assert result.issues() == [(1, "duplicate_rank", "capture")]
    assert str(newer.folder) in result.detail("duplicate_rank") and str(ranks[1].folder) in result.detail("duplicate_rank")


def test_a_rank_that_only_the_earlier_run_has_is_not_mixed_in(job, ranks, merge):
    write_all([*ranks, *(Capture(job, rank, stamp="20250102120000000") for rank in (0, 1))])
    result = merge()
    assert result.ranks_in(TIME) == [0, 1]
    assert result.issues()[2:] == [(2, "missing_rank", "profile"), (2, "mixed_runs", "capture time")]


def test_a_helper_program_and_another_profiler_are_left_out(job, ranks, merge):
    write_all([*ranks, Capture(job, 0, world=1, stamp="20260101120000000")])
    write_database(job / "msmonitor_9_20270101120000000_1.db", {"HOST_INFO": [["1", "other"]]})
    result = merge()
    assert result.column("SELECT profilePath FROM RankDeviceMap") == [str(capture.folder) for capture in ranks]
    assert result.issues() == [(0, "mixed_runs", "world size"), (1, "mixed_runs", "profiler")]


def forget_rank(capture, info):
    capture.profiler.rename(capture.output / "ascend_pytorch_profiler.db")
    (capture.folder / f"profiler_info_{capture.rank}.json").unlink()
    write_json(capture.folder / "profiler_info.json", info)


def test_ranks_come_from_files_and_not_from_folder_names(job, ranks, merge):
    write_all(ranks)
    forget_rank(ranks[1], {"rank_id": "1"})
    forget_rank(ranks[2], {})
    ranks[1].folder.rename(job / "rank0")
    result = merge()
    assert result.rows(f"SELECT [index], computing FROM {STEPS}") == [("0", 100.5), ("1", 101.5)]
    assert result.issues() == [(None, "unknown_rank", "rank"), (2, "missing_rank", "profile")]


def test_a_lone_profile_is_rank_zero(job, merge):
    forget_rank(Capture(job, 0, world=1).write(), {})
    assert merge("--strict").ranks_in(TIME) == [0]


def test_discovery_survives_loops_odd_names_and_stray_files(job, ranks, merge):
    write_all(ranks)
    odd = job / os.fsdecode(b"a?b#c%41 'q\" \n\x1b[31m\xff") / "deep"
    odd.mkdir(parents=True)
    ranks[0].folder.rename(odd / "one")
    (odd / "loop").symlink_to(job)
    (job / "again").symlink_to(ranks[1].folder)
    (job / "dangling").symlink_to("nowhere")
    shutil.copytree(ranks[2].folder, ranks[1].folder / "PROF_1_2_3/raw/never_seen")
    (odd / "one/ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler_0.db").unlink()
    result = merge("-d", ranks[2].folder)
    assert (result.ranks_in(TIME), result.issues()) == ([0, 1, 2], [(0, "missing_file", "profiler database")])
    assert "\x1b" not in result.stderr and "\\x0a" in result.stderr


def test_a_stray_info_file_does_not_hide_the_ranks_beside_it(job, ranks, merge):
    write_all(ranks)
    write_json(job / "profiler_info_0.json", {})
    assert merge().ranks_in(TIME) == [0, 1, 2]


def test_unreadable_folders_are_reported(job, ranks, merge):
    write_all(ranks)
    (job / "locked").mkdir(mode=0)
    ranks[1].output.chmod(0)
    # Root reads everything until it gives that right up.
    unprivileged = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    result = merge(prefix=unprivileged)
    ranks[1].output.chmod(0o700)
    assert result.ranks_in(TIME) == [0, 2]
    assert {(None, "unreadable_file", "folder"), (1, "unreadable_file", "folder")} <= set(result.issues())
    assert "Permission denied" in result.detail("unreadable_file")


def test_missing_repeated_and_absurd_steps(ranks, merge):
    for capture in ranks[1:]:
        capture.steps.append(["2", *capture.steps[0][1:]])
    ranks[1].steps.append(["2", 9, *ranks[1].steps[0][2:]])
    ranks[2].steps[0][1] = 1e308
    write_all(ranks)
    result = merge("--strict", status=3)
    assert result.column(f"SELECT computing FROM {STEPS}") == [100.5, 101.5, None, 101.5, 102.5]
    assert result.issues() == [(0, "missing_step", "times of some steps"), (1, "bad_value", "step times"),
                               (2, "bad_value", "step times")]
