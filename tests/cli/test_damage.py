"""A bad file or cell costs that file or cell, and is accounted for."""
import json
import os
import random
import shutil
import sqlite3

import pytest

import harness
from captures import BANDWIDTH, MATRIX, STEPS, TIME, Capture, write_all, write_json
from harness import execute, synth


def test_one_bad_cell_is_null(ranks, merge):
    ranks[1].times[0][5] = "N/A"
    ranks[1].bandwidths[0][8] = "N/A"
    write_all(ranks)
    result = merge()
    assert result.rows(f"SELECT wait_time, wait_time_ratio FROM {TIME} WHERE rank_id = 1") == [
        (None, None), (3, 0.75), (3, 0.4286)]
    assert result.column(f"SELECT count FROM {BANDWIDTH} WHERE rank_id = 1") == [0, 1, 5, 5, 1]
    assert result.issues() == [(1, "bad_value", "CommAnalyzerBandwidth"), (1, "bad_value", "CommAnalyzerTime")]
    assert "wait_time is 'N/A'" in result.stderr


def test_an_unfinished_operation_does_not_poison_the_total(ranks, merge):
    ranks[0].times[0][2:4] = [0, -9.2e12]
    write_all(ranks)
    assert merge().rows(f"SELECT start_timestamp, elapsed_time FROM {TIME} WHERE rank_id = 0") == [
        (None, None), (20000, 4), (0, 4)]


def test_group_info_cut_short(ranks, merge):
    write_all(ranks)
    before = merge().dump(TIME, MATRIX, "CommunicationGroupMapping")
    execute(ranks[0].profiler, "UPDATE META_DATA SET value = substr(value, 1, 40) WHERE name = 'parallel_group_info'")
    result = merge()
    assert result.dump(*before) == before and result.issues() == [(0, "bad_value", "parallel_group_info")]


@pytest.mark.parametrize("content, cause", [(b"", "empty"), (b"junk" * 2000, "not a SQLite database")])
def test_an_unreadable_database(ranks, merge, content, cause):
    write_all(ranks)
    ranks[1].analysis.write_bytes(content)
    result = merge()
    assert (result.ranks_in(TIME), result.issues()) == ([0, 2], [(1, "unreadable_file", "analysis.db")])
    assert cause in result.detail("unreadable_file") and str(ranks[1].analysis) in result.stderr


def test_a_pipe_in_place_of_a_database_does_not_hang(ranks, merge):
    write_all(ranks)
    ranks[1].analysis.unlink()
    os.mkfifo(ranks[1].analysis)
    assert "not a regular file" in merge().detail("unreadable_file")


@pytest.mark.parametrize("lost_bytes", [100, 50_000])
def test_a_truncated_database_keeps_its_whole_tables_only(ranks, merge, lost_bytes):
    ranks[1].bandwidths *= 4000
    write_all(ranks)
    os.truncate(ranks[1].analysis, ranks[1].analysis.stat().st_size - lost_bytes)
    result = merge()
    assert [result.ranks_in(table) for table in (TIME, MATRIX, STEPS, BANDWIDTH)] == [[0, 1, 2]] * 3 + [[0, 2]]
    assert result.issues() == [(1, "unreadable_file", "CommAnalyzerBandwidth")]
    assert result.column("PRAGMA freelist_count")[0] > 64  # The pages written before the damage showed.


def test_text_stands_in_for_a_damaged_database(ranks, merge):
    ranks[1].bandwidths *= 400
    write_all(ranks)
    Capture(ranks[1].folder.parent, 1).write_text()
    os.truncate(ranks[1].analysis, ranks[1].analysis.stat().st_size - 4096)
    assert merge().column(f"SELECT count(*) FROM {BANDWIDTH} GROUP BY rank_id") == [5, 5, 5]


