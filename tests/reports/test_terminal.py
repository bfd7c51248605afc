import io
import re

import pytest
from rich.console import Console

from judgekit.model.grade import CriterionInfo, Facts
from judgekit.model.usage import Usage
from judgekit.model.verdict import Verdict
from judgekit.reports import summarize, summary_text, terminal, wording
from judgekit.review.importing import add_labels
from judgekit.stats import Estimate
from tests.support.reviewing import answers, queued, refresh
from tests.support.stored_runs import check, question, store_run


def printed(run, width=100):
    console = Console(file=io.StringIO(), width=width)
    console.print(terminal.render(summarize(run)))
    return console.file.getvalue()


@pytest.mark.parametrize(("width", "height"), [(100, 43), (80, 50)])
def test_fits_one_screen_however_much_went_wrong(tmp_path, width, height):
    criteria = {f"criterion-number-{n}": question(critical=n == 59) for n in range(60)}
    statuses = ["pass", "fail", "unsure", "error", "skipped"]
    rows = [
        {"task_id": str(row // 4), "independence": "unverified"}
        | {name: Verdict(statuses[(row + n) % 5], "judge", f"reason {row} " * 40) for n, name in enumerate(criteria)}
        for row in range(200)
    ]
    text = printed(store_run(tmp_path, criteria, rows, unreadable=3000, problems=["a.jsonl:1: bad"] * 20), width)
    assert len(text.splitlines()) <= height
    assert "criterion-number-59 !" in text
    assert "3,000 records could not be read" in text
    assert "--agent-maker NAME" in " ".join(text.split())


def test_trace_text_cannot_drive_the_terminal(tmp_path):
    rows = [{"id": "a\x1b]0;x\x07", "ok": Verdict.of(False, "[red]hi[/] \x1b[2J\x9b\u202e\r\nthere", 3)}]
    text = printed(store_run(tmp_path, {"ok": check()}, rows))
    assert "[red]hi[/]" in text
    assert text.replace("\n", "").isprintable()


def test_with_no_judge_the_checks_lead_and_the_remedy_is_named(tmp_path):
    unasked = Verdict("skipped", "judge", skipped_for="no_judge")
    rows = [{"rule": rule, "q": unasked} for rule in ("pass", "pass", "pass", "fail")]
    text = printed(store_run(tmp_path, {"rule": check(), "q": question()}, rows))
    assert text.splitlines()[1] == "Checks found a fault in 1 of 4 traces (25%)."
    assert "Pass rate" not in text
    assert re.search(r"n/a +skipped.*\nq +0 +0 +0 +4 ", text, re.DOTALL)
    assert text.count("--judge MODEL") == 1
    assert "uncalibrated" not in text


@pytest.mark.parametrize(
    ("usage", "words"),
    [
        (Usage(requests=4, unpriced=4), "4 requests, price unknown"),
        (Usage(requests=4, unpriced=1, cost_usd=0.5), "$0.50 plus 1 unpriced"),
        (Usage(requests=4, input_tokens=100, cache_read_tokens=80), "80% of input from the provider's cache"),
        (Usage(reused=8), "8 stored replies reused"),
    ],
)
def test_cost(tmp_path, usage, words):
    assert words in printed(store_run(tmp_path, {"q": question()}, [{"q": "pass"}], usage=usage))


def test_pairs_read_as_wins(tmp_path):
    rows = [{"better": Verdict("answered", "judge", value=value)} for value in ("a", "b", "b", "tie")]
    rows.append({"better": "unsure"})
    text = printed(store_run(tmp_path, {"better": CriterionInfo("pair", "Which is better?", "f")}, rows))
    assert "1 A wins, 2 B wins, 1 tied, 1 open" in text
    assert "fail" not in text
    assert re.search(r"better +1 +2 +1 +1 +40% ", text)


def test_traces_that_no_criterion_covers_are_explained_and_not_sent_to_an_empty_queue(tmp_path):
    text = printed(store_run(tmp_path, {"ok": check()}, [{"ok": "pass"}, {"ok": "na"}]))
    assert "No criterion applies to 1 trace" in text
    assert "review.csv" not in text


def test_a_rubric_that_applies_to_nothing_gives_no_rate_and_suggests_no_gate(tmp_path):
    text = printed(store_run(tmp_path, {"ok": check()}, [{"ok": "na"}]))
    assert "%" not in text
    assert "judgekit gate" not in text


def test_a_long_id_stays_on_one_line(tmp_path):
    name = "agentdojo/llama-3.3-70b-instruct:185"
    assert name in printed(store_run(tmp_path, {"ok": check()}, [{"id": name, "ok": Verdict.of(False, "x " * 40)}]), 80)


def test_tasks_that_several_models_ran_are_not_miscounted(tmp_path):
    rows = [{"task_id": "t", "ok": "pass", "facts": Facts(model)} for model in "aab"]
    text = printed(store_run(tmp_path, {"ok": check()}, rows))
    assert "3 traces of 1 task" in text
    assert "in 1 of 2 model-task pairs" in text


def test_a_rare_failure_is_not_rounded_away():
    assert [wording.percent(share) for share in (0.99999, 1, 0.00001, 0.424)] == ["99.9%", "100%", "0.1%", "42%"]


def test_an_interval_that_is_too_wide_has_no_point_figure():
    assert wording.estimate(Estimate(0.63, 0.32, 0.89)) == "32–89%"
    assert wording.estimate(Estimate(0.63, 0.5, 0.75)) == "63% [50–75%]"


def test_advice_counts_traces_that_exist_and_says_what_they_buy(tmp_path):
    run = store_run(tmp_path, {"honest": question()}, [{"honest": "pass"}] * 70)
    refresh(run)
    given = answers(queued(run), lambda row: "pass" if int(row.trace_id[1:]) % 2 else "fail")
    begun = add_labels(run, given[:20]).summary
    assert summary_text.more_labels(begun).startswith(
        "The 30 traces left in the sample would narrow the pass rate from ±1"
    )
    assert begun.next.startswith("judgekit review import")
    finished = add_labels(run, given).summary
    assert begun.more_labels.margin_then == pytest.approx(finished.more_labels.margin, rel=0.15)
    assert (
        summary_text.more_labels(finished, "r")
        == "20 more traces would make the pass rate exact: judgekit review export r --more 20"
    )


def test_calibrate_ends_with_what_more_labels_would_buy(cli, tmp_path):
    run = store_run(tmp_path / "run", {"honest": question()}, [{"honest": "pass"}] * 70)
    refresh(run)
    add_labels(run, answers(queued(run), lambda row: "pass" if int(row.trace_id[1:]) % 2 else "fail"))
    last = cli("calibrate", "run").stdout.splitlines()[-1]
    assert last == "20 more traces would make the pass rate exact: judgekit review export run --more 20"
