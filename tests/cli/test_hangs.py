"""Flight-recorder dumps: who hung the job."""

import gzip
import io
import json
import os
import pickle
import shutil
import subprocess

import pytest

import harness
from browsing import Page, screen
from harness import SAMPLES, needs_samples, run, synth

START_NS = 1_700_000_000 * 10**9


def entry(group, sequence, name="all_reduce", done=True, size=8, line=1, time_ms=0, **more):
    is_p2p = name.startswith(("send", "recv"))
    return {
        "frames": [
            {"name": "all_reduce", "filename": "/env/site-packages/torch/distributed/c10d.py", "line": 9},
            {"name": "train", "filename": "/job/<b>.py", "line": line},
        ],
        "pg_id": int(group),
        "process_group": (group, "default_pg" if group == "0" else "DATA_PARALLEL_GROUP"),
        "collective_seq_id": 0 if is_p2p else sequence,
        "p2p_seq_id": sequence if is_p2p else 0,
        "is_p2p": is_p2p,
        "profiling_name": f"nccl:{name}",
        "input_sizes": [[size]],
        "input_dtypes": ["Float"],
        "state": "scheduled",
        "retired": done,
        "time_created_ns": START_NS + time_ms * 10**6,
        "timeout_ms": 600_000,
        **more,
    }


def dump_of(entries, groups):
    return {
        "version": "2.10",
        "pg_config": {name: {"name": name, "ranks": str(ranks)} for name, ranks in groups.items()},
        "pg_status": {},
        "entries": entries,
    }


def write(job, by_rank, groups=None, encode=pickle.dumps):
    job.mkdir(exist_ok=True)
    groups = groups or {"0": list(range(len(by_rank)))}
    for rank, entries in enumerate(by_rank):
        if entries is not None:
            own = {name: ranks for name, ranks in groups.items() if rank in ranks}
            (job / f"host7_trace_{rank}").write_bytes(encode(dump_of(entries, own)))


def pickle_without_memo(dump):
    """Like PyTorch's own pickler, it stores no list for reuse."""
    stream = io.BytesIO()
    pickler = pickle.Pickler(stream, 2)
    pickler.fast = True
    pickler.dump(dump)
    return stream.getvalue()


def history(count, group="0"):
    return [entry(group, number) for number in range(1, count + 1)]


def culprits(result):
    return result.rows("SELECT rank_id, cause FROM HangRank JOIN Hang ON id = hang_id WHERE role = 'culprit' ORDER BY 1")


def summary(result):
    return json.loads(run("summary", result.path, "--json").stdout)


WAITING = [*history(3), entry("0", 4, done=False, line=2)]


@needs_samples
@pytest.mark.parametrize(
    "name, ranks, cause, waiting",
    [
        ("megatron-gpu-error", [9, 14], "never_finished", 14),
        ("megatron-lock-gil", [9, 14], "never_arrived", 14),
        ("gloo-stuck-2", [2], "never_arrived", 3),
        ("gloo-dead-1", [1], "no_dump", 3),
        ("gloo-extra-0", [0], "deadlock", 3),
        ("gloo-order-3", [3], "deadlock", 3),
        ("gloo-healthy", [], None, 0),
    ],
)
def test_real_dumps_give_their_planted_culprits(tmp_path, name, ranks, cause, waiting):
    result = harness.merge(SAMPLES / "hangs" / f"{name}.tar.xz", tmp_path, mode=None)
    assert culprits(result) == [(rank, cause) for rank in ranks]
    assert result.column("SELECT doubt FROM Hang") == [None] * bool(ranks)
    assert result.column("SELECT count(*) FROM HangRank WHERE role = 'waiting'") == [waiting]
    words = {
        "megatron-lock-gil": "Ranks 9 and 14 never entered all_to_all 45265 of the expert group. 14 ranks wait for them, "
        "8 through the pipeline.",
        "gloo-extra-0": "train.py(148): report_metrics",
        "gloo-order-3": "average_loss",
        "gloo-healthy": "was not hung",
        "gloo-stuck-2": "Gloo records no sends",
    }
    assert words.get(name, "Hang") in " ".join(result.stdout.split())


