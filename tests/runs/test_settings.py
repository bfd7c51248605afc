"""Settings are checked first, stored with the run, and kept until changed."""

from pathlib import Path

import pytest

import judgekit as jk
from tests.support.folders import contents, holding, run_command, write_traces
from tests.support.judge_server import JudgeServer
from tests.support.reviewing import load, save

PRIVATE = "zed@example.com"


@pytest.fixture
def judge(here):
    """A judge that quotes the agent's answer."""
    Path("r.yaml").write_text("id: ok\nquestion: Fine?\n")
    write_traces("t.jsonl", 3, f"Hello {PRIVATE}")

    def quoting(asked):
        quote = asked.record.split("agent: ")[1].split("\n")[0]
        return {"answer": "yes", "quote": quote, "reason": quote, "confidence": 0.5}

    with JudgeServer(quoting) as server:
        server.grade = f"grade t.jsonl -r r.yaml -o run --judge qwen3 --base-url {server.url}"
        yield server


@pytest.mark.parametrize(
    "flags",
    [
        *("--max-error 10", "--max-error nan", "--max-missed 0", "--max-cost -1", "--price -1 1", "--sample 2"),
        *(
            "--redact '('",
            "--workers 0",
            "--random-sample",
            "--precision 300%",
            "--labels bad.csv",
            "--calibration bad.csv",
        ),
        *("--encoding bogus", "--cache run/grades.jsonl"),
    ],
)
def test_a_bad_setting_is_refused_before_anything_is_paid_for_or_written(judge, flags):
    Path("bad.csv").write_text("id,criterion,label\nt0,ok,perhaps\n")
    before = contents()
    assert isinstance(run_command(f"{judge.grade} {flags}"), str)
    assert (judge.requests, contents(), Path("run").exists()) == ([], before, False)


def test_bounds_given_before_any_label_hold_afterwards(judge):
    run_command(f"{judge.grade} --max-error 0.02 --max-missed 0.03")
    run_command(judge.grade)
    jk.import_labels("run", [jk.Label("t0", "ok", "yes")])
    stored = jk.Calibration.load("run")
    assert (stored.max_error, stored.max_missed) == (0.02, 0.03)
    jk.calibrate("run", max_error=0.2).save("saved.json")
    run_command(f"{judge.grade} --max-error 0.05")
    run_command(f"{judge.grade} --calibration saved.json")
    assert jk.calibrate("run").max_error == 0.05


@pytest.mark.parametrize("out", ["run/review.csv", "ann.csv"])
@pytest.mark.parametrize("confidence", [0.5, 0.95])
def test_a_part_answered_queue_keeps_its_other_rows(judge, out, confidence):
    judge.script = lambda asked: {"answer": "yes", "confidence": confidence}
    write_traces("t.jsonl", 400)
    run_command(judge.grade)
    jk.export_review("run", out, budget=300, audit=1)
    rows = load(Path(out))
    save(Path(out), [row | {"label": "yes"} for row in rows[:60]] + rows[60:])
    assert jk.import_labels("run", out).queued == 240
    run_command(judge.grade)
    assert [row for row in load(Path("run/review.csv")) if not row["label"]] == rows[60:]
    assert jk.export_review("run", "again.csv").rows == 240
    assert jk.export_review("run", "anew.csv", audit=1).rows == 300


@pytest.mark.parametrize(
    ("flag", "undo"),
    [
        ("--redact-personal", "--keep-personal"),
        ("--no-content", "--keep-content"),
        (r"--redact '\w+@\S+'", "--redact ''"),
    ],
)
def test_privacy_is_kept_until_it_is_changed(judge, flag, undo):
    assert [run_command(f"{judge.grade} {flags}") for flags in (flag, "")] == [0, 0]
    assert (holding(PRIVATE, "run"), len(judge.requests)) == ([], 6)
    assert run_command(f"{judge.grade} {undo}") == 0
    assert "run/traces.jsonl" in holding(PRIVATE, "run")


def test_privacy_is_kept_by_a_run_that_never_finished(judge):
    assert "may not judge" in run_command(f"{judge.grade.replace('qwen3', 'gpt-4o')} --redact-personal")
    run_command(judge.grade)
    assert not [asked for asked in judge.requests if PRIVATE in asked.prompt]


