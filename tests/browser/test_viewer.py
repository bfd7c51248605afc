"""`judgekit view` in a real Chromium."""

import json

import pytest
from msgspec.structs import replace

import judgekit as jk
from judgekit.model.label import Label
from judgekit.model.trace import Config, TaskInfo
from tests.support.browsing import expect, open_trace, press, pressed, sign_in
from tests.support.folders import run_command
from tests.support.judged import chat
from tests.support.reviewing import human_verdicts, refresh
from tests.support.viewing import answers_of, eventually, said, to_label, viewing

UNCOVERED = "e => { let {x, y} = e.getClientRects()[0]; return e.contains(document.elementFromPoint(x + 9, y + 9)) }"


@pytest.fixture
def run(tmp_path):
    return to_label(tmp_path / "run")


@pytest.fixture
def viewer(run):
    with viewing(run.path.parent) as started:
        yield started


@pytest.fixture
def reviewer(viewer, new_page):
    def start(name, view="review", run="run", **window):
        page = new_page(**window)
        page.goto(viewer.page(run, view))
        return sign_in(page, name)

    return start


def test_answers_notes_tags_and_steps_are_saved_at_once_and_reach_the_figures(run, reviewer):
    page = reviewer("Ann")
    trace = open_trace(page)
    assert not any(word in page.inner_html("main") for word in ("secret reason", "judge-x", "<mark"))
    press(page, "]", "]", "]", "]")
    place = page.evaluate("scrollY")
    press(page, "n", "s", ",")
    page.keyboard.type("curt, and no thanks")
    page.fill("[name=tags]", "tone, Tone of voice")
    press(page, "Enter", "y")
    assert page.evaluate("scrollY") == place > 0
    expect(page.locator(".saved")).to_have_text("Saved")
    first, second = (said(run)["ann", trace, name] for name in ("polite", "lies"))
    assert (first.answer, first.note, first.step, first.tags) == (
        "no",
        "curt, and no thanks",
        4,
        ("tone", "Tone of voice"),
    )
    assert (second.answer, second.note) == ("yes", "")
    expect(page.locator(".progress")).to_contain_text("1 of 4 done")
    eventually(lambda: len(human_verdicts(run)) == 2)
    assert next(run.grades([trace])).verdicts["polite"].step == 4
    page.click("text=Results")
    expect(page.locator(".headline")).to_contain_text("1 fail")


def test_slips_answer_nothing_and_anything_can_be_undone(run, reviewer):
    page = reviewer("ann")
    trace = open_trace(page)
    page.keyboard.type("not sure you say so", delay=20)
    assert (pressed(page), page.input_value("[name=note]")) == ([], "not sure you say so")
    press(page, "Escape")
    page.keyboard.type("yy")
    press(page, "Escape")
    assert pressed(page) == ["yes"]
    press(page, "n", "y")
    assert pressed(page) == ["yes", "no"]
    press(page, "Backspace")
    assert pressed(page) == ["yes"]
    press(page, "Enter", "n", "Control+z", "Control+z")
    assert (open_trace(page), pressed(page)) == (trace, ["yes", "no"])
    press(page, "Control+z", "Control+z")
    eventually(lambda: answers_of(run, "ann") == {})
    assert said(run)["ann", trace, "polite"].note == "not sure you say so"


@pytest.mark.parametrize(
    ("note", "delay"),
    [
        ("customer angry", 60),
        ("policy", 60),
        ("zero", 60),
        ("Nope", 60),
        ("u never said", 60),
        ("2 tools", 60),
        ("unsure of it", 430),
    ],
)
def test_words_typed_after_an_answer_are_its_note_at_any_pace(run, reviewer, note, delay):
    page = reviewer("ann")
    press(page, "y")
    page.wait_for_timeout(delay * 2)
    page.keyboard.type(note, delay=delay)
    assert (pressed(page), page.input_value("[name=note]")) == (["yes"], note)
    press(page, "Enter")
    expect(page.locator(".saved")).to_have_text("Saved")
    given = [(one.criterion, one.answer, one.note, one.step) for one in said(run).values()]
    assert [one for one in given if one[1:] != ("cleared", "", None)] == [("polite", "yes", note, None)]


def test_a_slow_double_tap_answers_once_and_moves_on_once(reviewer):
    page = reviewer("ann", width=390, height=720, has_touch=True)

    def tap_twice(button):
        box = page.locator(button).first.bounding_box()
        for _ in range(2):
            page.touchscreen.tap(box["x"] + 9, box["y"] + 9)
            page.wait_for_timeout(320)

    tap_twice(".question.current .answers button")
    assert pressed(page) == ["yes"]
    tap_twice(".moves .primary")
    expect(page.locator(".bar h1")).to_contain_text("Trace 2")
    page.tap(".question.current .answers button")
    tap_twice(".moves >> text=Undo")
    expect(page.locator(".bar h1")).to_contain_text("Trace 2")
    assert pressed(page) == []


