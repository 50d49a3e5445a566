import json
import os
import pty
import subprocess

import pytest

from captures import TIME, write_all
from harness import DATABASE, PROGRAM, ROOT, Result, environment, run, snapshot, synth


@pytest.mark.parametrize("command", [["cluster"], []])
def test_an_msprof_analyze_command_line_works(ranks, job, tmp_path, command):
    write_all(ranks)
    run(*command, "--profiling_path", job, "--output_path", tmp_path, "--mode", "all", "--force", "--rank_list", "all",
        "--step_id", -1, "--export_type", "db", "--parallel_mode", "concurrent", "--data_simplification")
    assert Result(tmp_path).ranks_in(TIME) == [0, 1, 2]


def test_agent_mode_prints_json_only(ranks, job, merge):
    job.mkdir()
    assert json.loads(merge("--agent", status=1).stdout)["status"] == "error"
    write_all(ranks)
    result = merge("--agent", "--timings")
    assert json.loads(result.stdout)["message"]["db_path"] == str(result.path)


def test_the_output_defaults_to_a_lone_input_folder(ranks, job):
    write_all(ranks)
    for _ in range(2):
        assert str(job / DATABASE) in run("-d", job).stdout
    assert Result(job).issues() == []
    assert "-o" in run("-d", ranks[0].folder, "-d", ranks[1].folder, status=2).stderr


@pytest.mark.parametrize("words", [["--threads", "0"], ["--label", "x"], ["--expected-ranks", "7-3"], ["-m", "x"]])
def test_wrong_usage(words, job):
    assert run("-d", job, *words, status=2).stdout == ""


def test_slips_are_named(ranks, job, merge):
    write_all(ranks)
    assert "no command 'sumary'" in run("sumary", job, status=2).stderr
    assert "run rankfold merge first" in run("summary", job, status=1).stderr
    assert "No match of --rank-pattern for rank(s): [0-" in merge("--rank-pattern", r"wroker(\d+)").stderr
    absent_step = merge("--step_id", 99, status=1).stderr
    assert "No step 99" in absent_step and "looked for" not in absent_step


def test_no_usable_input_says_what_was_looked_for(job, merge):
    assert "No such file" in merge(status=1).stderr
    job.mkdir()
    result = merge(status=1)
    assert "ASCEND_PROFILER_OUTPUT" in result.stderr and not result.path.exists()


def test_timings_name_each_phase_and_the_serial_share(ranks, merge):
    write_all(ranks)
    result = merge("--timings")
    assert all(word in result.stdout for word in ("discover", "read", "publish", "serial at rank 0"))
    assert result.stderr.count("\n") == 1 and "read 3 of 3 ranks" in result.stderr


def test_a_terminal_gets_a_bar(ranks, job):
    write_all(ranks)
    reader, terminal = pty.openpty()
    subprocess.run([PROGRAM, "-d", job], stderr=terminal, stdout=subprocess.DEVNULL, env=environment(), check=True)
    assert b"\rreading [" + b"#" * 30 + b"] 100%  3/3 ranks" in os.read(reader, 4096)


def test_synth_is_seeded_and_overwrites_nothing(tmp_path):
    first, again, other = (snapshot(synth(tmp_path / name, "--seed", seed)) for name, seed in zip("abc", (4, 4, 5)))
    assert first == again and first != other and first.keys() == other.keys()
    assert "not empty" in run("synth", tmp_path / "a", status=1).stderr
    assert "no rank 99" in run("synth", tmp_path / "d", "--fault", "slow_link:99:2", status=2).stderr


def test_the_schema_page_is_current():
    assert (ROOT / "docs/schema.md").read_text() == run("schema").stdout
