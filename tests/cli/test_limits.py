"""Input at a stated limit is read, and input past it is refused clearly."""

import gzip
import io
import json
import tarfile

import h5py
import pytest

from harness import run


def trace_text(rank=0, world_size=1):
    events = [
        {"ph": "X", "cat": "user_annotation", "name": "ProfilerStep#1", "ts": 1000, "dur": 100, "pid": 1, "tid": 1},
        {"ph": "X", "cat": "cpu_op", "name": "aten::mm", "ts": 1010, "dur": 50, "pid": 1, "tid": 1},
    ]
    return json.dumps({"distributedInfo": {"rank": rank, "world_size": world_size}, "traceEvents": events}).encode()


@pytest.mark.parametrize("folder_count, status", [(128, 0), (129, 1)])
def test_the_folders_of_a_members_path(folder_count, status, job, merge):
    job.mkdir()
    member = tarfile.TarInfo("./" + "d/" * folder_count + "rank0.json")
    member.size = len(trace_text())
    with tarfile.open(job / "deep.tar", "w") as archive:
        archive.addfile(member, io.BytesIO(trace_text()))
    assert ("path of 129 folders is over the limit of 128" in merge(status=status).stderr) == bool(status)


def test_a_size_just_over_its_limit_does_not_look_equal_to_it(job, merge):
    job.mkdir()
    with open(job / "rank0.txt", "wb") as file:
        file.truncate(2**26 + 1)
    done = run("-d", job / "rank0.txt", "-o", job / "out", "--format", "starpu", status=1)
    assert "67108865 bytes is over the limit of 67108864 bytes (64.0 MiB)" in done.stderr


def test_a_compressed_trace_that_would_expand_too_far_is_refused_by_its_rate(job, merge):
    job.mkdir()
    (job / "rank0.json").write_bytes(trace_text(0, 2))
    # Its checksum fails after 64 MiB of its 6 GiB, which a reader that went on to the limit would report instead.
    part = gzip.compress(b" " * 2**24)
    head = gzip.compress(trace_text(1, 2)[:-2])
    (job / "rank1.json.gz").write_bytes(head + part * 3 + part[:-8] + bytes(8) + part * 400)
    result = merge()
    assert "times its own, is over the limit of 4." in result.detail("over_limit")
    assert result.ranks_in("RankStepTime") == [0]


@pytest.mark.parametrize("world_size, row_count", [(1000, 998), (2**21, 1)])
def test_very_many_missing_ranks_share_one_row(world_size, row_count, job, merge):
    job.mkdir()
    for rank in 0, 1:
        (job / f"{rank}.json").write_bytes(trace_text(rank, world_size))
    result = merge(mode=None)
    assert result.column("SELECT count(*) FROM DataIssue WHERE code = 'missing_rank'") == [row_count]
    assert f"No profile for rank(s): [2-{world_size - 1}] ({world_size - 2} ranks)\n" in result.stderr
    assert f"incomplete: {world_size - 2} x missing_rank" in result.stdout
    with h5py.File(result.folder / "cluster_analysis.h5") as arrays:
        assert len(arrays["rank"]) == (2 if row_count == 1 else world_size)