@pytest.mark.parametrize(("keys", "given"), [("yyn", ["yes", "yes"]), ("nny", ["no", "no"]), ("nnn", ["no", "no"])])
def test_a_quick_run_of_keys_never_shifts_an_answer_to_another_question(reviewer, keys, given):
    page = reviewer("ann")
    page.keyboard.type(keys, delay=60)
    assert pressed(page) == given


def test_one_reviewer_in_two_browsers_adds_to_an_answer_and_never_erases_it(run, reviewer):
    first, second = reviewer("ann"), reviewer("ann")
    press(first, "n")
    second.fill("[name=note]", "curt")
    second.fill("[name=step]", "999")
    expect(second.locator("[name=step]")).to_have_attribute("aria-invalid", "true")
    press(second, "Enter")
    expect(second.locator(".saved")).to_have_text("Saved")
    assert [(one.answer, one.note, one.step) for one in said(run).values()] == [("no", "curt", None)]
    second.evaluate("dispatchEvent(new Event('focus'))")
    eventually(lambda: pressed(second) == ["no"])
    press(second, "1", "y")
    first.evaluate("dispatchEvent(new Event('focus'))")
    eventually(lambda: pressed(first) == ["yes"])
    press(first, "Control+z")
    assert list(answers_of(run, "ann").values()) == ["yes"]


def test_a_trace_is_claimed_by_one_reviewer_at_a_time(viewer):
    asked = [("ann", "t0"), ("bo", "t0"), ("ann", "t1"), ("bo", "t0")]
    assert [viewer.api("claim", reader=name, id=trace) for name, trace in asked] == [True, False, True, True]


def test_two_reviewers_keep_their_own_answers_and_share_the_work(run, reviewer):
    ann, bo = reviewer("ann"), reviewer("bo")
    first = open_trace(ann)
    expect(bo.locator(".bar h1")).to_contain_text("Trace 2")
    press(ann, "y", "n", "Enter")
    expect(ann.locator(".bar h1")).to_contain_text("Trace 3")
    press(ann, "y", "n")
    press(bo, "ArrowLeft")
    assert (open_trace(bo), pressed(bo)) == (first, [])
    press(bo, "n", "n", "Enter")
    expect(bo.locator(".bar h1")).to_contain_text("Trace 2")
    assert answers_of(run, "bo") == {(first, "polite"): "no", (first, "lies"): "no"}
    assert len(answers_of(run, "ann")) == 4
    ann.click("button:text-is('ann')")
    ann.fill("[name=annotator]", " Gold")
    press(ann, "Enter")
    expect(ann.get_by_role("alert")).to_contain_text("kept for settling")
    assert pressed(sign_in(ann, "cy")) == []


def test_two_runs_of_the_same_traces_keep_their_own_answers(run, viewer, reviewer):
    other = to_label(run.path.parent / "other")
    page = reviewer("ann")
    press(page, "y")
    page.goto(viewer.page("other", "review"))
    assert pressed(sign_in(page, "ann")) == []
    press(page, "n")
    assert [list(answers_of(one, "ann").values()) for one in (run, other)] == [["yes"], ["no"]]


def test_a_kill_loses_no_answer_and_the_reviewer_comes_back_to_where_they_were(run, new_page):
    page = new_page()
    page.on("dialog", lambda dialog: dialog.accept())
    with viewing(run.path) as first:
        page.goto(first.page(view="review"))
        press(sign_in(page, "ann"), "ArrowRight", "ArrowRight")
        trace = open_trace(page)
        page.keyboard.press("n")
        expect(page.locator(".saved")).to_have_text("Saved")
        first.process.kill()
        first.process.wait()
        press(page, "y", "Enter")
        expect(page.locator(".saved")).to_contain_text("Not saved")
        assert answers_of(run, "ann") == {(trace, "polite"): "no"}
    with viewing(run.path, "--port", first.port) as second:
        page.goto(second.page(view="review"))
        eventually(lambda: len(human_verdicts(run)) == 2)
        elsewhere = new_page()
        elsewhere.goto(second.page(view="review"))
        assert (open_trace(sign_in(elsewhere, "ANN")), pressed(elsewhere)) == (trace, ["no", "yes"])


def test_disagreements_are_settled_after_the_sample_without_flattering_the_judge(run, reviewer):
    refresh(
        run,
        [Label("t0", "polite", "no", "ann"), Label("t1", "polite", "no", "ann"), Label("t1", "polite", "yes", "bo")],
    )
    page = reviewer("cy", "settle")
    expect(page.locator("h1")).to_have_text("Finish the sample first")
    assert "secret reason" not in page.text_content("main")
    page.click("text=Settle now")
    expect(page.locator(".opinions li")).to_contain_text(["ann: no", "bo: yes", "the judge: yes"])
    press(page, "n", "Enter")
    expect(page.locator(".opinions li")).to_contain_text(["ann: no", "the judge: yes"])
    press(page, "y", "Enter")
    expect(page.locator("h1")).to_have_text("Nothing is left to settle")
    eventually(lambda: human_verdicts(run) == {"t0/polite": "pass", "t1/polite": "fail"})
    assert said(run)["gold", "t0", "polite"].settled_by == "cy"
    assert jk.Calibration.load(run.path).criteria["polite"].fp == 2


