"""Text profiles, as profilers write them and as people save them again."""

import json

import pytest

from captures import BANDWIDTH, GROUP, MATRIX, STEP_HEADER, STEPS, TIME, write_all

TEXT_FILES = {
    "cluster_communication.json",
    "cluster_communication_matrix.json",
    "cluster_step_trace_time.csv",
    "communication_group.json",
}


def text_files(result):
    return TEXT_FILES & {path.name for path in result.folder.iterdir()}


def test_text_and_databases_mix(ranks, merge):
    write_all(ranks)
    from_databases = merge()
    for path in ranks[1].output.iterdir():
        path.unlink()
    ranks[1].write_text()
    mixed = merge("--strict")
    assert mixed.dump(TIME, BANDWIDTH, MATRIX) == from_databases.dump(TIME, BANDWIDTH, MATRIX)
    assert mixed.column(f"SELECT computing FROM {STEPS}") == [100.5, 101.5, 102.5]
    assert (text_files(from_databases), text_files(mixed)) == (set(), TEXT_FILES)
    assert text_files(merge("--export_type", "db")) == set()


def test_the_database_is_preferred(ranks, merge):
    write_all(ranks)
    ranks[0].steps[0][1] = 999
    ranks[0].write_text()
    assert merge().column(f"SELECT computing FROM {STEPS}")[0] == 100.5


def test_text_files_from_databases(ranks, merge):
    ranks[0].steps[0][0] = "=1+1"
    write_all(ranks)
    folder = merge("--export_type", "text").folder
    operations = json.loads((folder / "cluster_communication.json").read_text())["(0, 1, 2)"]["step1"]
    total = operations[f"Total Op Info@{GROUP}"]["2"]
    assert total["Communication Time Info"]["Elapse Time(ms)"] == 16
    assert total["Communication Bandwidth Info"]["HCCS"]["Size Distribution"] == {"4.0": [10, 3], "10.0": [1, 1]}
    links = json.loads((folder / "cluster_communication_matrix.json").read_text())["(0, 1, 2)"]["step1"]
    assert links[f"allreduce-total@{GROUP}"]["2-0"]["Bandwidth(GB/s)"] == 12.5
    assert (folder / "cluster_step_trace_time.csv").read_text().splitlines()[1:3] == [
        "'=1+1,rank,0,100.5,20,5,25,30,150,0,20,7,0,0,0",
        "1,rank,1,101.5,20,5,25,30,150,0,20,7,1,0,0",
    ]


def test_per_operation_links_from_pytorch_are_reduced(ranks, merge):
    ranks[0].links = [[f"hcom_allGather__612_{size}_1", GROUP, 0, 1, "HCCS", size, 1, size] for size in (5, 9)]
    ranks[0].write_text()
    assert dict(merge().rows(f"SELECT hccl_op_name, transit_size FROM {MATRIX}")) == {
        "allgather-top1": 9,
        "allgather-middle": 5,
        "allgather-bottom1": 5,
        "allgather-bottom2": 9,
        "allgather-total": 14,
        "Total Op Info": 14,
    }


def resave(capture, name, change):
    path = capture.write_text().output / name
    changed = change(path.read_text())
    path.write_bytes(changed if isinstance(changed, bytes) else changed.encode())


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", ";").replace(".", ","),
        str.upper,
        str.lower,
        lambda text: "\n" + text.replace("\n", "\n\n,,,\n"),
        lambda text: "Step times, by hand; draft\n" + text,
        lambda text: text.replace("\n1,", '\n"1.0", '),
        lambda text: text.replace("\n", ",\n"),
    ],
)
def test_a_resaved_step_csv(ranks, merge, change):
    resave(ranks[0], "step_trace_time.csv", change)
    result = merge("--strict", "--expected-ranks", 1)
    assert result.rows(f"SELECT * FROM {STEPS}") == [
        ("1", "rank", "0", 100.5, 20, 5, 25, 30, 150, 0, 20, 7, 0, 0, 0, *[None] * 3)
    ]


def test_the_oldest_step_csv_has_no_preparing(ranks, merge):
    resave(ranks[0], "step_trace_time.csv", lambda _: STEP_HEADER.removesuffix(",Preparing") + "\n,1,2,3,4,5,6,7,8\n")
    assert merge("--strict", "--expected-ranks", 1).rows(f"SELECT step, free, preparing FROM {STEPS}") == [(None, 5, None)]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text,
        str.upper,
        str.lower,
        lambda text: "\r\n" + json.dumps(json.loads(text), indent="\t").replace("\n", "\r\n\r\n"),
    ],
)
def test_resaved_json(ranks, merge, change):
    resave(ranks[0], "communication.json", change)
    result = merge("--strict", "--expected-ranks", 1)
    assert result.rows(f"SELECT step, elapsed_time FROM {TIME}") == [("step1", 10), ("step1", 4), ("step1", 14)]
    assert result.column(f"SELECT count FROM {BANDWIDTH}") == [5, 1, 5, 10, 1]


@pytest.mark.parametrize(
    "name, change, cause",
    [
        ("communication.json", lambda text: "My run\n" + text, "starts with 'My run'"),
        ("communication.json", lambda text: text.replace(", ", "; "), "malformed"),
        ("step_trace_time.csv", lambda text: text.encode("utf-16"), "UTF-16"),
        ("step_trace_time.csv", lambda text: text.replace(",", "!"), "commas, semicolons or tabs"),
        ("step_trace_time.csv", lambda text: text[:-12], "where the header has 10"),
        ("step_trace_time.csv", lambda text: text.replace("100.5", '"1,005"'), "Computing is '1,005'"),
    ],
)
def test_what_cannot_be_read_is_named(ranks, merge, name, change, cause):
    resave(ranks[0], name, change)
    result = merge("--strict", "--expected-ranks", 1, status=3)
    assert cause in result.stderr and name in result.stderr and result.ranks_in(MATRIX) == [0]
