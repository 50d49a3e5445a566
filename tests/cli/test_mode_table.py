"""The table in docs/modes.md of what each mode gives for each format."""

import itertools
import re

import pytest

import harness
from every_format import CAPTURES, sample, seed, simulated
from harness import ROOT, execute, needs_otf2, needs_samples, needs_xplane, run
from test_trace_modes import model, on_device

pytestmark = needs_samples


def marked(kind):
    return lambda folder: harness.with_marks(kind, folder)


def gpu_model(folder):
    trace = model()
    trace.add("user_annotation", "Forward 0", 5, 400)
    folder.mkdir()
    (folder / "rank0.json").write_text(on_device(trace))
    return folder


def altered(write, pattern, sql):
    def write_altered(folder):
        source = write(folder)
        if source != folder:
            harness.writable_copy(source, folder)
        for path in folder.rglob(pattern):
            execute(path, sql)
        return folder

    return write_altered


def with_experts(write):
    sql = "UPDATE STRING_IDS SET value = 'GroupedMatmul' WHERE id IN (SELECT min(opType) FROM COMPUTE_TASK_INFO)"
    return altered(write, "*[0-9].db", sql)


# For each column, captures that together record all that its formats can.
COLUMNS = {
    "Ascend": [*map(marked, ("marks", "commmarks", "p2p")), with_experts(simulated("--timeline"))],
    "Kineto": [gpu_model, sample("planted/gloo-pp.tar.xz"), simulated("--profiler", "kineto")],
    "Nsight": [
        altered(CAPTURES["nsys"], "*.sqlite", "UPDATE NVTX_EVENTS SET text = 'Forward 0' WHERE text LIKE 'FSDP::%'"),
        sample("planted/halo-nsys-slow-2.tar.xz"),
    ],
    "rocpd": [
        altered(CAPTURES["rocpd"], "*.db", "UPDATE rocpd_event_0a1b SET extdata = replace(extdata, 'step 4', 'Forward 0')")
    ],
    "rocprofv3 JSON": [CAPTURES["rocprof-json"]],
    "XPlane": [CAPTURES["xplane"], sample("other/xplane/mi300"), seed("xplane")],
    "OTF2": [CAPTURES["otf2"]],
    "Totals": [CAPTURES[name] for name in ("omniperf", "starpu", "vtune", "itac")],
}
TABLES = {
    "hccl_sum": "HcclAllRankStats",
    "compute_op_sum": "ComputeOpAllRankStats",
    "cann_api_sum": "CannApiSum",
    "mstx_sum": "MSTXMarkStats",
    "cluster_time_summary": "ClusterTimeSummary",
    "cluster_time_compare_summary": "ClusterTimeCompareSummary",
    "slow_rank": "SlowRank",
    "slow_link": "SlowLinkSum",
    "freq_analysis": "RankFrequency",
    "ep_load_balance": "EPTokensSummary",
    "free_analysis": "FreeAnalysis",
    "computational_op_masking": "ComputationalOperatorMaskingLinearity",
    "communication_bottleneck": "CommunicationBottleneck",
    "module_statistic": "ModuleStatistic",
    "operator_mfu": "OperatorMFU",
    "calibrate_npu_gpu": "CompareProfileReport",
    "export_summary": "KernelDetails",
    "mstx2commop": "MstxCommunicationOp",
    "p2p_pairing": "P2pPairing",
    "pp_chart": "StepTaskInfo",
    "communication_group_map": "CommunicationGroupMapping",
    "communication_time_sum": "ClusterCommunicationTime",
    "communication_matrix_sum": "ClusterCommunicationMatrix",
}
LISTS_ONLY_OUTLIERS = {"slow_rank", "slow_link"}


def documented(column):
    """The modes that the manual ticks in this column."""
    lines = (ROOT / "docs/modes.md").read_text().split("## Modes and formats")[1].split("\n## ")[0].splitlines()
    header, _, *rows = [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines if line.startswith("|")]
    assert header[1:] == list(COLUMNS) and {row[0] for row in rows} == set(TABLES)
    return {row[0] for row in rows if row[header.index(column)] == "yes"}


def answering_modes(source, outputs):
    def merge(mode, *options):
        return harness.merge(source, next(outputs), *options, "--rank_id", first_rank, mode=mode)

    first_rank = 0
    base = merge("cluster_time_summary")
    [first_rank] = base.column("SELECT min([index] + 0) FROM ClusterStepTraceTime WHERE type = 'rank'")
    options = {"cluster_time_compare_summary": ["--bp", base.path], "calibrate_npu_gpu": ["--baseline_profiling_path", source]}
    results = {mode: merge(mode, *options.get(mode, [])) for mode in TABLES}
    of_every_mode = set.intersection(*(set(result.issues()) for result in results.values()))
    return {
        mode
        for mode, result in results.items()
        if result.rows(f"SELECT 1 FROM {TABLES[mode]} LIMIT 1")
        or (mode in LISTS_ONLY_OUTLIERS and set(result.issues()) == of_every_mode)
    }


@pytest.mark.parametrize(
    "column", [pytest.param(name, marks={"OTF2": needs_otf2, "XPlane": needs_xplane}.get(name, ())) for name in COLUMNS]
)
def test_the_table_is_true(column, tmp_path):
    folders = (tmp_path / str(number) for number in itertools.count())
    answering = set().union(*(answering_modes(write(next(folders)), folders) for write in COLUMNS[column]))
    assert answering == documented(column)


def test_the_table_has_every_mode():
    offered = re.search(r"Any of ([\w,\s]+)\.", run("merge", "--help").stdout)[1].replace(",", " ").split()
    assert set(offered) == {*TABLES, "all", "communication_time", "communication_matrix", "diagnose", "budget"}