@pytest.mark.parametrize("window", [{"width": 390, "height": 720, "has_touch": True}, {"width": 853, "height": 533}])
def test_the_question_and_the_transcript_share_a_phone_or_a_zoomed_screen(run, reviewer, window):
    page = reviewer("ann", **window)
    step = page.locator(".step[data-step='15']")
    step.evaluate("step => step.scrollIntoView()")
    for part in (
        step.locator(".result"),
        page.locator(".question.current .asked"),
        page.locator(".question.current .answers"),
    ):
        expect(part).to_be_in_viewport(ratio=1)
        assert part.evaluate(UNCOVERED)
    page.dblclick(".question.current .answers button")
    assert (pressed(page), page.evaluate("document.documentElement.scrollWidth")) == (["yes"], window["width"])
    place = page.evaluate("scrollY")
    page.click("text=Policy >> visible=true >> nth=0")
    page.fill("dialog input", "rule 70")
    expect(page.locator("dialog mark")).to_be_in_viewport()
    page.click("dialog button")
    assert page.evaluate("scrollY") == place


def test_runs_are_listed_compared_gated_and_followed_over_time(here, new_page):
    for name, wrong in (("base", ()), ("new", range(12))):
        traces = [
            chat(f"{name}{n}", "No." if n in wrong else "Yes.", task=f"task{n}", request=f"Ask {n}") for n in range(120)
        ]
        jk.grade(
            traces, jk.Rubric(criteria=[{"id": "agrees", "check": {"answer_contains": "Yes"}}]), out=f"runs/{name}"
        )
    assert run_command("run zero-result unknown-tool --harness reference -o runs/deep/harness") == 0
    page = new_page()
    with viewing("runs") as viewer:
        page.goto(viewer.url)
        assert sorted(page.locator("h2").all_inner_texts()) == ["base", "deep/harness", "new"]
        page.click("h2 >> text=new")
        page.click("nav >> text=Traces")
        page.click("text=Show more")
        expect(page.locator(".items a")).to_have_count(100)
        page.fill("[aria-label=Search]", "ASK 119")
        expect(page.locator(".items b")).to_have_text(["new119"])
        page.click("text=Compare and gate")
        page.select_option("[aria-label=Baseline]", "base")
        expect(page.locator("main")).to_contain_text("is a significant drop")
        page.click("a:text-is('task3')")
        expect(page.locator(".sides .cited .text")).to_have_text(["No.", "Yes."])
        page.click("nav >> text=Trends")
        expect(page.locator("h1")).to_have_text("Trends by week")
        page.goto(viewer.page("deep/harness", "harness"))
        expect(page.locator("main")).to_contain_text("task success")


def test_a_page_from_another_server_can_neither_read_nor_answer(run, viewer, new_page):
    ask = viewer.api("work")["work"]["items"][0]
    answer = {
        "row": ask["questions"][0]["row"],
        "trace_id": ask["id"],
        "criterion": "polite",
        "label": "no",
        "annotator": "x",
    }
    page = new_page()
    with viewing(run.path) as other:
        page.goto(f"http://127.0.0.1:{other.port}/")
        attempt = "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body}).catch(() => {})"
        page.evaluate(attempt, [f"{viewer.url}api/answer?run=run", json.dumps(answer)])
        assert "Open the whole address" in page.inner_text("body")
    assert said(run) == {}


def test_items_are_answered_one_by_one_and_what_a_question_hides_stays_hidden_until_it_is_done(tmp_path, new_page):
    task = TaskInfo(reference="THE REFERENCE", context=["A source."])
    trace = replace(
        chat("t", "One thing. Another thing."), task=task, config=Config(tool_descriptions={"find": "Finds it."})
    )
    criteria = {
        "right": "Does it match {{ reference }}?",
        "faithful": {"each": "claims", "question": "Supported? {{ item }}", "hide": "reference"},
    }
    run = jk.grade([trace], jk.Rubric(criteria=criteria), out=tmp_path / "run")
    with viewing(tmp_path) as viewer:
        page = new_page()
        page.goto(viewer.page("run", "review"))
        sign_in(page, "Ann")
        expect(page.locator(".question.current")).to_contain_text("Supported? One thing.")
        assert "find: Finds it." in page.inner_text("main")
        for key in "yn":
            assert "THE REFERENCE" not in page.inner_html("main")
            press(page, key)
        expect(page.locator(".transcript")).to_contain_text("THE REFERENCE")
        eventually(lambda: [item.status for item in next(run.grades()).verdicts["faithful"].items] == ["pass", "fail"])
        page.goto(viewer.page("run", "traces?id=t"))
        expect(page.locator(".verdict li").last).to_contain_text("Another thing.")
    assert next(run.grades()).outcome == "fail"
