"""What is said of MPI programs, against twins and sums made by hand."""

import json
import random

import pytest

import harness
from harness import run
from mpi_jobs import simulate_mpi, stencil
from test_budget import text_of
from traces import findings


def slow(*ranks):
    return lambda rank, step: 10_000 if rank in ranks else 5000


def shares(result):
    return dict(result.rows("SELECT kind, cost_us / (SELECT avg(step_us) FROM v_step) FROM Finding"))


@pytest.mark.parametrize("heavy", [(2,), (1, 2), (0, 1, 3)])
def test_imbalance_costs_what_a_balanced_twin_saves(job, merge, heavy):
    time_us = simulate_mpi(job, 4, stencil(slow(*heavy), sends=6))
    balanced_us = simulate_mpi(None, 4, stencil(lambda rank, step: 5000 + 1250 * len(heavy), sends=6))
    result = merge(mode=None)
    assert result.column("SELECT count(*) FROM v_step") == [30]
    assert findings(result) == {("slow_compute", heavy)}
    assert result.column("SELECT cost_us FROM Finding") == [pytest.approx((time_us - balanced_us) / 30, rel=0.02)]
    assert "If it is the same, and the hardware slower, it costs 5.0" in text_of(result)
    assert shares(merge("--no-inferred-steps", mode=None)) == pytest.approx(shares(result), abs=0.001)


@pytest.mark.parametrize("processes, threads", [(1, 1), (1, 2), (3, 1)])
def test_a_large_group_is_priced_as_its_twin(job, merge, processes, threads):
    """Its meetings go through deputies, and its ranks are shared among threads."""
    size = 260

    def program(work_us):
        def run_steps(rank):
            for _ in range(12):
                rank.compute(work_us(rank.rank))
                yield from rank.collective()
        return run_steps

    saved_us = simulate_mpi(job, size, program(lambda rank: 9000 if rank == 200 else 5000))
    saved_us -= simulate_mpi(None, size, program(lambda rank: 5000 + 4000 / size))
    result = merge("--threads", threads, mode=None, processes=processes)
    assert findings(result) == {("slow_compute", (200,))}
    assert result.column("SELECT cost_us FROM Finding") == [pytest.approx(saved_us / 12, rel=0.01)]


@pytest.mark.parametrize("is_held_up", [False, True])
def test_transfers_that_are_held_up_are_not_blamed_on_latency(job, merge, is_held_up):
    """Either way 20 calls take 4 ms: all 200 us, or 10 us and two of them 1,910."""
    def program(rank):
        for _ in range(20):
            rank.compute(5000)
            for call in range(20):
                rank.compute(5)
                yield from rank.collective(transfer_us=(10 if call % 10 else 1910) if is_held_up else 200)

    simulate_mpi(job, 2, program)
    result = merge("--step-call", "MPI_Allreduce:20", mode=None)
    advice = dict(result.rows("SELECT cause, advice FROM Bottleneck"))
    assert ("small_messages" in advice, "Overlap" in advice["exposed_communication"]) == (not is_held_up, not is_held_up)
    assert ("held up: 95 % of their time" in text_of(result)) == is_held_up


@pytest.mark.parametrize("distraction", ["slow set-up", "uneven overlap"])
def test_only_the_steps_own_transfers_count_as_held_up(job, merge, distraction):
    def program(rank):
        for call in range(8 if distraction == "slow set-up" else 0):
            yield from rank.collective("MPI_Barrier", transfer_us=100_000 if call % 2 else 10)
        for step in range(20):
            rank.start("MPI_Irecv", 1 - rank.rank)
            rank.start("MPI_Isend", 1 - rank.rank)
            rank.compute(10_000 if distraction == "uneven overlap" and step % 2 else 1000)
            yield from rank.wait_all()
            yield from rank.collective(transfer_us=1000)

    simulate_mpi(job, 2, program)
    [advice] = merge("--step-call", "MPI_Allreduce", mode=None).column(
        "SELECT advice FROM Bottleneck WHERE cause = 'exposed_communication'")
    assert advice.startswith("Overlap")


