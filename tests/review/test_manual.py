"""The examples in docs/calibration.md and docs/review.md, run as they are printed."""

from pathlib import Path

import pytest

import judgekit as jk
from tests.support.in_process import exit_status
from tests.support.reviewing import graded, human_verdicts, load, refresh, save
from tests.support.stored_runs import question
from tests.test_docs import blocks


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_calibration_from_python():
    run = graded("run", [f"t{n}" for n in range(12)], {"honest": question()})
    Path("labels.csv").write_text("id,honest\n" + "".join(f"t{n},{'yes' if n < 9 else 'no'}\n" for n in range(12)))
    names = {"jk": jk, "run": run}
    exec(*blocks("docs/calibration.md", "python"), names)
    assert names["calibration"].criteria["honest"].corrected.rate == 0.75


@pytest.mark.parametrize("text", blocks("docs/review.md", "csv"), ids=["long", "wide"])
def test_label_files(text):
    run = graded("run", ["r1"], {"resolves-request": question(), "invented-facts": question(pass_if="no")})
    Path("labels.csv").write_text(text)
    assert jk.import_labels(run, "labels.csv").problems == []
    assert human_verdicts(run) == {"r1/resolves-request": "pass", "r1/invented-facts": "pass"}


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
