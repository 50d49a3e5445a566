"""compare and scaling, on runs whose step times are written by hand."""

import json
import math
import os
import subprocess
from xml.etree import ElementTree

import pytest

from browsing import Page, about, quantities
from harness import PROGRAM, ROOT, environment, execute, merge, query, run, synth

MARKUP = "<img src>|*"


def test_the_interval_the_split_and_each_outcome(timed_run, gate):
    base = [timed_run([100, 100], step) for step in (198, 200, 202)]
    new = [timed_run([120, 120], step) for step in (217.8, 220, 222.2)]
    found = gate("compare", "--base", *base, "--new", *new, status=4)
    margin = 2.132 * 0.01 * math.sqrt(2 / 3)
    assert list(found["change_percent"].values()) == pytest.approx(
        [10, 110 / math.exp(margin) - 100, 110 * math.exp(margin) - 100], 1e-3
    )
    assert {part["name"]: part["change_us"] for part in found["parts"]} == pytest.approx(
        {"compute": 20, "communication": 0, "idle": 0}
    )
    assert found["main_part"] == "compute"
    assert found["junit"].get("failures") == "1" and "| compute | 100 us | 120 us |" in found["markdown"]
    assert gate("compare", "--base", *base, "--new", *new, "--tolerance", 10, status=5)["junit"].get("skipped") == "1"
    assert gate("compare", "--base", *base, "--new", *new, "--tolerance", 12)["outcome"] == "pass"
    assert "same capture" in gate("compare", "--base", base[0], base[0], "--new", *new, status=3)["printed"]
    assert "can show no change" in gate("compare", "--base", *base, "--new", *base)["printed"]
    run("compare", "--base", *base, "--new", *new, "--json", base[0], status=2)


def test_warm_up_and_single_runs(timed_run, gate):
    arguments = "compare", "--base", timed_run([100], 200, paces=(1, 1, 1, 1)), "--new", timed_run([100], 200, paces=(3, 1, 1, 1))
    found = gate(*arguments)
    assert found["new"]["runs"][0]["warmup_steps"] == 1 and found["new"]["step_us"] == 200 and "understates" in found["printed"]
    assert gate(*arguments, "--warmup", 0, status=5)["new"]["step_us"] == 300
    assert gate(*arguments, "--warmup", 3, status=5)["change_percent"]["low"] is None
    assert "no step after the warm-up" in gate(*arguments, "--warmup", 4, status=3)["printed"]


def test_missing_data_is_no_speed_up(timed_run, gate):
    whole, lacking = timed_run([100, 100], 200), timed_run([100, 100], 200, absent=[1])
    execute(whole, "UPDATE ClusterStepTraceTime SET free = 100 WHERE [index] = '1'")
    found = gate("compare", "--base", whole, "--new", lacking, status=3)
    assert "missing_rank" in found["printed"] and found["junit"].get("errors") == "1"
    assert gate("compare", "--base", whole, "--new", lacking, "--allow-incomplete")["change_percent"]["value"] == 0
    samples = [timed_run([100, 100], 200, "--expected-ranks", "0-0", absent=[1]) for _ in range(2)]
    gate("compare", "--base", samples[0], "--new", samples[1])
    assert "sample of ranks" in gate("compare", "--base", whole, "--new", samples[0], status=3)["printed"]
    assert "number of ranks" in gate("compare", "--base", whole, "--new", timed_run([100], 200), status=3)["printed"]


@pytest.mark.parametrize(
    "fault, part, mover",
    [
        ("slow_compute:0-15:1.2", "compute", None),
        ("slow_link:0-15:1.6", "transfer", None),
        ("host_delay:0-15:1.2", "idle", None),
        ("slow_compute:5:1.5", "waiting", "slow_compute on [5]"),
    ],
)
def test_a_simulated_fault_is_put_down_to_its_part(tmp_path, gate, fault, part, mover):
    base, new = (
        merge(synth(tmp_path / name, *options), tmp_path / name, mode=None).path
        for name, options in (("base", ()), ("new", ("--seed", 2, "--fault", fault)))
    )
    found = gate("compare", "--base", base, "--new", new, status=4)
    moved = [change["name"] for change in found["moved"]]
    assert found["main_part"] == part and (not mover or {mover, "tp [4-5]", "hcom_reduceScatter in tp"} <= set(moved))
    assert sum(change["change_us"] for change in found["parts"]) == pytest.approx(
        found["new"]["step_us"] - found["base"]["step_us"]
    )


