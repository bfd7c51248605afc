"""Whatever stops an import, no label is lost and the same command then finishes the job."""

import os
import random
import shutil
import signal
import sys

import pytest
from msgspec.structs import replace

from judgekit.errors import InputError
from judgekit.runs.run import Run
from tests.support.reviewing import answer, graded, human_verdicts, load, refresh, save
from tests.support.stored_runs import stored_labels

resource = pytest.importorskip("resource", reason="needs fork and resource limits")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture
def job(tmp_path):
    """A run with one label stored, one typed in place and a file to import; and the grades that must result."""
    run = graded(tmp_path / "start", [f"t{number}" for number in range(6)])
    refresh(run)
    rows = load(run.path / "review.csv")
    refresh(run, save(tmp_path / "old.csv", answer(rows, {"t0/polite": "no"})))
    save(run.path / "review.csv", answer(rows, {"t1/polite": "yes"}), delimiter=";")
    file = save(tmp_path / "new.csv", answer(rows, {"t2/polite": "no", "t1/lies": "no"}))
    whole = Run(shutil.copytree(run.path, tmp_path / "whole"))
    refresh(whole, file)
    assert len(human_verdicts(whole)) == 4
    return run.path, file, whole


def who_said_what(run):
    """A copy of a file is saved at another time and place."""
    return [replace(label, time="", file_place="") for label in stored_labels(run.path)]


def finishes_after(sabotage, job, folder):
    """Import in a child process under `sabotage`, then again in peace. Returns whether the child was stopped."""
    start, file, whole = job
    run = Run(shutil.copytree(start, folder))
    if not (child := os.fork()):
        try:
            sabotage()
            refresh(folder, file)
            os._exit(0)
        except (KeyboardInterrupt, OSError):
            os._exit(2)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, 2, -signal.SIGKILL)
    assert stored_labels(run.path)[0].id == "t0"
    refresh(run, file)
    assert list(run.grades()) == list(whole.grades())
    assert who_said_what(run) == who_said_what(whole)
    assert load(run.path / "review.csv") == load(whole.path / "review.csv")
    return code != 0


def on_file_operations(action):
    """Call `action` just before each open, rename and delete: the moments at which the disk can differ."""
    sys.addaudithook(lambda event, _: event in ("open", "os.rename", "os.remove") and action())


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_kill_or_ctrl_c_at_any_moment(job, tmp_path, stop):
    def sabotage():
        countdown = iter(range(moment, -1000, -1))
        on_file_operations(lambda: next(countdown) == 0 and signal.raise_signal(stop))

    for moment in range(200):
        if not finishes_after(sabotage, job, tmp_path / str(moment)):
            break
    assert 10 < moment < 199


def test_a_disk_that_fills_in_the_middle_of_any_file(job, tmp_path):
    def sabotage():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    largest = max(path.stat().st_size for path in job[2].path.iterdir() if path.name != "traces.jsonl")
    for size in [0, *random.Random(0).sample(range(1, largest // 2), 8)]:
        assert finishes_after(sabotage, job, tmp_path / str(size))


def test_a_second_writer_is_turned_away_before_it_changes_anything(job):
    start, file, whole = job
    with Run(start).locked(), pytest.raises(InputError, match="another judgekit process"):
        refresh(start, file)
    assert len(stored_labels(start)) == 1
    refresh(start, file)
    assert human_verdicts(Run(start)) == human_verdicts(whole)