def test_extra_work_in_one_part_of_the_step(job, merge):
    def program(extra_us):
        def run_steps(rank):
            for _ in range(20):
                rank.compute(4000)
                yield from rank.exchange()
                rank.compute(1000 + extra_us[rank.rank])
                yield from rank.collective()
        return run_steps

    saved_us = simulate_mpi(job, 2, program([4000, 0])) - simulate_mpi(None, 2, program([2000, 2000]))
    assert merge(mode=None).column("SELECT cost_us FROM Finding") == [pytest.approx(saved_us / 20, rel=0.02)]


def test_larger_messages_tell_more_work_from_a_slow_node(job, merge):
    simulate_mpi(job, 4, stencil(slow(1), size=lambda rank: 1300 if rank == 1 else 800))
    result = merge(mode=None)
    assert findings(result) == {("workload_imbalance", (1,))} and "% larger messages" in text_of(result)


def test_a_load_that_moves(job, merge):
    time_us = simulate_mpi(job, 2, stencil(lambda rank, step: 2000 + 200 * (step if rank else 29 - step)))
    balanced_us = simulate_mpi(None, 2, stencil(lambda rank, step: 4900))
    result = merge(mode=None)
    assert findings(result) == {("workload_imbalance", ())}
    assert result.column("SELECT cost_us FROM Finding") == [pytest.approx((time_us - balanced_us) / 30, rel=0.02)]
    [(balance, lost_us)] = result.rows("SELECT load_balance, imbalance_us FROM v_phase WHERE name = 'phase_1'")
    assert (balance, lost_us) == pytest.approx((4900 / 6400, time_us - balanced_us), rel=0.02)


def test_a_pause_gets_no_cause_that_the_trace_does_not_show(job, merge):
    simulate_mpi(job, 4, stencil(lambda rank, step: 45_000 if (rank, step) == (3, 11) else 5000))
    result = merge(mode=None)
    assert result.rows("SELECT rank_id, step, time_us FROM FindingStep") == [(3, 11, pytest.approx(40_000, abs=5))]
    assert "outside MPI" in text_of(result) and "output" not in result.column("SELECT evidence || advice FROM Finding")[0]
    assert shares(merge("--no-inferred-steps", mode=None)) == pytest.approx(shares(result), abs=0.001)


def test_a_longer_capture_is_no_slower_rank(job, merge):
    def unlike_calls(rank):
        for name in "Allreduce", "Gather", "Alltoall", "Allgather", "Reduce":
            rank.compute(20_000)
            yield from rank.collective(f"MPI_{name}")

    def begin_earlier(rank):
        if rank.rank == 1:
            rank.rows.append(["P2P", "MPI_Isend", -64_000, -63_999, (1, 1, 0, 1, 8, None)])
        for row in rank.rows:
            row[2:4] = row[2] + 70_000, row[3] + 70_000

    simulate_mpi(job, 2, unlike_calls, is_whole=False, change=begin_earlier)
    result = merge(mode=None)
    assert findings(result) == set() and result.column("SELECT round(step_us / 1000) FROM v_step") == [100]
    assert "a step" not in text_of(result)


def test_roles_are_no_pipeline(job, merge):
    def program(rank):
        for _ in range(20):
            if rank.rank == 0:
                rank.start("MPI_Isend", 1)
                rank.compute(8000)
                yield from rank.wait_all()
                yield from rank.block("MPI_Recv", 1)
            else:
                yield from rank.block("MPI_Recv", 0)
                rank.compute(2000)
                yield from rank.block("MPI_Send", 0)

    simulate_mpi(job, 2, program)
    result = merge(mode=None)
    assert result.rows("SELECT * FROM RankRole") == [(0, 0), (1, 1)] and " pipeline" not in text_of(result)
    assert "Role 1, rank 1, computes 25 % of its time and waits 75 %, mostly for role 0" in text_of(result)
    assert result.rows("SELECT kind, cost_us FROM Finding") == [("workload_imbalance", pytest.approx(3000, rel=0.06))]