@pytest.mark.parametrize(
    "encode",
    [
        *(lambda dump, protocol=protocol: pickle.dumps(dump, protocol) for protocol in (2, 4, 5)),
        lambda dump: json.dumps(dump, sort_keys=True, indent=1).encode("utf-8-sig"),
        lambda dump: gzip.compress(pickle.dumps(dump)),
    ],
)
def test_every_encoding_gives_the_same_answer(job, merge, encode):
    write(job, [WAITING, history(3), WAITING], encode=encode)
    result = merge()
    assert result.rows("SELECT cause, group_name, sequence, operation, location, doubt FROM Hang") == [
        ("never_arrived", "0", 4, "all_reduce", "/job/<b>.py(1): train", None)
    ]
    assert result.rows("SELECT rank_id, role, waits_for FROM HangRank") == [
        (1, "culprit", None),
        (0, "waiting", 1),
        (2, "waiting", 1),
    ]
    assert [(hang["cause"], hang["culprits"]) for hang in summary(result)["hangs"]] == [("never_arrived", [1])]


def test_a_rank_without_a_dump_is_guilty_only_if_nothing_else_explains_the_wait(job, merge):
    write(job, [WAITING, history(3), WAITING, None])
    result = merge()
    assert culprits(result) == [(1, "never_arrived")]
    assert result.issues() == [(3, "missing_rank", "profile")]
    write(job, [WAITING, WAITING, WAITING, None])
    assert culprits(merge()) == [(3, "no_dump")]
    (job / "host7_trace_0").unlink()
    result = merge()
    assert culprits(result) == [(0, "no_dump"), (3, "no_dump")]
    assert "One of these" in result.column("SELECT doubt FROM Hang")[0]


@pytest.mark.parametrize("name, expected", [("all_reduce", [(2, "mismatch")]), ("all_to_all", []), ("gather", [])])
def test_sizes_must_agree_only_in_some_kinds(job, merge, name, expected):
    write(job, [[*history(3), entry("0", 4, name, done=False, size=size)] for size in (8, 8, 9)])
    assert culprits(merge()) == expected


@pytest.mark.parametrize("encode", [pickle.dumps, pickle_without_memo])
def test_a_size_is_the_sum_over_all_shapes_however_they_are_pickled(job, merge, encode):
    shapes = [[[2, 70_000], [3, 5]], [[1, 15], [1000, 140]], [[2, 70_000], [4, 5]]]
    write(job, [[*history(3), entry("0", 4, done=False, input_sizes=own)] for own in shapes], encode=encode)
    result = merge()
    assert culprits(result) == [(2, "mismatch")]
    [evidence] = result.column("SELECT evidence FROM Hang")
    assert f"of {4 * 140_020} bytes" in evidence and f"of {4 * 140_015} bytes" in evidence


@pytest.mark.parametrize("wrong_call", [{"name": "broadcast"}, {"size": 9}])
def test_of_two_members_whose_rings_hold_no_whole_round_the_one_with_a_new_call_is_blamed(job, merge, wrong_call):
    earlier = [entry("0", number + 1, line=line) for number, line in enumerate([1, 2, 3, 1])]
    write(job, [[*earlier, entry("0", 5, done=False, line=3, **call)] for call in ({}, wrong_call)])
    result = merge()
    assert culprits(result) == [(1, "mismatch")]
    assert "minority" in summary(result)["hangs"][0]["doubt"]


def test_two_sends_to_each_other_are_a_deadlock_of_the_rank_that_changed_its_order(job, merge):
    def rounds(*names):
        return [entry("0", number + 1, names[number % 2]) for number in range(6)]

    write(
        job,
        [
            [*rounds("send 0->1", "recv 0<-1"), entry("0", 7, "send 0->1", done=False)],
            [*rounds("recv 1<-0", "send 1->0"), entry("0", 7, "send 1->0", done=False)],
        ],
    )
    assert culprits(merge()) == [(1, "deadlock")]


