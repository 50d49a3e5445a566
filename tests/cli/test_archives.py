"""Archives are read in place, and their paths decide nothing."""
import gzip
import io
import random
import subprocess
import tarfile
import zipfile

import pytest

from captures import BANDWIDTH, MATRIX, STEPS, TIME, Capture, write_all
from harness import merge as merge_path

TABLES = (TIME, BANDWIDTH, MATRIX, STEPS, "HostInfo", "CommunicationGroupMapping")


@pytest.fixture
def unpacked(tmp_path):
    return write_all(Capture(tmp_path / "unpacked", rank) for rank in range(3))


def members_of(captures, prefix="job/"):
    return [(prefix + str(path.relative_to(capture.folder.parent)), path.read_bytes())
            for capture in captures for path in sorted(capture.folder.rglob("*")) if path.is_file()]


def pack(path, members):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in members:
                archive.writestr(name, data)
        return path
    with tarfile.open(path, {".gz": "w:gz", ".xz": "w:xz"}.get(path.suffix, "w")) as archive:
        for name, data in members:
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    if path.suffix == ".zst":
        path.write_bytes(subprocess.run(["zstd"], input=path.read_bytes(), capture_output=True, check=True).stdout)
    return path


@pytest.mark.parametrize("ending", [".tar", ".tar.gz", ".tar.xz", ".tar.zst", ".zip"])
def test_one_archive_for_the_job_in_any_order(unpacked, tmp_path, ending):
    members = members_of(unpacked, "jöb/")
    random.Random(1).shuffle(members)
    result = merge_path(pack(tmp_path / f"job{ending}", members), tmp_path / "out", "--strict")
    assert result.dump(*TABLES) == merge_path(tmp_path / "unpacked", tmp_path / "plain").dump(*TABLES)
    assert result.column("SELECT profilePath FROM RankDeviceMap")[0] == f"{tmp_path}/job{ending}/jöb/{unpacked[0].folder.name}"


def test_archives_by_host_by_rank_and_nested(unpacked, job, merge, tmp_path):
    host = pack(tmp_path / "host.tar.gz", members_of(unpacked[:2]))
    pack(job / "hosts.tar", [("a/host.tar.gz", host.read_bytes())])
    pack(job / "rank.zip", [(name.split("/", 2)[2], data) for name, data in members_of(unpacked[2:])])
    assert merge("--strict", processes=2).ranks_in(TIME) == [0, 1, 2]


def test_large_members_go_through_scratch_and_leave_nothing(unpacked, job, merge, tmp_path):
    members = [(name, data + bytes(40 << 20) * name.endswith("analysis.db")) for name, data in members_of(unpacked)]
    pack(job / "job.tar.zst", members)
    (tmp_path / "scratch").mkdir()
    assert merge("--strict", TMPDIR=tmp_path / "scratch").ranks_in(BANDWIDTH) == [0, 1, 2]
    assert not any((tmp_path / "scratch").iterdir())
    assert "set TMPDIR" in merge(TMPDIR=tmp_path / "absent", status=1).stderr


def test_paths_that_climb_or_are_absolute_write_nothing(unpacked, job, merge, tmp_path):
    pack(job / "job.tar", members_of(unpacked[:2], "../escaped/") + members_of(unpacked[2:], f"{tmp_path}/escaped/"))
    assert merge("--strict").ranks_in(TIME) == [0, 1, 2]
    assert not list(tmp_path.rglob("escaped"))


@pytest.mark.parametrize("ending", [".tar", ".tar.gz"])
def test_a_truncated_archive_keeps_what_came_before(unpacked, job, merge, ending):
    noise = random.Random(1).randbytes(400_000)
    members = members_of(unpacked[:2]) + [(members_of(unpacked[2:])[0][0], noise)]
    path = pack(job / f"job{ending}", members)
    path.write_bytes(path.read_bytes()[:-200_000])
    result = merge()
    assert result.ranks_in(TIME) == [0, 1] and (None, "unreadable_file", "archive") in result.issues()


def test_a_wrong_gzip_checksum_is_noticed(unpacked, job, merge):
    pack(job / "good.tar.gz", members_of(unpacked[:2]))
    path = pack(job / "bad.tar.gz", members_of(unpacked[2:]))
    data = bytearray(path.read_bytes())
    data[-6] ^= 1
    path.write_bytes(data)
    result = merge()
    assert result.ranks_in(TIME) == [0, 1] and "corrupt" in result.detail("unreadable_file")


def test_a_damaged_zip_member_costs_itself(unpacked, job, merge):
    path = pack(job / "job.zip", members_of(unpacked))
    entry = zipfile.ZipFile(path).getinfo(members_of(unpacked[1:])[0][0])
    data = bytearray(path.read_bytes())
    data[entry.header_offset + 30 + len(entry.filename) + entry.compress_size - 20] ^= 0x10
    path.write_bytes(data)
    result = merge()
    assert (result.ranks_in(TIME), result.issues()) == ([0, 2], [(1, "unreadable_file", "analysis.db")])


def test_an_archive_that_would_expand_too_far_is_refused_at_its_header(unpacked, job, merge):
    pack(job / "good.tar", members_of(unpacked))
    entry = tarfile.TarInfo("x/ASCEND_PROFILER_OUTPUT/analysis.db")
    entry.size = 2**45
    (job / "bomb.tar.gz").write_bytes(gzip.compress(entry.tobuf(tarfile.GNU_FORMAT) + bytes(10**6)))
    result = merge()
    assert (result.ranks_in(TIME), result.issues()) == ([0, 1, 2], [(None, "over_limit", "archive")])