def test_a_master_may_idle(job, merge):
    def program(rank):
        for _ in range(20):
            for name in "MPI_Send", "MPI_Recv":
                for worker in range(1, 5) if rank.rank == 0 else ():
                    yield from rank.block(name, worker)
            if rank.rank > 0:
                yield from rank.block("MPI_Recv", 0)
                rank.compute(5000)
                yield from rank.block("MPI_Send", 0)

    simulate_mpi(job, 5, program)
    result = merge(mode=None)
    assert result.column("SELECT role FROM RankRole ORDER BY rank_id") == [0, 1, 1, 1, 1] and findings(result) == set()


@pytest.mark.parametrize("passes_work_on", [True, False])
def test_a_pipeline_passes_work_on(job, merge, passes_work_on):
    def program(rank):
        for _ in range(20):
            if rank.rank > 0:
                yield from rank.block("MPI_Recv", rank.rank - 1)
            rank.compute(5000 * passes_work_on)
            if rank.rank < 3:
                yield from rank.block("MPI_Send", rank.rank + 1)
            rank.compute(5000 * (not passes_work_on))

    simulate_mpi(job, 4, program)
    stages = merge(mode=None).column("SELECT stage FROM RankStage ORDER BY rank_id")
    assert stages == ([0, 1, 2, 3] if passes_work_on else [0] * 4)


def test_a_loop_that_polls_and_sleeps_is_waiting(job, merge):
    def program(rank):
        for _ in range(20):
            rank.compute(10_000 if rank.rank else 5000)
            rank.start("MPI_Irecv", 1 - rank.rank)
            yield from rank.block("MPI_Send", 1 - rank.rank)
            yield from rank.poll(sleep_us=200)

    simulate_mpi(job, 2, program)
    result = merge(mode=None)
    assert findings(result) == {("slow_compute", (1,))}
    assert result.rows("SELECT rank_id, call, waited_us / 20 FROM WaitState ORDER BY 3 DESC")[0] == (
        0, "MPI_Test", pytest.approx(5000, rel=0.06))


def test_an_exchange_waits_for_its_receiver_too(job, merge):
    def program(rank):
        for step in range(20):
            rank.compute(slow(2)(rank.rank, step))
            yield from rank.shift()
            yield from rank.collective()

    simulate_mpi(job, 4, program)
    result = merge(mode=None)
    assert findings(result) == {("slow_compute", (2,))} and result.rows("SELECT * FROM Bottleneck") == []
    waits = "SELECT rank_id, kind, waited_us / 20 FROM WaitState WHERE call = 'MPI_Sendrecv' AND waited_us > 1000"
    assert result.rows(waits) == [
        (1, "late_receiver", pytest.approx(5000, rel=0.01)), (3, "late_sender", pytest.approx(5000, rel=0.01))]


def test_files_are_a_cause_of_their_own(job, merge):
    def program(rank):
        for _ in range(20):
            rank.compute(5000)
            rank.other("MPI_File_write_at", 3000 * (rank.rank == 0))
            yield from rank.collective()

    simulate_mpi(job, 3, program)
    result = merge(mode=None)
    assert result.rows("SELECT cause, location, round(cost_us) FROM Bottleneck") == [("mpi_io", "MPI_File_write_at", 3000)]
    assert findings(result) == set() and "Rank 0 waits 3.00 ms a step for files" in text_of(result)


