"""StarPU, VTune, ITAC and rocprofiler-compute."""

import pytest

import harness
from harness import SAMPLES, needs_samples

OTHER = SAMPLES / "other"
WORKERS = "SELECT rank_id, worker, busy_us, wait_us, overhead_us, total_us FROM WorkerTime"
STEP = "SELECT rank_id, compute_us, communication_us, idle_us FROM v_rank_step"


def write(job, name, text):
    job.mkdir(exist_ok=True)
    (job / name).write_text(text)


def test_starpu_old_and_new(job, merge):
    write(
        job,
        "run2_0.log",
        "starting\nWorker statistics:\n*****\nCPU 0   \n\t4 task(s)\n"
        "\ttotal: 10.50 ms executing: 8.25 ms sleeping: 2 ms overhead 0.25 ms\n",
    )
    split = (
        "total 20.00 ms = executing: {} ms + callback: 1 ms + waiting: 2 ms + "
        "sleeping: 3 ms + scheduling: 0.5 ms + overhead {} ms"
    )
    write(
        job,
        "run2_1.log",
        "#---\nWorker stats:\n"
        + "".join(
            f"{name}\n\t7 task(s)\n\ttime split: {split.format(busy, 13.5 - busy)}\n\tall time: executing: 99 ms\n"
            for name, busy in (("CUDA 0.0 (A100)", 12), ("CPU 0", 10))
        )
        + f"\nGlobal time split: {split.format(99, 0)}\n#---\n",
    )
    result = merge()
    assert result.rows(WORKERS) == [
        (0, "CPU 0", 8250, 2000, 250, 10500),
        (1, "CUDA 0.0 (A100)", 12000, 5000, 3000, 20000),
        (1, "CPU 0", 10000, 5000, 5000, 20000),
    ]
    # Rank 0 ends 9.5 ms before rank 1, and waits.
    assert result.rows(STEP) == [(0, 8250, 9500, 2250), (1, 11000, 0, 9000)]


@pytest.mark.parametrize("delimiter", ",;\t:|")
def test_vtune(job, merge, delimiter):
    rows = [
        [
            "Thread",
            "CPU Time",
            "CPU Time:Effective Time",
            "CPU Time:Spin Time",
            "CPU Time:Spin Time:MPI Busy Wait Time",
            "CPU Time:Overhead Time",
            "Wait Time",
            "TID",
        ],
        ["a.out (TID: 5)", "8", "5", "2", "1.5", "1", "2", "5"],
        ["[OpenMP worker] (TID: 6)", "4", "4", "", "", "", "", "6"],
    ]
    write(job, "threads.txt", "war:Column filter is ON.\n" + "\n".join(map(delimiter.join, rows)))
    result = merge()
    assert result.rows(WORKERS) == [(0, "a.out (TID: 5)", 5e6, 2e6, 3e6, 10e6), (0, "[OpenMP worker] (TID: 6)", 4e6, 0, 0, 4e6)]
    assert result.rows(STEP) == [(0, 4.5e6, 0.75e6, 1.75e6)]


def test_vtune_after_a_spreadsheet(job, merge):
    write(job, "threads.csv", "CPU Time,Thread\n3,a (TID: 5)\n1,b (TID: 6)\n4,Total\n")
    assert merge().rows("SELECT worker, busy_us FROM WorkerTime") == [("a (TID: 5)", 3e6), ("b (TID: 6)", 1e6)]


def test_a_raw_vtune_result_is_not_walked(job, merge):
    write(job, "r000hs.vtune", "<root/>")
    write(job / "data.0", "threads.csv", "Thread,CPU Time\na,1\n")
    assert "vtune -report hotspots -group-by thread" in merge(status=1).stderr


def test_itac(job, merge):
    write(
        job,
        "profile",
        '"All_Processes";"MPI";9;9;9;9\n"Process 0";"MPI";7;2000;8;9\n'
        '"Process 0";"Application";7;5000;8;9\n"Process 1";"a;b";7;1000;8;9\n',
    )
    result = merge()
    assert result.rows("SELECT * FROM FunctionTime") == [(0, "Application", None, 5), (0, "MPI", None, 2), (1, "a;b", None, 1)]
    assert result.rows(STEP) == [(0, 5, 2, 0), (1, 1, None, 0)]


