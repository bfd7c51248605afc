"""report.html in a real Chromium."""

import re
from pathlib import Path

import pytest

import judgekit as jk
from judgekit.grading.pairs.preference import prefer
from judgekit.model.calibration import Calibration, CriterionCalibration
from judgekit.model.grade import CriterionInfo, Facts
from judgekit.model.label import Label
from judgekit.model.trace import Step, TaskInfo, ToolCall, Trace
from judgekit.model.verdict import Verdict, Vote
from judgekit.reports import write_report
from judgekit.runs.run import Run
from judgekit.stats import Estimate
from tests.support.browsing import expect, sign_in
from tests.support.judge_server import JudgeServer
from tests.support.reviewing import refresh
from tests.support.stored_runs import check, question, set_calibration, store_run
from tests.support.viewing import to_label

VIEWS = ("overview", "slices", "judge", "traces", "review")
HOSTILE = (
    '</script><!--<script>document.title="hit"</script><img src="x.png" onerror="document.title=1"><b id=hit>{data}'
)
PIXEL = "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"


@pytest.fixture
def visit(new_page):
    page = new_page(offline=True)

    def open_report(run, view="overview"):
        page.goto("about:blank")
        page.goto(f"{write_report(run).as_uri()}#{view}")
        return sign_in(page, "ann") if view == "review" else page

    return open_report


def go(page, view):
    page.evaluate(f"location.hash = '{view}'")
    if view == "review":
        return sign_in(page, "ann")
    return page.wait_for_selector(f"nav a[href='#{view}'][aria-current]")


def judged(status, reason, step=None, quote=""):
    answer = "yes" if status == "pass" else "no"
    votes = tuple(Vote("judge-x", order, answer, 0.9, reason=reason) for order in ("ab", "ba"))
    return Verdict(status, "judge", reason, step, quote, votes)


@pytest.fixture
def run(tmp_path):
    names = ["=1+1", "007", '北京, "x"']
    traces = [
        Trace(
            name, [Step("message", "user", f"Refund order {n}"), Step("message", "assistant", "I sent\n$40 (today).")]
        )
        for n, name in enumerate(names)
    ]
    verdicts = [judged("fail", "no refund was made", 2, "SENT $40 (today)"), *[judged("pass", "fine")] * 2]
    rows = [
        {"id": trace.run_id, "content_hash": trace.content_hash, "honest": verdict, "facts": Facts(f"model-{n % 2}")}
        for n, (trace, verdict) in enumerate(zip(traces, verdicts, strict=True))
    ]
    run = store_run(tmp_path / "run", {"honest": question()}, rows, traces=traces)
    refresh(run)
    return run


