"""Node-local input and parallel writing, on one host and on four."""

import re
import shutil
import subprocess

import pytest

import harness
from harness import IS_OPEN_MPI, PROGRAM, ROOT, Result, environment, snapshot, synth


def allows_namespaces():
    return (
        shutil.which("ip")
        and subprocess.run(
            ["unshare", "--net", "--mount", "ip", "link", "add", "trial", "type", "veth"], capture_output=True
        ).returncode
        == 0
    )


@pytest.fixture
def on_four_hosts(tmp_path, request):
    if not IS_OPEN_MPI:
        pytest.skip("the hosts are set up for Open MPI")
    if not allows_namespaces():
        pytest.skip("network and mount namespaces are not allowed here")
    options = getattr(request, "param", ("--fault", "slow_compute:5:1.5"))
    for number, folder in enumerate(sorted(synth(tmp_path / "input", *options).iterdir())):
        shutil.copytree(folder, tmp_path / f"disk{1 + number % 4}" / folder.name)
    (tmp_path / "output").mkdir()

    def launch(*options, prefix=(), **variables):
        command = [
            "unshare",
            "--net",
            "--mount",
            ROOT / "tests/cli/four_hosts.sh",
            tmp_path,
            *prefix,
            PROGRAM,
            "merge",
            "--node-local",
            "-d",
            tmp_path / "input",
            "-o",
            tmp_path / "output",
            *options,
        ]
        return subprocess.run(
            list(map(str, command)), capture_output=True, text=True, timeout=120, env=environment(True, **variables)
        )

    return launch


def test_four_hosts_give_the_result_of_one_process(on_four_hosts, tmp_path):
    expected = harness.merge(tmp_path / "input", tmp_path / "alone", mode=None).dump()
    for options, variables in ((), {}), (("--parallel-write",), {"SHARES_OUTPUT": 1}):
        done = on_four_hosts(*options, **variables)
        assert done.returncode == 0 and "5 processes" in done.stdout, done.stderr
        assert Result(tmp_path / "output").dump() == expected


def test_a_killed_host_leaves_the_earlier_result(on_four_hosts, tmp_path):
    before = snapshot(harness.merge(tmp_path / "disk1", tmp_path / "output").folder)
    dies = 'if [ "$(hostname)" = host3 ]; then export LD_PRELOAD=$0; fi; exec "$@"'
    done = on_four_hosts(prefix=("sh", "-c", dies, harness.BUILD / "libkill_on_read.so"))
    assert done.returncode != 0 and "signal 9" in done.stderr + done.stdout
    after = snapshot(tmp_path / "output/cluster_analysis_output")
    assert {name: content for name, content in after.items() if "lease" not in name} == before
    done = on_four_hosts("--parallel-write")
    assert done.returncode == 1 and "every process must see the output" in done.stderr


def test_a_dropped_link_ends_the_job_and_leaves_the_earlier_result(on_four_hosts, tmp_path):
    before = snapshot(harness.merge(tmp_path / "disk1", tmp_path / "output").folder)
    drops = 'if [ "$(hostname)" = host3 ]; then export LD_PRELOAD=$0 ON_READ="ip link set eth0 down"; fi; exec "$@"'
    patience = {f"OMPI_MCA_oob_tcp_keepalive_{name}": 1 for name in ("time", "intvl", "probes")}
    done = on_four_hosts(prefix=("sh", "-c", drops, harness.BUILD / "libkill_on_read.so"), **patience)
    assert done.returncode != 0 and "10.77.0.3" in done.stderr + done.stdout
    after = snapshot(tmp_path / "output/cluster_analysis_output")
    assert {name: content for name, content in after.items() if "lease" not in name} == before


@pytest.mark.parametrize("on_four_hosts", [("--tp", 4, "--pp", 2, "--dp", 4, "--microbatches", 8, "--layers", 8)], indirect=True)
def test_a_slow_link_to_the_first_host_changes_no_row(on_four_hosts, tmp_path):
    done = on_four_hosts("--timings", FIRST_HOST_RATE="100mbit")
    assert done.returncode == 0, done.stderr
    assert int(re.findall(r"received (\d+) bytes", done.stdout)[0]) > 8e6
    assert Result(tmp_path / "output").dump() == harness.merge(tmp_path / "input", tmp_path / "alone", mode=None).dump()


def test_parallel_writing_takes_a_colon_in_the_path(job, tmp_path):
    synth(job)
    written = harness.merge(job, tmp_path / "run:7", "--parallel-write", processes=2)
    assert written.dump() == harness.merge(job, tmp_path / "alone").dump()


def test_parallel_writing_gives_the_same_tables(job, merge):
    synth(job, "--microbatches", 16, "--layers", 8, "--timeline")
    harness.execute(
        next(sorted(job.iterdir())[9].glob("*/analysis.db")),
        "UPDATE CommAnalyzerTime SET hccl_op_name = hex(zeroblob(9000)) WHERE rowid = 5",
    )
    expected = merge(mode="all,slow_link").dump()
    for processes in None, 3:
        assert merge("--parallel-write", "--node-local", mode="all,slow_link", processes=processes).dump() == expected
