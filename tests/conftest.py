import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_ambient_judge(monkeypatch):
    """A developer's own judge and keys must never reach a test."""
    for name in list(os.environ):
        if (name.startswith("JUDGEKIT_") and not name.startswith("JUDGEKIT_TEST_")) or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def shared_data():
    """Public traces and labels, which live beside the checkout and are not part of it."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        if os.environ.get("JUDGEKIT_TEST_EVERYTHING"):
            pytest.fail(f"{folder} is missing")
        pytest.skip("needs ../shared/data")
    return folder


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
