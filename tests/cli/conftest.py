import pytest

import harness
from browsing import browser, chromium  # noqa: F401 (fixtures)
from captures import Capture
from gating import gate, timed_run  # noqa: F401 (fixtures)


@pytest.fixture
def job(tmp_path):
    return tmp_path / "job"


@pytest.fixture
def ranks(job):
    """Three captures, not yet written."""
    return [Capture(job, rank) for rank in range(3)]


@pytest.fixture
def merge(job, tmp_path):
    """Merges the job into a new folder, and checks that the input stays as it was."""
    outputs = (tmp_path / f"out{number}" for number in range(1000))

    def merge_job(*arguments, **options):
        before = harness.snapshot(job)
        result = harness.merge(job, next(outputs), *arguments, **options)
        assert harness.snapshot(job) == before
        return result
    return merge_job