def copy_while_open(capture, script, suffix):
    """Leaves the files as a writer that is killed now would."""
    live = capture.folder.parent.parent / "live.db"
    shutil.move(capture.analysis, live)
    writer = sqlite3.connect(live, isolation_level=None)
    writer.executescript(script)
    for ending in ("", suffix):
        shutil.copy(f"{live}{ending}", f"{capture.analysis}{ending}")
    writer.close()
    capture.output.chmod(0o555)


def test_rows_in_a_write_ahead_log_are_read(ranks, merge, tmp_path):
    write_all(ranks)
    copy_while_open(ranks[1], "PRAGMA journal_mode=WAL; UPDATE StepTraceTime SET computing = 777", "-wal")
    execute(ranks[2].analysis, "PRAGMA journal_mode=WAL")
    (tmp_path / "scratch").mkdir()
    assert merge("--strict", TMPDIR=tmp_path / "scratch").column(f"SELECT computing FROM {STEPS}") == [100.5, 777, 102.5]
    assert not any((tmp_path / "scratch").iterdir())


def test_a_hot_journal_is_rolled_back(ranks, merge):
    ranks[1].times *= 2000
    write_all(ranks)
    copy_while_open(ranks[1], "PRAGMA cache_size=1; BEGIN; UPDATE CommAnalyzerTime SET transit_time = 999", "-journal")
    assert harness.query(ranks[1].analysis, "SELECT max(transit_time) FROM CommAnalyzerTime") == [(999,)]
    assert merge("--strict").column(f"SELECT max(transit_time) FROM {TIME} WHERE start_timestamp > 0") == [3]


def test_a_journal_cannot_name_a_file_to_delete(ranks, merge):
    write_all(ranks)
    victim = str(ranks[0].analysis).encode()
    magic = bytes.fromhex("d9d505f920a163d7")
    tail = victim + len(victim).to_bytes(4, "big") + sum(victim).to_bytes(4, "big") + magic
    (ranks[1].output / "analysis.db-journal").write_bytes(magic + bytes(600) + tail)
    assert "several databases" in merge().detail("unreadable_file")


def test_views_and_generated_columns_are_not_run(ranks, merge):
    write_all(ranks)
    execute(ranks[0].analysis, """DROP TABLE CommAnalyzerTime; CREATE VIEW CommAnalyzerTime AS
        WITH RECURSIVE endless(hccl_op_name) AS (SELECT 1 UNION ALL SELECT 1 FROM endless) SELECT * FROM endless""")
    execute(ranks[1].analysis, "ALTER TABLE StepTraceTime DROP free; ALTER TABLE StepTraceTime ADD free AS (42)")
    result = merge()
    assert result.column(f"SELECT free FROM {STEPS}") == [30, None, 30]
    assert result.issues() == [(0, "missing_table", "CommAnalyzerTime"), (1, "bad_value", "StepTraceTime")]


def test_limits_refuse_one_input_each(job, merge):
    captures = [Capture(job, rank, world=5) for rank in range(5)]
    captures[0].times[0][0] = "n" * 70_000
    captures[1].metadata["distributed_args"]["world_size"] = 10**12
    write_all([*captures[:2], captures[4], Capture(job, 10**15)])
    os.truncate(captures[2].write_text().output / "communication.json", 3 * 2**30)
    (captures[3].write_text().output / "communication.json").write_text(
        '{"op@1": {"x": ' + "[" * 10**5 + "]" * 10**5 + "}}")
    result = harness.merge(job, job.parent / "out")
    assert [issue for issue in result.issues() if issue[1] == "over_limit"] == [
        (None, "over_limit", "rank"), (0, "over_limit", "CommAnalyzerTime"), (1, "over_limit", "distributed_args"),
        (2, "over_limit", "communication.json"), (3, "over_limit", "communication.json")]
    assert (result.ranks_in(TIME), result.ranks_in(STEPS)) == ([1, 4], [0, 1, 2, 3, 4])