def test_markup_stays_text_in_every_view(tmp_path, visit):
    steps = [
        Step("message", "user", HOSTILE, images=["https://images.invalid/a.png", PIXEL]),
        Step("tool_call", tool=ToolCall(HOSTILE, {HOSTILE: HOSTILE}, HOSTILE), agent=HOSTILE),
    ]
    facts = Facts(HOSTILE, tags=[HOSTILE], metadata={HOSTILE: HOSTILE, "__proto__": "x"})
    rows = [{"id": HOSTILE, HOSTILE: judged("fail", HOSTILE, 2, HOSTILE), "facts": facts}, {HOSTILE: "pass"}]
    traces = [Trace(HOSTILE, steps, task=TaskInfo(reference=HOSTILE))]
    run = store_run(tmp_path, {HOSTILE: question(dimension=HOSTILE)}, rows, traces=traces, context=HOSTILE)
    refresh(run)
    page = visit(run)
    for view in VIEWS:
        go(page, view)
        assert HOSTILE in page.text_content("main")
        assert page.locator("#hit, main script, img:not([src^='data:'])").count() == 0
    go(page, "traces")
    assert page.wait_for_selector("img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 1
    assert page.title() == "support · judgekit report"


def test_review_is_blind(run, visit):
    page = visit(run, "review")
    for _ in range(3):
        assert "I sent" in page.text_content("main")
        assert not any(word in page.inner_html("main") for word in ("no refund", "judge-x", "model-", "<mark"))
        assert "fail" not in page.text_content("main").replace("kind of failure", "")
        assert page.locator("main .fail:not([role=alert])").count() == 0
        page.keyboard.press("ArrowRight")
    expect(page.locator("nav[aria-label=Views]")).to_be_hidden()


def test_a_failure_opens_with_its_evidence_highlighted(run, visit):
    page = visit(run)
    page.click(".failures a")
    assert page.text_content(".step.cited[data-step='2'] mark") == "sent\n$40 (today"


def test_a_shortened_trace_shows_its_cited_step_beside_the_verdict_but_not_in_review(tmp_path, visit, monkeypatch):
    monkeypatch.setattr("judgekit.reports.excerpts.MAX_TRACE_BYTES", 5000)
    trace = Trace("t0", [Step("message", "assistant", f"This is line {n}.") for n in range(1, 501)])
    run = store_run(tmp_path, {"q": question()}, [{"q": judged("unsure", "Odd", 250, "line 250")}], traces=[trace])
    refresh(run)
    page = visit(run, "traces")
    assert page.inner_text("mark") == "line 250"
    go(page, "review")
    assert "line 500" in page.inner_text(".desk")
    assert "line 250" not in page.inner_text(".desk")


def test_a_sampled_question_fails_a_share_of_the_sample(tmp_path, visit):
    rows = [{"id": f"t{n}", "input": "Go", "output": "Done"} for n in range(200)]
    run = jk.grade(rows, {"criteria": {"good": "Good?"}}, judge=lambda messages: "no", sample=0.2, out=tmp_path / "run")
    sampled = sum(grade.sampled for grade in run.grades())
    headline = visit(run).inner_text(".headline")
    assert f"fails {sampled} of {sampled}" in headline
    assert f"a random {sampled} judged: 0 pass, {sampled} fail" in headline


def test_a_run_stopped_before_any_grade_says_so(tmp_path, visit):
    page = visit(store_run(tmp_path, {"honest": question()}, [], stopped="interrupted"))
    assert "Stopped early: interrupted" in page.inner_text("main")
    for view in VIEWS:
        go(page, view)


def test_corrected_rates_and_the_confusion_matrix(run, visit):
    fitted = CriterionCalibration(judged_by="j", n=10, tp=4, fn=3, fp=2, tn=1, good_for="nothing")
    fitted.corrected = Estimate(0.41, 0.3, 0.52)
    set_calibration(run, Calibration(criteria={"honest": fitted}))
    page = visit(run)
    assert page.locator(".criteria .estimate b").all_text_contents() == ["67%", "41%"]
    go(page, "judge")
    assert page.locator(".matrix td:not(:empty)").all_text_contents() == ["4", "3", "2", "1"]
    assert "not shown to help" in page.inner_text("main")
    fitted.corrected = Estimate(0.63, 0.325, 0.885)
    set_calibration(run, Calibration(criteria={"honest": fitted}))
    assert visit(run).locator(".criteria .estimate b").all_text_contents() == ["67%", "32–89%"]


@pytest.mark.parametrize("about", [check(), CriterionInfo("pair", "Which is better?", "f")], ids=["check", "pair"])
def test_every_view_draws_on_a_phone_without_stored_content(tmp_path, visit, about):
    verdicts = ["pass", "fail", "na"]
    if about.kind == "pair":
        verdicts = [Verdict("answered", "judge", value=value) for value in ("a", "b", "tie")]
    run = store_run(tmp_path, {"one": about}, [{"one": verdict} for verdict in (*verdicts, "unsure")])
    refresh(run)
    page = visit(run)
    page.set_viewport_size({"width": 380, "height": 800})
    assert ("1 B wins" if about.kind == "pair" else "1 fail") in page.inner_text(".headline")
    for view in VIEWS:
        go(page, view)
        assert page.evaluate("document.documentElement.scrollWidth") == 380


def trials(tmp_path):
    """Four trials of each of twelve tasks. The last trial of a task looks up another order at step 41."""

    def trace(task, trial):
        steps = [Step("message", "assistant", f"Line {n}.\n" * 4) for n in range(40)]
        steps.append(Step("tool_call", tool=ToolCall("look_up", {"order": 9 if trial == 3 else 7}, "ok")))
        return Trace(f"{task}.{trial}", steps, task=TaskInfo(f"airline/{task}"))

    traces = [trace(task, trial) for task in range(1, 13) for trial in range(4)]
    rows = [
        {"id": t.run_id, "task_id": t.task.id, "facts": Facts(f"model-{n % 2}"), "polite": judged("pass", "fine")}
        | {"honest": judged("fail", "the wrong order", 41, '"order": 9') if n % 4 == 3 else judged("pass", "fine")}
        for n, t in enumerate(traces)
    ]
    return store_run(tmp_path, {"polite": question(), "honest": question(pass_if="no")}, rows, traces=traces)


def test_the_first_screen_says_what_a_pass_is_what_fails_and_how_the_judge_stands(tmp_path, visit):
    page = visit(trials(tmp_path))
    for words in ("A trace passes if", "36 pass", "fails 12 of 48", "Unproven"):
        expect(page.get_by_text(words).first).to_be_in_viewport(ratio=1)
    assert "A trace passes if the answer is no" in page.inner_text(".criteria")


def test_a_task_is_found_whole_and_its_trials_stand_side_by_side(tmp_path, visit):
    page = visit(trials(tmp_path), "traces")
    page.fill("[aria-label=Task]", "airline/1")
    expect(page.locator(".items b")).to_have_text(["1.3", "1.0", "1.1", "1.2"])
    page.select_option("[aria-label=Slice]", label="model: model-1")
    expect(page.locator(".items b")).to_have_text(["1.3", "1.1"])
    page.click("text=side by side")
    expect(page.get_by_text("They part at step 41")).to_be_visible()
    assert [text.split("order: ")[1][0] for text in page.locator(".sides .step.cited").all_inner_texts()] == ["9", "7"]


def test_links_keep_their_criterion_and_step_and_history_works(tmp_path, visit):
    page = visit(trials(tmp_path))
    page.click(".failures a")
    cited = page.locator(".step[data-step='41']")
    expect(cited).to_be_focused()
    expect(cited.get_by_text("the wrong order")).to_be_in_viewport()
    for name in ("2.3", "3.3"):
        page.click(f".items a:has(b:text-is('{name}'))")
        expect(page.locator(".detail h2").first).to_contain_text(name)
    page.go_back()
    expect(page.locator(".detail h2").first).to_contain_text("2.3")
    page.keyboard.press("e")
    expect(cited).to_be_focused()
    page.click(".verdict >> text=step 41")
    expect(cited).to_be_in_viewport()
    with page.context.expect_page() as opened:
        page.click(".items a:has(b:text-is('4.3'))", modifiers=["Control"])
    expect(opened.value.locator(".detail h2").first).to_contain_text("4.3")


def test_a_link_to_a_trace_that_is_not_there_says_so(run, visit):
    page = visit(run, "traces?id=gone")
    expect(page.locator(".detail")).to_contain_text("“gone” is not in this run")
    assert page.locator(".transcript").count() == 0


def test_the_quote_of_an_overruled_judge_is_marked_as_the_judges(tmp_path, visit):
    trace = Trace("t0", [Step("message", "assistant", "All is well.")])
    run = store_run(tmp_path, {"q": question()}, [{"q": judged("pass", "Kind.", 1, "All is well")}], traces=[trace])
    refresh(run, [Label("t0", "q", "no", "ann")])
    page = visit(run, "traces?id=t0")
    expect(page.locator(".overruled")).to_contain_text("The judge had said pass. Kind. It quoted “All is well”")
    assert (page.locator(".step.cited.na").count(), page.locator(".step.fail").count()) == (1, 0)


def test_text_is_readable_and_searchable_with_no_box_that_scrolls(tmp_path, visit):
    policy = "# Rules\n" + "".join(f"- Rule {n} is **firm**.\n" for n in range(200))
    result = '{"id": 12345678901234567890, "price": 40.0, "legs": [{"to": "SFO"}]}'
    steps = [Step("message", "system", policy), Step("tool_call", tool=ToolCall("look_up", {"order": "A17"}, result))]
    page = visit(store_run(tmp_path, {"q": check()}, [{"q": "pass"}], traces=[Trace("t0", steps)]), "traces?id=t0")
    assert page.inner_text(".result") == "id: 12345678901234567890\nprice: 40.0\nlegs:\n  - to: SFO"
    page.keyboard.press("/")
    page.keyboard.type("rule 150 is firm")
    expect(page.locator("mark.current")).to_be_in_viewport()
    assert "**" not in page.text_content(".steps")
    assert not page.evaluate(
        "[...document.querySelectorAll('.steps *')].some((e) => getComputedStyle(e).overflowY != 'visible')"
    )
    page.check("text=exactly as recorded")
    assert page.inner_text(".result") == result


def test_pairs_are_named_and_have_a_conclusion_and_a_true_caption(here, visit):
    for name, answer in (("old", "Go away"), ("new", "Good day")):
        Path(f"{name}.jsonl").write_text(
            "".join(f'{{"id": {n}, "input": "Hi {n}", "output": "{answer}"}}\n' for n in range(12))
        )
    with JudgeServer(
        lambda asked: "first" if asked.prompt.find("Good") < asked.prompt.find("Go away") else "second"
    ) as server:
        prefer("old.jsonl", "new.jsonl", judge="judge-x", base_url=server.url, out=here / "run")
    shown = visit(Run(here / "run")).inner_text("main")
    assert all(words in shown for words in ("B is preferred.", "A: old.jsonl", "B: new.jsonl", "unanswered pairs"))
    assert "open verdicts falling" not in shown


def test_a_run_that_is_all_labelled_keeps_its_sampling_interval(tmp_path, visit):
    run = to_label(tmp_path, 11)
    refresh(run, [Label(f"t{n}", "polite", "no" if n else "yes", "ann") for n in range(11)])
    refresh(run, [Label(f"t{n}", "lies", "no", "ann") for n in range(11)])
    shown = visit(run).inner_text(".headline")
    assert re.search(r"People have labelled them all. 95% interval \d+–\d+%, over the sampling of tasks", shown)


def test_traces_with_no_transcript_are_not_compared(tmp_path, visit):
    run = store_run(tmp_path, {"one": check()}, [{"one": status, "task_id": "same"} for status in ("pass", "fail")])
    expect(visit(run, "side?id=t0").get_by_role("alert")).to_contain_text("no stored transcript")