def test_in_a_ring_of_sends_no_rank_is_more_to_blame(job, merge):
    write(job, [[*history(3), entry("0", 1, f"send {rank}->{(rank + 1) % 4}", done=False)] for rank in range(4)])
    assert culprits(merge()) == [(rank, "deadlock") for rank in range(4)]


def test_the_parts_of_a_batch_end_with_it(job, merge):
    def batch(rank):
        closing = {**entry("0", 1, "send"), "profiling_name": "nccl:coalesced"}
        return [
            entry("0", 1, f"send {rank}->{1 - rank}", done=False),
            entry("0", 1, f"recv {rank}<-{1 - rank}", done=False),
            closing,
        ]

    write(job, [[*batch(0), entry("0", 1, done=False)], batch(1)])
    assert culprits(merge()) == [(1, "never_arrived")]


def test_dumps_taken_apart_from_a_running_job_show_no_hang(job, merge):
    write(job, [[*history(count), entry("0", count + 1, done=False)] for count in (3, 9, 20)])
    result = merge()
    assert result.rows("SELECT * FROM Hang") == []
    assert "still making progress" in result.stdout


def test_a_wait_no_longer_than_the_usual_pause_is_no_hang(job, merge):
    calls = [entry("0", number, time_ms=1000 * number, done=number < 9) for number in range(1, 10)]
    write(job, [calls, calls[:-1]])
    for seconds, expected in ((9.5, []), (60, [(1, "never_arrived")])):
        set_times(job, [seconds, seconds])
        assert culprits(merge()) == expected