def test_bad_json_values_and_entries_cost_themselves(ranks, merge):
    ranks[0].times[0][5] = float("nan")
    ranks[0].times[1][2] = "1766000000123456.750"
    ranks[0].write_text()
    entries = {**ranks[1].operations_json(), "broken@1": 7}
    write_json(ranks[1].write_text().output / "communication.json", {"step1": {"collective": entries}})
    path = ranks[2].write_text().output / "communication.json"
    path.write_bytes(path.read_bytes().replace(b"612_0_1", b"\xff"))
    result = merge()
    assert result.rows(f"SELECT start_timestamp, wait_time FROM {TIME}")[:2] == [(1000, None), (1766000000123456.75, 3)]
    assert result.column(f"SELECT count(*) FROM {TIME} GROUP BY rank_id") == [3, 3, 3]
    assert result.column(f"SELECT hccl_op_name FROM {TIME} WHERE rank_id = 2")[0] == "hcom_allReduce__\ufffd"
    assert [issue[0] for issue in result.issues() if issue[1] == "bad_value"] == [0, 1]


@pytest.mark.parametrize("damage", [lambda text: text[:len(text) // 2], lambda text: text[:text.rindex("}}") - 1],
                                    lambda text: text + text, lambda text: text[:400] + text])
def test_truncated_or_interleaved_json_gives_no_half_table(ranks, merge, damage):
    path = [capture.write_text() for capture in ranks][1].output / "communication.json"
    path.write_text(damage(path.read_text()))
    result = merge()
    assert [result.ranks_in(table) for table in (TIME, BANDWIDTH, MATRIX)] == [[0, 2], [0, 2], [0, 1, 2]]
    assert (1, "unreadable_file", "communication.json") in result.issues()


def spoil(path, chance):
    data = bytearray(path.read_bytes())
    start = chance.randrange(len(data))
    how = chance.choice(["delete", "truncate", "flip", "zero", "splice"])
    if how == "delete":
        return path.unlink()
    if how == "truncate":
        del data[start:]
    for _ in range(20 * (how == "flip")):
        data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
    if how == "zero":
        data[start:start + 4096] = bytes(len(data[start:start + 4096]))
    if how == "splice":
        data[start:start] = data[chance.randrange(len(data)):][:500]
    path.write_bytes(data)


@pytest.mark.parametrize("profiler, form", [("pytorch", "db"), ("pytorch", "text"), ("mindspore", "db"), ("msprof", "db")])
def test_random_damage_never_changes_other_ranks(tmp_path, profiler, form):
    clean = synth(tmp_path / "clean", "--pp", 2, "--dp", 2, "--microbatches", 2, "--profiler", profiler, "--form", form)
    expected = harness.merge(clean, tmp_path / "expected")

    def rows_of(result, ranks):
        among = f"IN (SELECT value FROM json_each('{json.dumps(ranks)}'))"
        return [sorted(result.rows(sql), key=repr) for sql in (
            f"SELECT * FROM {TIME} WHERE rank_id {among}", f"SELECT * FROM {BANDWIDTH} WHERE rank_id {among}",
            f"SELECT * FROM {STEPS} WHERE type = 'rank' AND [index] + 0 {among}",
            f"SELECT rankId, deviceId, hostUid FROM RankDeviceMap WHERE rankId {among}",
            f"SELECT * FROM {MATRIX} WHERE src_rank {among} AND dst_rank {among}")]

    for seed in range(int(os.environ.get("RANKFOLD_DAMAGE_SEEDS", 12))):
        chance = random.Random(seed)
        job = shutil.copytree(clean, tmp_path / "job")
        victims = chance.sample(range(8), chance.randint(1, 3))
        for folder in (sorted(job.iterdir())[rank] for rank in victims):
            for path in chance.sample(sorted(path for path in folder.rglob("*") if path.is_file()), 2):
                spoil(path, chance)
        unharmed = sorted(set(range(8)) - set(victims))
        assert rows_of(harness.merge(job, tmp_path / "out", mode=None), unharmed) == rows_of(expected, unharmed), seed
        shutil.rmtree(job)