@pytest.mark.parametrize("pattern", ["zed@example.com", r"zed@example\.com", r"(?i)\bZED@\w*", r"Hello\s+zed|other"])
def test_a_pattern_that_spells_out_its_secret_is_not_stored_and_not_forgotten(judge, pattern):
    assert run_command(f"{judge.grade} --redact '{pattern}'") == 0
    assert holding("zed", "run") == holding("ZED", "run") == []
    assert "Give each such pattern again" in run_command(judge.grade)
    assert run_command(f"{judge.grade} --redact '{pattern}'") == 0


@pytest.mark.parametrize("flag", ["--redact-personal", "--no-content", f"--redact {PRIVATE}"])
@pytest.mark.parametrize("with_judge", [True, False])
def test_a_stricter_regrade_cleans_every_file_and_loses_no_answer(judge, flag, with_judge):
    run_command(judge.grade)
    write_traces("t.jsonl", 3, f"Goodbye {PRIVATE}")
    run_command(judge.grade)
    run_command("report run -f csv -f otlp -f markdown -f junit")
    for name in "ann.csv", "team/bo.tsv", "cy.txt":
        jk.export_review("run", f"run/{name}", show_judge=True)
    rows = load(Path("run/review.csv"))
    note = "curt" if flag == "--no-content" else f"curt to {PRIVATE}"
    save(Path("run/review.csv"), [rows[0] | {"label": "no", "note": note, "mine": "x"}, *rows[1:]])
    jk.import_labels("run", [jk.Label(rows[1]["trace_id"], "ok", "yes")])
    assert len(holding(PRIVATE, "run")) >= 10

    assert run_command(f"{judge.grade if with_judge else 'grade t.jsonl -r r.yaml -o run'} {flag}") == 0
    assert holding(PRIVATE, "run") == []
    assert jk.summarize("run").outcomes["fail"] == 1
    assert Path("run/verdicts.csv").exists()
    for sheet in Path("run/review.csv"), *Path("run/originals").iterdir():
        assert [(row["label"], row["note"][:4], row["mine"]) for row in load(sheet) if row["label"]] == [
            ("no", "curt", "x")
        ]


def test_a_stricter_regrade_waits_for_a_review_file_that_it_cannot_read_and_names_other_files(judge, caplog):
    run_command(judge.grade)
    Path("run/mine.md").write_text(PRIVATE)
    save(
        Path("run/review.csv"),
        [row | {"label": "no", "note": "très"} for row in load(Path("run/review.csv"))],
        "cp1252",
    )
    before = contents("run")
    assert "encoding" in run_command(f"{judge.grade} --no-content")
    assert contents("run") == before
    run_command("review import run --encoding cp1252")
    assert run_command(f"{judge.grade} --no-content") == 0
    assert holding(PRIVATE, "run") == ["run/mine.md"]
    assert "Not touched: run/mine.md" in caplog.text


def test_a_note_typed_later_is_masked_once_its_pattern_is_given_again(judge, caplog):
    run_command(f"{judge.grade} --redact Falcon")
    save(Path("run/review.csv"), [row | {"label": "no", "note": "Falcon"} for row in load(Path("run/review.csv"))])
    run_command("review import run")
    assert "Notes are not masked" in caplog.text
    run_command(f"{judge.grade} --redact Falcon")
    assert holding("Falcon", "run") == []


def test_a_privacy_switch_is_stored_as_a_flag_or_refused(judge):
    with pytest.raises(jk.InputError, match="True or False"):
        jk.grade("t.jsonl", "r.yaml", out="run", no_content="false")
    assert not Path("run").exists()
    assert jk.grade("t.jsonl", "r.yaml", out="run", no_content=1).manifest.settings.privacy.no_content is True


def test_a_stricter_regrade_pays_only_for_traces_that_now_read_differently(judge):
    write_traces("t.jsonl", 2)
    write_traces("more.jsonl", 1, PRIVATE, id="private")
    line = judge.grade.replace("t.jsonl", "t.jsonl more.jsonl")
    for flag, requests in ("", 6), ("--redact-personal", 8):
        run_command(f"{line} {flag}")
        assert len(judge.requests) == requests
    assert next(jk.Run("run").grades()).verdicts["ok"].reason == "ok"
    run_command(f"{line} --no-content")
    assert len(judge.requests) == 8
