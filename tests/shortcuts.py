"""What keeps the suite short. With STUDY_EXHAUSTIVE=1, no work is skipped."""

import os

import pytest


@pytest.fixture(autouse=True)
def _skip_unread_work(request, monkeypatch):
    """Rendering figures is most of a small report's time, and timing a fifth of a tiny trial's."""
    if os.environ.get("STUDY_EXHAUSTIVE"):
        return
    if not request.node.get_closest_marker("figures"):
        monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    monkeypatch.setattr("study.trial.latency.SENTENCES", 2)
    monkeypatch.setattr("study.trial.latency.REPEATS", 1)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One process takes all of Ray's tests. As the largest group, they start first."""
    for item in items:
        if item.get_closest_marker("ray"):
            item.add_marker(pytest.mark.xdist_group("ray"))


def pytest_runtest_setup(item):
    """Ray's workers run at a low priority, so the tests beside them take a lower one."""
    if os.environ.get("PYTEST_XDIST_WORKER") and not item.get_closest_marker("ray"):
        os.nice(19)