def test_the_table_of_calls(job, merge, tmp_path):
    def program(rank):
        for _ in range(10):
            rank.compute(8000 if rank.rank else 5000)
            start = rank.now
            yield from rank.exchange()
            rank.row("NVTX", "halo", start)

    simulate_mpi(job, 2, program)
    result = merge(mode=None)
    calls = {row[0]: row[1:] for row in result.rows("SELECT * FROM v_call")}
    assert calls["MPI_Isend"] == ("halo", 2, 40, 32_000, 0, 20, 20, 20, 0)
    assert calls["MPI_Waitall"] == ("halo", 2, 20, None, pytest.approx(15_000, rel=0.01), 100, pytest.approx(15_100, abs=20),
                                    pytest.approx(30_100, abs=20), 0)
    assert calls["MPI_Init"][2] == 2 and "MPI_Waitall 20 - 15.0 ms 100 us 15.1 ms 30.1 ms halo" in text_of(result)
    assert json.loads(run("summary", result.path, "--json").stdout)["calls"][0]["call"] == "MPI_Waitall"
    run("export", result.path, "--format", "openmetrics", "-o", tmp_path / "metrics")
    gauges = dict(line.rsplit(" ", 1) for line in (tmp_path / "metrics").read_text().splitlines() if line[0] != "#")
    assert float(gauges["rankfold_load_balance_ratio"]) == pytest.approx(6.5 / 8, abs=0.01)
    assert float(gauges['rankfold_wait_state_seconds{kind="late_sender"}']) == pytest.approx(0.0015, rel=0.01)
    run("export", result.path, "--format", "csv", "-o", tmp_path / "csv")
    assert "late_sender,MPI_Waitall,1," in (tmp_path / "csv/wait_state.csv").read_text()


def test_any_number_of_processes(job, merge):
    draw = random.Random(1)
    simulate_mpi(job, 12, stencil(lambda rank, step: draw.uniform(4000, 6000) + 3000 * (rank == 7)))
    assert merge(mode=None, processes=3).dump() == merge(mode=None).dump()


@harness.needs_samples
@pytest.mark.parametrize(
    "name, kind, ranks, share",
    [
        ("lammps-uneven", "slow_compute", (0,), 1 - 1 / 1.36),
        ("gromacs-slab", "slow_compute", (0,), 0.30),
        ("gromacs-pme-rank", "workload_imbalance", (0,), 0.437),
        ("lammps-moving", "workload_imbalance", (), None),
        ("hypre-cg-uneven", "slow_compute", (0,), None),
        *((name, None, None, None) for name in ("lammps-melt-1", "lammps-melt-2", "lammps-melt-noise", "hypre-cg",
                                                "gromacs-water")),
    ],
)
@harness.needs_otf2
def test_real_applications(tmp_path, name, kind, ranks, share):
    result = harness.merge(harness.SAMPLES / f"apps/{name}.tar.xz", tmp_path, mode=None)
    assert findings(result) == ({(kind, ranks)} if kind else set())
    assert share is None or shares(result)[kind] == pytest.approx(share, rel=0.2)
    assert result.info("unmatched_operations") == "0" and "pipeline" not in text_of(result)


@harness.needs_samples
@harness.needs_otf2
def test_the_longest_calls_of_a_real_application(tmp_path):
    result = harness.merge(harness.SAMPLES / "apps/espresso-busy.tar.xz", tmp_path, mode=None)
    assert result.rows("SELECT call, round(mean_us / 1e6, 1) FROM v_call ORDER BY 2 DESC LIMIT 2") == [
        ("MPI_Alltoall", 6.7), ("MPI_Allreduce", 1.9)]
    assert "the longest are in MPI_Alltoall" in text_of(result) and "bucket" not in text_of(result)
    # Other programs held its cores.
    assert "Transfers are held up" in text_of(result) and "Overlap" not in text_of(result)
    # otf2-print shows 1,768 calls with 36,288 bytes for each of the two members.
    assert result.rows("SELECT size_bytes, calls FROM CollectiveBandwidth WHERE kind = 'all_to_all' ORDER BY 2 DESC LIMIT 1") == [
        (2 * 36_288, pytest.approx(1768, rel=0.02))]