def test_efficiencies_and_factors(timed_run, gate, tmp_path):
    runs = [timed_run([360], 400), timed_run([150, 250], 300), timed_run([90] * 4, 200)]
    study = gate("scaling", *runs, "--strong", "-o", tmp_path / "study", "--min-efficiency", 0.6, status=4)
    assert [scale["speedup"] for scale in study["scales"]] == pytest.approx([1, 4 / 3, 2])
    assert [scale["efficiency"]["value"] for scale in study["scales"]] == pytest.approx([1, 2 / 3, 0.5])
    assert list(study["scales"][1]["factors"].values()) == pytest.approx([2 / 3, 0.8, 5 / 6, None, None, 0.9])
    assert [scale["main_loss"] for scale in study["scales"]] == [None, "load_balance", "communication_efficiency"]
    assert [check["outcome"] for check in study["checks"]] == ["pass", "regression"] and "needs 4 scales" in study["model"][
        "declined"
    ]
    assert query(
        tmp_path / "study/study.db", "SELECT count(*) FROM rank_step JOIN study_run USING (run_id) WHERE name = '4'"
    ) == [(8,)]
    lines = [json.loads(line) for line in (tmp_path / "study/extrap.jsonl").read_text().splitlines()]
    assert {"params": {"p": 2}, "callpath": "step->compute", "metric": "time", "value": [0.0002]} in lines
    weak = gate("scaling", *runs, "--weak", "-o", tmp_path / "weak")["scales"][1]
    assert (weak["efficiency"]["value"], weak["speedup"], weak["factors"]["computation_scalability"]) == pytest.approx(
        (4 / 3, 8 / 3, 1.8)
    )
    assert (
        "is a strong study"
        in gate("scaling", *runs, "--weak", "-o", tmp_path / "x", "--baseline", tmp_path / "study", status=3)["printed"]
    )
    gate("scaling", *runs[:2], "--strong", "-o", tmp_path / "x", "--baseline", tmp_path / "study", status=3)


def test_labels_thresholds_from_a_file_and_the_page(timed_run, gate, browser, tmp_path):
    runs = [timed_run([80 + 720 / threads], 100 + 900 / threads, "--label", f"{MARKUP}={threads}") for threads in (1, 2, 4, 8)]
    (tmp_path / "gate.toml").write_text("strong = true\nmin_efficiency = 0.7\n[compare]\ntolerance = 1\n")
    arguments = "scaling", *runs, "-o", tmp_path, "--config", tmp_path / "gate.toml", "--by", MARKUP
    assert gate(*arguments, "--min-efficiency", 0.5)["model"]["serial_fraction"] == pytest.approx(0.1)
    study = gate(*arguments, status=4)
    assert study["junit"].find("testcase").get("name") == f"efficiency at {MARKUP}=2" and MARKUP not in study["markdown"]
    page = Page(browser, tmp_path / "study.html")
    assert (
        page.text("h1").startswith(f"Regression: 58.8 % efficiency at {MARKUP}=8")
        and browser.find_elements("css selector", "img") == []
    )
    assert quantities(page.text("#scales tbody tr:nth-child(2)"))[:2] == about(550, 1000 / 1100)
    tips = [
        tip.get_attribute("textContent")
        for tip in browser.find_elements("css selector", "#projection [data-curve=projected] title")
    ]
    assert [quantities(tip)[0] for tip in tips] == about(100 + 900 / 16, 100 + 900 / 32)
    assert gate(*arguments, "--weak")["kind"] == "weak"
    (tmp_path / "gate.toml").write_text("min-eficiency = 0.7\n")
    assert "min-eficiency" in run(*arguments, status=2).stderr


def test_the_example_study_passes_and_then_catches_a_slow_link(tmp_path):
    def study(name, *options, **variables):
        return subprocess.run(
            [ROOT / "jobs/scaling-study.sh", tmp_path / name, *options],
            stdout=subprocess.PIPE,
            text=True,
            env=environment(RANKFOLD=os.fspath(PROGRAM), **variables),
        )

    assert study("monday").returncode == 0
    worse = study("tuesday", "--baseline", tmp_path / "monday/study", FAULT="slow_link:0:2")
    assert worse.returncode == 4
    failures = [
        case for case in ElementTree.parse(tmp_path / "tuesday/junit.xml").iter("testcase") if case.find("failure") is not None
    ]
    assert all("32 ranks" in case.get("name") for case in failures) and "transfer efficiency" in failures[-1].find("failure").text
