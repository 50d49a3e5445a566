"""Runs whose step times are written by hand, and all that a gate makes of them."""

import itertools
import json
from xml.etree import ElementTree

import pytest

from captures import Capture
from harness import merge, run


@pytest.fixture
def timed_run(tmp_path):
    """timed_run([100, 80], ...) has a rank for each computing time. Communication fills the step but for 10 us."""
    numbers = itertools.count()

    def make(computing, step_us, *options, paces=(1, 1), absent=()):
        folder = tmp_path / f"run{next(numbers)}"
        for rank, compute in enumerate(computing):
            capture = Capture(folder, rank, len(computing))
            exposed = step_us - compute - 10
            capture.steps = [
                [str(step), compute * pace, exposed * pace, 0, exposed * pace, 10 * pace, 0, 0, 0, 0]
                for step, pace in enumerate(paces, 1)
            ]
            if rank not in absent:
                capture.write()
        return merge(folder, folder, *options).path

    return make


@pytest.fixture
def gate(tmp_path):
    def run_gate(*arguments, status=0):
        files = [tmp_path / name for name in ("gate.json", "gate.xml", "gate.md")]
        done = run(*arguments, *itertools.chain(*zip(("--json", "--junit", "--markdown"), files)), status=status)
        return {
            **json.loads(files[0].read_text()),
            "junit": ElementTree.parse(files[1]).find("testsuite"),
            "markdown": files[2].read_text(),
            "printed": done.stdout + done.stderr,
        }

    return run_gate
