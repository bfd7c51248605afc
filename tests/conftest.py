import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and so would every command that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


_PROVIDERS = ("_API_KEY", "_API_BASE", "_BASE_URL")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _no_skipping((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _no_skipping((yield))


def _no_skipping(report):
    """CI installs everything, so there a skip means that something broke. It runs one agent framework only."""
    if report.skipped and os.environ.get("JUDGEKIT_TEST_EVERYTHING") and "an optional" not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", str(report.longrepr)
    return report


@pytest.fixture(autouse=True)
def _no_ambient_judge(monkeypatch):
    """A developer's own judge and keys must never reach a test."""
    for name in list(os.environ):
        if (name.startswith("JUDGEKIT_") and not name.startswith("JUDGEKIT_TEST_")) or name.endswith(_PROVIDERS):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def shared_data():
    """Public traces and labels, which live beside the checkout and are not part of it."""
    folder = Path(os.environ.get("JUDGEKIT_DATA") or ROOT.parent / "shared" / "data").absolute()
    if not folder.is_dir():
        pytest.skip("needs the public data: see benchmarks/README.md")
    return folder


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(tmp_path):
    """Run the real command in an empty folder."""

    def run(*args, stdin=None, env=None, timeout=180):
        return subprocess.run(
            [sys.executable, "-m", "judgekit", *map(str, args)],
            cwd=tmp_path,
            input=stdin,
            env=os.environ | (env or {}),
            capture_output=True,
            encoding="utf-8",
            timeout=timeout,
        )

    return run
