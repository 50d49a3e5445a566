"""The report in a real browser, against SQL on the tables that it was made from."""

import shutil

import pytest
from selenium.webdriver.common.keys import Keys

from browsing import Page, about, quantities
from harness import as_msprof_analyze_writes_it, execute, merge, run, synth

MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    job = synth(tmp_path_factory.mktemp("job"), "--fault", "slow_compute:9:1.5")
    folders = sorted(job.iterdir())
    shutil.rmtree(folders[3])
    execute(next(folders[8].glob("*/ascend*.db")), f"UPDATE HOST_INFO SET hostName = '{MARKUP}'")
    for folder in folders[:3] + folders[4:]:
        execute(
            next(folder.glob("*/analysis.db")),
            f"UPDATE CommAnalyzerTime SET hccl_op_name = replace(hccl_op_name, 'allReduce', '{MARKUP}')",
        )
    return merge(job, job, "--report", "--label", f"note={MARKUP}", mode=None)


def computing(result, where):
    return result.column(f"SELECT avg(computing) FROM ClusterStepTraceTime WHERE type = 'rank' AND {where}")[0]


def step_time(result):
    return result.column(
        "SELECT avg(t) FROM (SELECT max(computing + communication_not_overlapped + free) t "
        "FROM ClusterStepTraceTime WHERE type = 'rank' GROUP BY step)"
    )[0]


def traffic(result, where):
    return result.rows(
        "SELECT sum(transit_size) * 1e6 / 2, sum(transit_size) / sum(transit_time) * 1e9 FROM ClusterCommunicationMatrix "
        f"WHERE hccl_op_name = 'Total Op Info' AND src_rank != dst_rank AND {where}"
    )[0]


def test_the_verdict_and_the_heat_maps(browser, result):
    page = Page(browser, result.folder / "report.html")
    assert str(result.folder / "report.html") in result.stdout
    assert quantities(page.text("h1")) == about(
        max(result.column("SELECT cost_us FROM Finding UNION SELECT cost_us FROM Bottleneck"))
        / result.column("SELECT avg(step_us) FROM v_step")[0]
    )
    assert quantities(page.text("#step-time b")) == about(step_time(result))
    assert "15\nof 16; data incomplete" in page.text("#completeness") and "No profile for ranks 3." in page.text("#missing")
    assert sum(quantities(page.text("#parts"))[::2]) == pytest.approx(1, abs=0.002)
    compute = computing(result, "[index] = '9' AND step = '2'")
    for scale, value in ("step", compute), ("second", 1e6 * compute / step_time(result)), ("share", compute / step_time(result)):
        page.choose("scale", scale)
        assert quantities(page.cell("steps", 9, 1)) == about(value)
    assert page.cell("steps", 3, 0) == "rank 3, step 1: no data"
    page.choose("scale", "step")
    page.choose("metric", "caused_us")
    caused = result.column("SELECT avg(caused_us) FROM RankWait WHERE rank_id = 13")[0]
    assert quantities(page.cell("layout", 1, 5)) == about(caused)
    page.choose("arrangement", "role")
    assert page.cell("layout", 2, 3).startswith("rank 13 ")
    page.find("#theme").click()
    assert page.find("body").value_of_css_property("background-color") == "rgba(18, 21, 27, 1)"


def test_the_matrix_zooms_from_hosts_to_ranks(browser, result):
    page = Page(browser, result.folder / "report.html")
    page.choose("linkMeasure", "bytes")
    assert quantities(page.cell("matrix", 1, 0)) == about(traffic(result, "src_rank < 8 AND dst_rank >= 8")[0])
    page.find("#matrix canvas").send_keys(Keys.ENTER)
    page.choose("linkMeasure", "bandwidth")
    assert page.cell("matrix", 2, 2).startswith("rank 2 → rank 10")
    assert quantities(page.cell("matrix", 2, 2)) == about(traffic(result, "src_rank = 2 AND dst_rank = 10")[1])
    assert page.cell("matrix", 4, 2) == "no traffic"
    page.find("#zoom-out").click()
    page.choose("transport", "HCCS")
    assert page.cell("matrix", 0, 1) == "no traffic" and page.cell("matrix", 1, 0).endswith("no data")


def test_tables_selection_and_markup(browser, result):
    page = Page(browser, result.folder / "report.html")
    longest = result.column(
        "SELECT sum(elapsed_time) * 1000 / count(DISTINCT rank_id) / 2 FROM ClusterCommunicationTime "
        "WHERE start_timestamp > 0 GROUP BY group_name ORDER BY 1"
    )
    assert quantities(page.text("#group-table tbody tr")) == about(longest[-1])
    page.find("#group-table-sort-3").click()
    assert quantities(page.text("#group-table tbody tr")) == about(longest[0])
    page.find("#finding-0").click()
    assert page.text("#host-table tr.selected").startswith(MARKUP + " 8-15 0-7")
    assert len(browser.find_elements("css selector", "#group-table tr.selected")) == 4
    page.cell("steps", 2, 0)
    page.find("#steps canvas").send_keys(Keys.ENTER)
    assert page.text("#selection").startswith("rank 2") and page.text("#host-table tr.selected").startswith("node0000")
    assert all(MARKUP in page.text(section) for section in ("#verdict", "#operations", "#hosts"))
    assert browser.find_elements("css selector", "img") == []


@pytest.mark.parametrize("replicas, counterparts", [(4, "[index] = '9'"), (2, "pp_index = 1")])
def test_with_a_baseline(browser, result, tmp_path, replicas, counterparts):
    baseline = merge(synth(tmp_path / "baseline", "--dp", replicas, "--seed", 7), tmp_path, mode=None)
    run("report", result.path, "--baseline", tmp_path, "-o", tmp_path / "both.html")
    page = Page(browser, tmp_path / "both.html")
    assert quantities(page.text("#step-time"))[-2:] == about(step_time(baseline), step_time(result) / step_time(baseline) - 1)
    assert ", new" in page.text("#finding-0") and ("differ in size" in page.text("#verdict")) == (replicas != 4)
    now, before = computing(result, "[index] = '9'"), computing(baseline, counterparts)
    assert quantities(page.cell("layout", 1, 1)) == about(now, before, now / before - 1)
    assert "baseline" in page.cell("steps", 0, 0) and ("baseline" in page.cell("matrix", 0, 0)) == (replicas == 4)
    assert all("Change" in page.text(f"#{table}-table") for table in ("operation", "group", "host"))
    assert "In the baseline" in page.text("#missing")
    page.find("#change").click()
    assert "change" not in page.text("#steps .note")


def test_a_database_of_msprof_analyze(browser, result, tmp_path):
    run("report", as_msprof_analyze_writes_it(result, tmp_path), "-o", tmp_path / "foreign.html")
    page = Page(browser, tmp_path / "foreign.html")
    assert quantities(page.text("#step-time b")) == about(step_time(result)) and "no diagnosis" in page.text("h1")
    assert quantities(page.cell("steps", 9, 1)) == about(computing(result, "[index] = '9' AND step = '2'"))
    assert "No profile for ranks 3." in page.text("#missing") and "undefined" not in page.text("main")