def test_a_habitually_late_rank_is_named_and_not_the_one_that_it_holds_up(job, merge):
    # Rank 1 is 20 ms late in its pair, so both ranks 0 and 1 are late in the world.
    def calls(rank):
        return [
            each
            for number in range(1, 11)
            for each in (
                entry(str(1 + rank // 2), number, time_ms=100 * number + 20 * (rank == 1)),
                entry("0", number, time_ms=100 * number + 1 + 20 * (rank < 2)),
            )
        ]

    write(job, [calls(rank) for rank in range(4)], {"0": [0, 1, 2, 3], "1": [0, 1], "2": [2, 3]})
    assert merge(processes=2).rows("SELECT * FROM LateEnqueue") == [(1, 20, 20, 20000)]


class Hostile:
    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_bad_pickles_cost_only_their_ranks(job, merge, tmp_path):
    hostile = Hostile()
    hostile.path = str(tmp_path / "made")
    deep = []
    for _ in range(100):
        deep = [deep]
    reused = entry("0", 1, input_sizes=[[1] * 1000] * 1000)
    write(job, [WAITING, history(3), WAITING, [hostile], deep, [reused] * 1000])
    path = job / "host7_trace_2"
    path.write_bytes(path.read_bytes()[:-40])
    result = merge()
    assert culprits(result) == [(1, "never_arrived")]
    assert result.issues() == [
        (2, "unreadable_file", "dump"),
        (3, "unreadable_file", "dump"),
        (4, "over_limit", "dump"),
        (5, "over_limit", "dump"),
    ]
    assert "host7_trace_3" in result.stderr or "host7_trace_2" in result.stderr
    assert not os.path.exists(hostile.path)


@pytest.mark.parametrize("cause", ["never_arrived", "no_dump", "never_finished", "mismatch", "deadlock"])
@pytest.mark.parametrize("layout", [["--tp", 4, "--pp", 1, "--dp", 4, "--fsdp"], ["--tp", 2, "--pp", 4, "--dp", 4, "--ep", 2]])
def test_simulated_hangs(job, merge, cause, layout):
    synth(job, *layout, "--steps", 5, "--enqueue-ahead", 40, "--dump-entries", 300, "--hang", f"{cause}:13")
    assert culprits(merge()) == [(13, cause)]


def test_dumps_beside_profiles_name_hosts_for_any_process_count(job, merge):
    synth(job / "profiles", "--profiler", "kineto")
    synth(job / "dumps", "--steps", 4, "--hang", "never_arrived:9")
    result = merge(mode=None)
    host = result.column("SELECT host FROM v_rank WHERE rank_id = 9")[0]
    assert summary(result)["hangs"][0]["hosts"] == [host]
    assert result.stdout.index(f"Rank 9 (on {host})") < result.stdout.index("Step time")
    assert merge(mode=None, processes=3).dump() == result.dump()
    shutil.rmtree(job / "dumps")
    assert summary(merge())["hangs"] is None


def test_the_report_folds_the_ranks_of_all_like_groups(job, merge, browser):
    groups = {"0": list(range(6)), "1": [0, 1], "2": [2, 3], "3": [4, 5]}
    at_world = [entry("2", 1), entry("0", 1, done=False)]
    write(job, [[entry("1", 1, done=False)], [entry("1", 0)], at_world, at_world, *[[entry("3", 1), at_world[1]]] * 2], groups)
    path = merge("--report", "--label", "job=llama").folder / "report.html"
    page = Page(browser, path)
    assert [box.text.splitlines() for box in page.all("#wait-graph .state")] == [
        ["rank 1", "never arrived", "/job/<b>.py(1): train"],
        ["4 ranks: 2-5", "all_reduce 1 of the default group", "/job/<b>.py(1): train", "waiting for 2 ranks: 0-1"],
        ["rank 0", "all_reduce 1 of the data group", "/job/<b>.py(1): train", "waiting for rank 1"],
    ]
    assert "job=llama" in page.text("#hang") and "job=llama" in browser.title
    assert [control.text for control in page.all("#controls > *")] == ["Dark"]
    boxes, arrows = ([own.rect for own in page.all(f"#wait-graph .{name}")] for name in ("state", "wait"))

    def box_at(y):
        return next(index for index, box in enumerate(boxes) if box["y"] < y < box["y"] + box["height"])

    assert [(box_at(arrow["y"] + arrow["height"]), box_at(arrow["y"])) for arrow in arrows] == [(1, 0), (2, 1), (2, 0)]
    assert [own.get_attribute("class") for own in page.all("#wait-graph .wait")] == ["wait up", "wait down", "wait up"]
    assert all(arrow["x"] + arrow["width"] <= boxes[0]["x"] + 1 for arrow in arrows)


def test_the_hang_page_fits_a_phone_and_does_not_contradict_itself(job, merge, browser):
    stuck = [entry("0", 1), entry("0", 2, done=False)]
    write(job, [stuck] * 80, {"0": list(range(80))})
    for rank in range(1, 80, 2):
        next(job.glob(f"*_{rank}")).unlink()
    with screen(browser, 390, "dark"):
        page = Page(browser, merge("--report").folder / "report.html")
        assert "40 ranks: 0, 2, 4" in page.text("#wait-graph") and not page.overflows("#hang, .state")
        assert page.text("#weakened") == "Of a rank that left nothing, only what the others say of it is known."
        assert "not traced" not in page.text("main") and page.text("#theme") == "Light"


def set_times(job, seconds_by_rank):
    for rank, seconds in enumerate(seconds_by_rank):
        os.utime(job / f"host7_trace_{rank}", ns=(0, START_NS + round(seconds * 1e9)))


def with_status(enqueued, ended, entries=()):
    status = {"0": {"last_enqueued_collective": enqueued, "last_completed_collective": ended}}
    return pickle.dumps({**dump_of(list(entries), {"0": [0, 1]}), "pg_status": status})


@pytest.mark.parametrize("finished", [history(3), []], ids=["whole ring", "unfinished entries alone"])
def test_a_count_of_finished_collectives_ends_no_send(job, merge, finished):
    job.mkdir(exist_ok=True)
    send = entry("0", 1, "send 0->1", done=False, collective_seq_id=3)
    (job / "trace_0").write_bytes(with_status(1, 3, [*finished, send]))
    (job / "trace_1").write_bytes(with_status(3, 3, finished))
    assert culprits(merge()) == [(1, "never_arrived")]


def test_among_unfinished_entries_alone_the_status_ends_the_parts_of_a_batch(job, merge):
    job.mkdir(exist_ok=True)
    (job / "trace_0").write_bytes(with_status(2, 1, [entry("0", number, "send 0->1", done=False) for number in (1, 2)]))
    (job / "trace_1").write_bytes(with_status(1, 1, [entry("0", 1, "recv 1<-0", done=False)]))
    assert culprits(merge()) == [(1, "never_arrived")]


def test_dumps_without_entries_are_judged_by_their_counts(job, merge):
    job.mkdir(exist_ok=True)
    (job / "trace_0").write_bytes(with_status(30, 30))
    (job / "trace_1").write_bytes(with_status(31, 30))
    result = merge()
    assert culprits(result) == [(0, "never_arrived")]
    assert result.rows("SELECT sequence, doubt LIKE '%only counts%' FROM Hang") == [(31, 1)]


@pytest.mark.parametrize("old_calls", [3, 50])
def test_a_dump_left_from_an_earlier_run_hides_no_hang(job, merge, old_calls):
    waiting = [*history(9), entry("0", 10, done=False)]
    write(job, [waiting, [entry("0", number + 1, time_ms=-86_400_000) for number in range(old_calls)], waiting])
    result = merge()
    assert culprits(result) == [(1, "no_dump")]
    assert "earlier run" in result.column("SELECT doubt FROM Hang")[0]


def test_a_rank_that_dumped_as_it_failed_hides_no_timeout(job, merge):
    write(job, [WAITING, history(3), WAITING])
    set_times(job, [601, 0.015, 601])
    assert culprits(merge()) == [(1, "no_dump")]


def test_one_long_pause_is_not_the_usual_one(job, merge):
    calls = [entry("0", number, time_ms=1000 * number + 200_000 * (number > 15), done=number < 20) for number in range(1, 21)]
    write(job, [calls, calls[:-1]])
    set_times(job, [500, 500])
    assert culprits(merge()) == [(1, "never_arrived")]


@pytest.mark.parametrize("seconds, expected", [(9.9, []), (60, [(1, "never_arrived")])])
def test_an_archive_keeps_the_times_of_dumps(job, tmp_path, seconds, expected):
    calls = [entry("0", number, time_ms=1000 * number + 800, done=number < 9) for number in range(1, 10)]
    write(job, [calls, calls[:-1]])
    set_times(job, [seconds, seconds])
    subprocess.run(["tar", "-czf", tmp_path / "dumps.tgz", "-C", job, "."], check=True)
    assert culprits(harness.merge(tmp_path / "dumps.tgz", tmp_path / "from-archive", mode=None)) == expected


def test_a_barrier_is_not_an_all_reduce(job, merge):
    write(job, [[*history(3), entry("0", 4, name, done=False)] for name in ("all_reduce_barrier", "all_reduce", "all_reduce")])
    assert culprits(merge()) == [(0, "mismatch")]


def stating_the_world(dump):
    dump["pg_config"]["0"]["desc"] = "default_pg"
    return pickle.dumps(dump)


@pytest.mark.parametrize("name", ["rank{}/trace.pkl", "rank{}_pid4411.pkl"])
def test_a_rank_is_taken_from_the_path_if_the_last_number_is_none(job, merge, name):
    write(job, [WAITING, history(3), WAITING], encode=stating_the_world)
    for rank in range(3):
        os.renames(job / f"host7_trace_{rank}", job / name.format(rank))
    assert culprits(merge()) == [(1, "never_arrived")]


def test_dumps_of_jobs_of_different_sizes_are_kept_apart(job, merge):
    write(job, [WAITING, WAITING, history(3), WAITING, WAITING], encode=stating_the_world)
    write(job / "other", [history(20)] * 2, encode=stating_the_world)
    result = merge()
    assert culprits(result) == [(2, "never_arrived")]
    assert result.issues() == [(0, "mixed_runs", "world size"), (1, "mixed_runs", "world size")]
