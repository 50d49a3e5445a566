"""Telling a launch from variables that a shell or a CI runner has only handed on."""

import os
import pty
import subprocess

import pytest

from captures import write_all
from harness import PROGRAM, Result, environment, run

IN_A_JOB_STEP = {"SLURM_STEP_NUM_TASKS": 4, "SLURM_PROCID": 2, "SLURM_STEP_ID": 0, "SLURM_TASK_PID": 1}


def test_without_a_launcher_mpi_is_not_started(ranks, merge):
    write_all(ranks)
    # MPI_Init would fail on this component; a batch script's variables do not make a launcher.
    assert merge(OMPI_MCA_pml="nonsense", SLURM_PROCID=0, SLURM_NTASKS=8).info("provenance.processes") == "1"


def test_within_a_job_step_every_command_works(ranks, merge):
    write_all(ranks)
    result = merge(OMPI_MCA_pml="nonsense", **IN_A_JOB_STEP)
    assert result.info("provenance.processes") == "1"
    assert "3 of 3 ranks" in run("summary", result.path, **IN_A_JOB_STEP).stdout


@pytest.mark.parametrize(
    "inherited",
    [IN_A_JOB_STEP, {"PMI_RANK": 1, "PMI_SIZE": 2}, {"PMIX_RANK": 3}, {"OMPI_COMM_WORLD_RANK": 1, "OMPI_COMM_WORLD_SIZE": 2}],
)
def test_a_gate_never_passes_without_judging(inherited, timed_run):
    base, new = timed_run([80], 100), timed_run([180], 200)
    assert "/nonexistent" in run("compare", "--base", base, "--new", "/nonexistent", status=1, **inherited).stderr
    run("compare", "--nonsense", status=2, **inherited)
    assert "regression" in run("compare", "--base", base, "--new", new, status=4, **inherited).stdout


def test_a_script_with_a_launchers_name_in_its_own_is_no_launcher(tmp_path):
    script = tmp_path / "mpirun_gate.sh"
    script.write_text('#!/bin/sh\n"$@"\nexit $?\n')
    script.chmod(0o755)
    run("compare", "--base", "/nonexistent", "--new", "/nonexistent", prefix=[script], status=1, **IN_A_JOB_STEP)


def test_under_a_real_launcher_one_process_speaks_for_all(timed_run):
    base, new = timed_run([80], 100), timed_run([180], 200)
    assert run("compare", "--base", base, "--new", new, processes=3, status=4).stdout.count("regression") == 1


def test_a_script_between_the_launcher_and_the_merge(ranks, merge):
    write_all(ranks)
    assert merge(processes=2, prefix=["sh", "-c", '"$@"; true', "sh"]).info("provenance.processes") == "2"


def test_a_merge_typed_in_an_srun_shell_does_not_wait_for_the_other_shells(ranks, job, tmp_path):
    write_all(ranks)
    variables = environment(**IN_A_JOB_STEP, PMIX_RANK=0, SLURM_PTY_PORT=1, OMPI_MCA_pml="nonsense")
    terminal, other_end = pty.openpty()
    subprocess.run(["setsid", "--ctty", PROGRAM, "-d", job, "-o", tmp_path], stdin=other_end, env=variables, check=True)
    os.close(terminal)
    os.close(other_end)
    assert Result(tmp_path).info("provenance.processes") == "1"


def test_the_wrong_launcher_is_named(ranks, job, tmp_path):
    write_all(ranks)
    as_srun_would = ["sh", "-c", 'SLURM_TASK_PID=$$ SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0 exec "$@"', "sh"]
    done = run("-d", job, "-o", tmp_path, prefix=as_srun_would, status=1, ASAN_OPTIONS="detect_leaks=0:verify_asan_link_order=0")
    assert "the launcher started 4 processes, but MPI sees one" in done.stderr
