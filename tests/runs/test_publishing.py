"""Whenever a writer is stopped, a reader sees the old run or the new one, with its labels applied."""

import os
import shutil
import signal
import sqlite3
import sys
import threading
from pathlib import Path

import pytest

import judgekit as jk
from judgekit.store.segments import Segments
from tests.support.folders import contents, run_command, write_traces

pytestmark = [pytest.mark.skipif(not hasattr(os, "fork"), reason="forks"), pytest.mark.filterwarnings("ignore:.*fork")]

SAFE = "- {id: safe, critical: true, check: {answer_contains: ok}}\n"
WRITERS = {
    "the same again": lambda: jk.grade("t.jsonl", "r.yaml", out="run"),
    "another rubric and input": lambda: jk.grade("more.jsonl", "more.yaml", out="run"),
    "stricter": lambda: jk.grade("t.jsonl", "more.yaml", out="run", no_content=True),
    "more traces": lambda: jk.grade("more.jsonl", "r.yaml", out="run", add=True),
    "more labels": lambda: jk.import_labels("run", [jk.Label("t1", "safe", "fail")]),
    "an export": lambda: jk.export_review("run", budget=5),
}


@pytest.fixture(autouse=True)
def blocked(here):
    """A run that only a label keeps from release."""
    write_traces("t.jsonl", 100)
    write_traces("more.jsonl", 101)
    Path("r.yaml").write_text(SAFE)
    Path("more.yaml").write_text(SAFE + "- {id: other, check: {answer_equals: ok}}\n")
    assert jk.gate(jk.grade("t.jsonl", "r.yaml", out="run")).decision == "release"
    jk.import_labels("run", [jk.Label("t0", "safe", "fail")])


def seen():
    decided, summary = jk.gate("run"), jk.summarize("run")
    traces = sum(1 for _ in jk.Run("run").traces())
    return decided.decision, decided.parts["utility"].reasons, summary.outcomes, list(summary.criteria), traces


def stopped(write, stop, moment):
    """Whether `write` had a change to the disk left to make at that moment."""
    if not (child := os.fork()):
        countdown = iter(range(moment, -1000, -1))

        def before(event, args):
            writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)
            if (writes or event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir")) and next(countdown) == 0:
                signal.raise_signal(stop)

        try:
            sys.addaudithook(before)
            write()
            os._exit(0)
        except KeyboardInterrupt:
            os._exit(2)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, 2, -signal.SIGKILL)
    return code != 0


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize("writer", WRITERS)
def test_a_kill_at_every_write(writer, stop):
    shutil.copytree("run", "start")
    old = seen()
    WRITERS[writer]()
    new, states = seen(), []
    assert old[0] == new[0] == "block"
    for moment in range(200):
        shutil.rmtree("run")
        shutil.copytree("start", "run")
        was_stopped = stopped(WRITERS[writer], stop, moment)
        left = contents()
        states.append(seen())
        assert contents() == left, "a reader changes nothing"
        assert '"source":"human"' in Path("run/grades.jsonl").read_text(), "other programs read this file"
        WRITERS[writer]()
        assert seen() == new
        if not was_stopped:
            break
    assert 15 < moment < 199
    change = states.index(new)
    assert states == [old] * change + [new] * (len(states) - change)


@pytest.mark.parametrize("flags", ["--max-error 10", "--labels missing.csv", "--format inspect"])
def test_a_refused_regrade_changes_nothing(flags):
    Path("missing.csv").write_text("no,labels\n")
    before = contents()
    assert isinstance(run_command(f"grade t.jsonl -r more.yaml -o run {flags}"), str)
    assert contents() == before


def test_a_reader_beside_a_writer_never_mixes_two_states():
    def write():
        for _ in range(15):
            for name in "another rubric and input", "the same again":
                WRITERS[name]()

    writer, found = threading.Thread(target=write), set()
    writer.start()
    while writer.is_alive():
        summary = jk.summarize("run")
        found.add((summary.traces, len(summary.criteria), summary.outcomes["fail"]))
    assert found == {(100, 1, 1), (101, 2, 1)}


def test_an_import_decodes_no_grade_but_those_that_it_shows(monkeypatch):
    write_traces("many.jsonl", 5000)
    jk.grade("many.jsonl", "r.yaml", out="large")
    decoded, decode = [], Segments.decoded
    monkeypatch.setattr(Segments, "decoded", lambda self, block: decoded.append(block) or decode(self, block))
    jk.import_labels("large", [jk.Label("t4321", "safe", "fail")])
    assert sum(block.count(b"\n") for block in decoded) < 700
    assert jk.summarize("large").outcomes["fail"] == Path("large/grades.jsonl").read_text().count('"human":') == 1


def test_a_folder_that_may_not_be_written_to_is_read(monkeypatch):
    before, connect = seen(), sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda path, **how: connect(f"file:{path}?mode=ro", uri=True, **how))
    assert seen() == before


def test_a_kill_in_the_middle_of_a_commit():
    """SQLite's own writes pass no audit hook, so its journal is left behind by hand."""
    before = seen()
    if not (child := os.fork()):
        connection = sqlite3.connect("run/run.sqlite", isolation_level=None)
        connection.executescript("PRAGMA cache_size = 1; BEGIN; DELETE FROM labels; DELETE FROM records;")
        connection.execute("INSERT INTO records VALUES ('filler', zeroblob(500000))")
        os._exit(0)
    os.waitpid(child, 0)
    assert Path("run/run.sqlite-journal").exists()
    assert seen() == before
