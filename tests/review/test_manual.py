"""The examples in docs/calibration.md and docs/review.md, run as they are printed."""

from pathlib import Path

import pytest

import judgekit as jk
from tests.support.in_process import exit_status
from tests.support.known_agents import judged
from tests.support.reviewing import answers, graded, human_verdicts, load, queued, refresh, save, traces_of
from tests.support.stored_runs import question, store_run
from tests.test_docs import blocks


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_worked_example(capsys):
    def stored(failed):
        run = store_run(
            "runs/today",
            {"resolved": question()},
            ({"resolved": judged("fail" if f"t{n}" in failed else "pass")} for n in range(500)),
        )
        refresh(run)
        return run

    sample = traces_of(queued(stored([])))
    run = stored([*sample[30:], *[f"t{n}" for n in range(500) if f"t{n}" not in sample][:180]])
    passed = [*sample[:26], sample[30]]
    refresh(run, answers(queued(run), lambda row: "pass" if row.trace_id in passed else "fail"))
    assert exit_status("judgekit calibrate runs/today") == 0
    assert set(blocks("docs/calibration.md", "text")[0].splitlines()) <= set(capsys.readouterr().out.splitlines())


def test_calibration_from_python():
    run = graded("run", [f"t{n}" for n in range(12)], {"honest": question()})
    Path("labels.csv").write_text("id,honest\n" + "".join(f"t{n},{'yes' if n < 9 else 'no'}\n" for n in range(12)))
    names = {"jk": jk, "run": run}
    exec(*blocks("docs/calibration.md", "python"), names)
    assert names["calibration"].criteria["honest"].corrected.rate == 0.75


@pytest.mark.parametrize("text", blocks("docs/review.md", "csv"), ids=["long", "wide"])
def test_label_files(text):
    run = graded("run", ["r1"], {"overall": question(), "invented-facts": question(pass_if="no")})
    Path("labels.csv").write_text(text)
    assert jk.import_labels(run, "labels.csv").problems == []
    assert human_verdicts(run) == {"r1/overall": "fail", "r1/invented-facts": "fail"}


@pytest.mark.parametrize("language", ["sh", "python"])
def test_sending_and_importing_review_files(language):
    run = graded("runs/support" if language == "python" else "RUN")
    refresh(run)
    save(Path("bo.csv"), [row | {"label": "pass"} for row in load(run.path / "review.csv")])
    (example,) = blocks("docs/review.md", language)
    if language == "python":
        exec(example, {})
    else:
        assert [exit_status(line) for line in example.splitlines()] == [0, 0]
    assert Path("ann.xlsx").exists()
    assert len(human_verdicts(run)) == 6