def test_omniperf_averages_passes(job, merge):
    write(job, "sysinfo.csv", 'command,hostname\n"a, b",mi300\n')
    write(
        job,
        "pmc_perf.csv",
        "GPU_ID,Dispatch_ID,Kernel_Name,Start_Timestamp,End_Timestamp\n"
        + "".join(
            f'2,{dispatch},"f(a, b)",{start},{start + duration}\n'
            for dispatch, start, duration in ((1, 2**54 + 1, 1001), (1, 2**54 + 1, 1001), (1, 9, 3001), (2, 5, 500))
        ),
    )
    result = merge()
    assert result.rows("SELECT * FROM FunctionTime") == [(0, "f(a, b)", 2, pytest.approx(2.501))]
    assert result.rows("SELECT host, device_id FROM v_rank") == [("mi300", 2)] and result.rows(STEP) == [
        (0, pytest.approx(2.501), None, None)
    ]


def test_omniperf_with_a_row_of_totals(job, merge):
    write(job, "sysinfo.csv", "hostname\nmi300\n")
    header = "Dispatch_ID,GPU_ID,Kernel_Name,Start_Timestamp,End_Timestamp\n"
    write(job, "pmc_perf.csv", header + "0,2,f,1000,3000\n1,2,f,4000,5000\nTotal,4,,5000,8000\n")
    result = merge()
    assert result.rows("SELECT * FROM FunctionTime") == [(0, "f", 2, 3)] and "Total" in result.detail("bad_value")


@needs_samples
@pytest.mark.parametrize(
    "path, columns, sums",
    [
        (
            "starpu/4rank-8worker",
            "tasks * 1e6, total_us, busy_us, wait_us, overhead_us",
            (89440, 5348.20722, 5082.88057, 197.20971, 68.11697),
        ),
        (
            "starpu/4rank-1worker",
            "tasks * 1e6, total_us, busy_us, wait_us, overhead_us",
            (204, 12.96729, 9.72556, 2.63009, 0.61163),
        ),
        (
            "vtune/threads/vtune_thread_data.csv",
            "1e6, busy_us, spin_us, wait_us, total_us",
            (16, 2929.937098, 84.049915, 0.483826, 3014.470839),
        ),
        (
            "vtune/threads/slate-two-proc-p1.csv",
            "1e6, busy_us, mpi_wait_us, wait_us, total_us",
            (269, 1638.909952, 93.001363, 308.129317, 2066.898908),
        ),
        (
            "vtune/threads/vtune-1p-1t.csv",
            "1e6, busy_us, spin_us, wait_us, total_us",
            (2, 2339.837912, 0.03, 2345.488565, 4685.356478),
        ),
    ],
)
def test_real_workers(path, columns, sums, tmp_path):
    totals = ", ".join(f"sum({column}) / 1e6" for column in columns.split(", "))
    assert harness.merge(OTHER / path, tmp_path, mode=None).rows(f"SELECT {totals} FROM WorkerTime") == [pytest.approx(sums)]


@needs_samples
@pytest.mark.parametrize(
    "name, time_ns", [("MI200", 20480 + 16320 + 15520), ("MI350", 21762 + 16919.75 + 16864), ("MI300X_A1", None)]
)
def test_real_workloads(name, time_ns, tmp_path):
    result = harness.merge(OTHER / f"rocprof-compute/vcopy-{name}", tmp_path, mode=None)
    assert result.rows("SELECT substr(function, 1, 7), calls, time_us * 1000 FROM FunctionTime") == [
        pytest.approx(("vecCopy", 3, time_ns))
    ]


def test_an_empty_vtune_cell_is_zero_only_where_its_row_shows_that(job, merge):
    header = "Thread,CPU Time,CPU Time:Effective Time,CPU Time:Spin Time,Wait Time\n"
    write(job, "threads.csv", header + "lost,8,,2,1\nno spin,4,4,,\nonly waits,,,,3\n")
    result = merge()
    assert result.rows("SELECT busy_us, spin_us, total_us FROM WorkerTime") == [(None, 2e6, 9e6), (4e6, 0, 4e6), (0, 0, 3e6)]
    assert "1 bad value: CPU Time:Effective Time is ''" in result.detail("bad_value")


def test_starpu_with_colour_codes(job, merge):
    lines = ["Worker stats:", "CPU 0", "\t3 task(s)", "\ttotal: 10.00 ms executing: 7.00 ms sleeping: 2.00 ms overhead 1.00 ms"]
    write(job, "log", "".join(f"\x1b[1;32m{line}\x1b[0m\n" for line in lines).replace("7.00", "\x1b[31m7.00"))
    assert merge().rows(WORKERS) == [(0, "CPU 0", 7000, 2000, 1000, 10000)]
