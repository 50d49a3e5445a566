"""Real mpirun: the result does not depend on who computes it."""

import os
import subprocess

import pytest

from captures import TIME, write_all
from harness import BUILD, MPIRUN, PROGRAM, environment, merge, needs_open_mpi, run, snapshot, synth


@pytest.fixture(scope="module")
def damaged_job(tmp_path_factory):
    job = synth(
        tmp_path_factory.mktemp("job"),
        "--tp",
        2,
        "--pp",
        3,
        "--dp",
        4,
        "--form",
        "both",
        "--microbatches",
        8,
        "--fault",
        "slow_compute:5:1.5",
        "--clock-offset-ms",
        900,
    )
    databases = sorted(job.glob("*/*/analysis.db"))
    os.truncate(databases[3], 50_000)
    databases[9].unlink()
    result = merge(job, tmp_path_factory.mktemp("out"), "--threads", 1, "--export_type", "text", mode=None)
    return job, result


@pytest.mark.parametrize("processes, threads", [(None, 2), (None, 5), (1, 1), (2, 1), (3, 2), (7, 1)])
def test_tables_and_files_are_identical(damaged_job, tmp_path, processes, threads):
    job, alone = damaged_job
    result = merge(job, tmp_path, "--threads", threads, "--export_type", "text", processes=processes, mode=None)
    assert result.dump() == alone.dump()
    assert result.info("provenance.processes") == str(processes or 1)
    text_files = [
        {name: data for name, data in snapshot(folder).items() if name.endswith((".json", ".csv"))}
        for folder in (result.folder, alone.folder)
    ]
    assert len(text_files[0]) == 4 and text_files[0] == text_files[1]
    assert result.stderr.count("Unreadable CommAnalyzerTime") == 1


def test_a_stalled_process_loses_the_end_of_its_share_and_no_row(tmp_path):
    job = synth(
        tmp_path / "job", "--tp", 8, "--pp", 4, "--dp", 4, "--microbatches", 16, "--layers", 8, "--fault", "slow_compute:5:1.5"
    )
    for database in sorted(job.glob("*/*/ascend_pytorch_profiler_*.db"))[::5]:
        database.unlink()
    marks = tmp_path / "marks"
    marks.mkdir()
    # Process 1 reads nothing until process 0 has read 70 ranks of the 128, which is more than its share.
    result = merge(
        job,
        tmp_path / "two",
        "--threads",
        1,
        "--totals-only",
        processes=2,
        mode=None,
        READ_MARKS=marks,
        HEAD_START=70,
        LD_PRELOAD=BUILD / "libhold_back_reads.so",
    )
    assert len(list(marks.glob("*.0"))) >= 70 and len(list(marks.iterdir())) == 128
    assert result.dump() == merge(job, tmp_path / "one", "--totals-only", mode=None).dump()


def test_more_processes_than_profiles(ranks, merge):
    write_all(ranks)
    assert merge(processes=5, mode=None).dump() == merge(mode=None).dump()


def test_rows_are_stored_as_pages_by_rank(ranks, merge):
    write_all(ranks)
    assert merge(processes=2).rows(f"SELECT DISTINCT rowid >> 32, rank_id FROM {TIME}") == [(0, 0), (1, 1), (2, 2)]


def test_each_status_passes_through_mpirun_with_one_message(ranks, job, merge):
    job.mkdir()
    assert merge(processes=3, status=1).stderr.count("no usable profile") == 1
    assert merge(processes=3, status=2, mode="nonsense").stderr.count("no mode 'nonsense'") == 1
    assert run("merge", "--nonsense", processes=3, status=2).stderr.count("--help") == 1
    write_all(ranks[:2])
    assert merge("--strict", processes=3, status=3).ranks_in(TIME) == [0, 1]


@needs_open_mpi
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_threads_follow_the_mask_and_idle_cores_are_mentioned(ranks, job, tmp_path):
    write_all(ranks)
    cpus = len(os.sched_getaffinity(0))

    def launch(*options):
        done = subprocess.run(
            [*MPIRUN, *options, PROGRAM, "-d", job, "-o", tmp_path],
            capture_output=True,
            text=True,
            env=environment(uses_mpi=True),
            check=True,
        )
        return done.stdout, done.stderr.count("idle")

    assert launch("-np", "1", "--bind-to", "hwthread")[1] == 1
    assert f"x {cpus} threads" in launch("-np", "1", "--bind-to", "none")[0]
    shared, mentions = launch("-np", "2", "--bind-to", "none")
    assert f"x {cpus // 2} thread" in shared and mentions == 0
