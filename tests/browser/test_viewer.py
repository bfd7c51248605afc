"""`judgekit view` in a real Chromium."""

import json
import socket
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

import judgekit as jk
from judgekit.model.label import Label
from judgekit.model.trace import Config, TaskInfo
from tests.support.browsing import expect, highlighted, open_trace, press, pressed, sign_in
from tests.support.folders import run_command
from tests.support.judged import chat
from tests.support.reviewing import human_verdicts, load, refresh
from tests.support.stored_runs import question
from tests.support.viewing import answers_of, eventually, said, to_label, viewing

UNCOVERED = "e => { let {x, y} = e.getClientRects()[0]; return e.contains(document.elementFromPoint(x + 9, y + 9)) }"
PHONE = {"width": 390, "height": 720, "has_touch": True}
PHONE_ON_ITS_SIDE = {"width": 844, "height": 390, "has_touch": True}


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


@pytest.fixture(scope="module")
def five_questions(tmp_path_factory):
    texts = ["Short?", "Is this one so long that it takes several lines? " * 4, "Short?", "Short?", "Longer? " * 9]
    criteria = {f"q{n}": replace(question(), text=text) for n, text in enumerate(texts, 1)}
    run = to_label(tmp_path_factory.mktemp("five") / "run", criteria=criteria)
    with viewing(run.path) as started:
        yield run, started


@pytest.fixture
def at_five_questions(five_questions, new_page, request):
    """A new reviewer's page, and a function that gives what the run holds of theirs, by criterion."""
    run, viewer = five_questions
    name = request.node.name[-90:].lower()

    def start(**window):
        page = new_page(**window)
        page.goto(viewer.page("run", "review?id=t0"))

        def stored():
            expect(page.locator(".saved")).to_have_text("Saved")
            own = {key[2]: (one.answer, one.note, one.step) for key, one in said(run).items() if key[0] == name}
            return {criterion: given for criterion, given in own.items() if given != ("cleared", "", None)}

        return sign_in(page, name), stored

    return start


def posted_by(page):
    bodies = []
    page.on("request", lambda request: request.method == "POST" and bodies.append(request.post_data_json))
    return bodies


def test_answers_notes_tags_and_steps_are_saved_at_once_and_reach_the_figures(run, reviewer):
    page = reviewer("Ann")
    trace = open_trace(page)
    assert not any(word in page.inner_html("main") for word in ("secret reason", "judge-x", "<mark"))
    press(page, "]", "]", "]", "]")
    place = page.evaluate("scrollY")
    press(page, "s", "n", ",")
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


def test_anything_can_be_changed_cleared_and_undone(run, reviewer):
    page = reviewer("ann")
    trace = open_trace(page)
    page.keyboard.type("not sure you say so")
    assert (pressed(page), page.input_value("[name=note]")) == ([], "not sure you say so")
    press(page, "Escape", "n", "Backspace")
    assert (pressed(page), highlighted(page)) == ([], "polite")
    press(page, "y", "y", "n")
    assert pressed(page) == ["yes", "no"]
    press(page, "Enter", "n", "Control+z", "Control+z")
    assert (open_trace(page), pressed(page)) == (trace, ["yes", "yes"])
    press(page, "Control+z", "Control+z")
    assert answers_of(run, "ann") == {}
    assert said(run)["ann", trace, "polite"].note == "not sure you say so"


@pytest.mark.parametrize("delay", [0, 200])
def test_every_answer_key_is_one_answer_however_fast(at_five_questions, delay):
    page, stored = at_five_questions()
    page.keyboard.type("yynnx", delay=delay)
    assert [answer for _, (answer, _, _) in sorted(stored().items())] == ["yes", "yes", "no", "no", "na"]


def test_a_key_that_is_held_down_answers_once(at_five_questions):
    page, stored = at_five_questions()
    for _ in range(4):
        page.keyboard.down("y")
    assert stored() == {"q1": ("yes", "", None)}


@pytest.mark.parametrize(
    "note",
    [
        *("rude", "customer angry", "order 7 is unsaid", "said so", "2 tools", "404", '"sorry"', "Nasty", " nasty"),
        *(",nasty", "never asked", "not", "you", "user left", "unsure of it", "system", "extra fee", "every time"),
    ],
)
def test_a_word_straight_after_an_answer_is_its_note_and_answers_nothing(at_five_questions, note):
    page, stored = at_five_questions()
    page.keyboard.type(f"ynn{note}")
    press(page, "Enter", "y")
    assert stored() == {
        "q1": ("yes", "", None),
        "q2": ("no", "", None),
        "q3": ("no", note.lstrip(" ,"), None),
        "q4": ("yes", "", None),
    }


@pytest.mark.parametrize("note", ["ugly", "yawn", "x marks it"])
def test_a_word_after_the_last_answer_does_not_change_it(at_five_questions, note):
    page, stored = at_five_questions()
    page.keyboard.type(f"yyyyn{note}", delay=30)
    assert stored()["q5"] == ("no", note, None)


def test_a_word_after_a_clicked_answer_is_its_note(at_five_questions):
    page, stored = at_five_questions()
    page.click(".current .answers >> text=no")
    page.keyboard.type("never asked")
    assert stored() == {"q1": ("no", "never asked", None)}


def test_a_rare_word_that_begins_with_an_answer_key_is_shown_for_what_it_did_and_can_be_undone(at_five_questions):
    page, stored = at_five_questions()
    page.keyboard.type("nugly")
    expect(page.locator(".ballot .notice")).to_contain_text("This note is on q2, which you answered “unsure”")
    assert highlighted(page) == "q2"
    press(page, "Enter", "Control+z", "Control+z")
    assert stored() == {"q1": ("no", "", None)}


def test_steps_notes_and_tags_go_to_the_highlighted_question(at_five_questions):
    page, stored = at_five_questions()
    press(page, "n", "]", "]")
    assert highlighted(page) == "q2"
    expect(page.locator(".note-field")).to_have_text("Note on q2")
    press(page, "s")
    page.fill("[name=note]", "second")
    press(page, "Enter")
    page.keyboard.type("4fourth")
    assert highlighted(page) == "q4"
    press(page, "Enter", "y", ",")
    assert highlighted(page) == "q4"
    assert stored() == {"q1": ("no", "", None), "q2": ("cleared", "second", 2), "q4": ("yes", "fourth", None)}


@pytest.mark.parametrize("step", ["0", "999", "-1", "2.5"])
def test_a_step_that_the_trace_does_not_have_is_refused(at_five_questions, step):
    page, stored = at_five_questions()
    page.fill("[name=step]", "3")
    press(page, "Enter")
    page.locator("[name=step]").select_text()
    page.locator("[name=step]").press_sequentially(step)
    press(page, "Enter")
    page.wait_for_function("() => !Object.keys(localStorage).some((key) => key.includes(':unsent:'))")
    expect(page.locator(".saved")).to_have_text(f"Not saved. This trace has no step {step}.")
    press(page, "Escape")
    assert (page.input_value("[name=step]"), stored()) == ("3", {"q1": ("cleared", "", 3)})


@pytest.mark.parametrize("window", [PHONE, PHONE_ON_ITS_SIDE])
def test_every_tap_is_one_answer(at_five_questions, window):
    page, stored = at_five_questions(**window)
    for _ in range(5):
        expect(page.locator(".current .answers")).to_be_in_viewport(ratio=1)
        page.tap(".current .answers >> text=yes")
    assert len(stored()) == 5


@pytest.mark.parametrize("window", [PHONE, PHONE_ON_ITS_SIDE, {"height": 640, "has_touch": True}])
def test_a_double_tap_never_lands_on_the_next_question(at_five_questions, window):
    page, _ = at_five_questions(**window)
    for answered in range(1, 6):
        page.click(".moves .primary")  # Its warning goes at the first tap, and must move no button.
        button = page.locator(".current .answers button").first
        button.scroll_into_view_if_needed()
        box = button.bounding_box()
        for _ in range(2):
            page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        assert pressed(page) == ["yes"] * answered


def test_enter_says_what_is_left_before_it_leaves_and_presses_no_button_again(run, reviewer):
    page = reviewer("ann")
    trace = open_trace(page)
    page.hover(".step[data-step='2']")
    page.click(".step[data-step='2'] .at-fault")
    press(page, "y", "Enter")
    expect(page.locator(".ballot .notice")).to_contain_text("1 question still open. A skipped one counts as unknown")
    assert (open_trace(page), said(run)["ann", trace, "polite"].step) == (trace, 2)
    page.click(".bar >> text=Policy")
    press(page, "Escape", "Enter")
    expect(page.locator(".bar h1")).to_contain_text("Trace 2")
    press(page, "y", "y", "Enter", "Enter")
    expect(page.locator(".bar h1")).to_contain_text("Trace 3")


def test_a_key_changes_nothing_on_a_trace_that_is_being_left(run, reviewer):
    page, held = reviewer("ann"), []
    press(page, "y", "y")
    page.route("**/api/trace?*", lambda route: held.append(route))
    with page.expect_request("**/api/trace?*"):
        page.keyboard.press("Enter")
    page.keyboard.press("n")
    assert pressed(page) == ["yes", "yes"]
    held[0].continue_()
    expect(page.locator(".bar h1")).to_contain_text("Trace 2")
    assert list(answers_of(run, "ann").values()) == ["yes", "yes"]


def test_an_answer_is_posted_with_its_sample_and_the_time_when_it_was_given(viewer, new_page):
    work = viewer.api("work")
    first, second = work["work"]["items"][0]["questions"]
    first["sample"], second["sample"] = "-0123abcd", None
    page, given = new_page(), datetime(2026, 1, 2, tzinfo=UTC)
    page.route("**/api/work?*", lambda route: route.fulfill(json=work))
    page.route("**/api/answer?*", lambda route: route.abort())
    page.clock.set_fixed_time(given)
    page.goto(viewer.page("run", "review"))
    press(sign_in(page, "ann"), "y", "n")
    expect(page.locator(".saved")).to_contain_text("Not saved")
    page.clock.set_fixed_time(given + timedelta(hours=1))
    posted = posted_by(page)
    page.unroute("**/api/answer?*")
    expect(page.locator(".saved")).to_have_text("Saved")
    assert {(body["row"], body["sample"], body["time"]) for body in posted} == {
        (first["row"], "-0123abcd", "2026-01-02T00:00:00.000Z"),
        (second["row"], "", "2026-01-02T00:00:00.001Z"),
    }


def test_one_reviewer_in_two_browsers_adds_to_an_answer_and_never_erases_it(run, reviewer):
    first, second = reviewer("ann"), reviewer("ann")
    press(first, "n")
    second.fill("[name=note]", "curt")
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


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_a_kill_loses_no_answer_and_the_reviewer_comes_back_to_where_they_were(run, new_page):
    page, port = new_page(), free_port()
    with viewing(run.path, default_port=port) as first:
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
    with viewing(run.path, default_port=port) as second:
        page.context.new_page().goto(second.url)
        expect(page.locator(".saved")).to_have_text("Saved")
        eventually(lambda: len(human_verdicts(run)) == 2)
        elsewhere = new_page()
        elsewhere.goto(second.page(view="review"))
        assert (open_trace(sign_in(elsewhere, "ANN")), pressed(elsewhere)) == (trace, ["no", "yes"])


def test_a_second_viewer_takes_a_later_port(run):
    port = free_port()
    with viewing(run.path, default_port=port) as first, viewing(run.path, default_port=port) as second:
        assert port == first.port < second.port < port + 20


def test_unsent_answers_can_be_downloaded_when_the_viewer_stays_gone(run, viewer, reviewer, tmp_path):
    page = reviewer("ann")
    trace = open_trace(page)
    press(page, "n")
    expect(page.get_by_text("Download unsent answers")).to_be_hidden()
    viewer.process.kill()
    viewer.process.wait()
    page.keyboard.type("yfalse total")
    with page.expect_download() as download:
        page.click("text=Download unsent answers")
    download.value.save_as(file := tmp_path / download.value.suggested_filename)
    assert [(row["label"], row["note"]) for row in load(file)] == [("yes", "false total")]
    jk.import_labels(run, file)
    assert answers_of(run, "ann") == {(trace, "polite"): "no", (trace, "lies"): "yes"}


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
    eventually(lambda: jk.Calibration.load(run.path).criteria["polite"].fp == 2)


@pytest.mark.parametrize("window", [PHONE, {"width": 853, "height": 533}])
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


def test_a_good_trace_takes_one_key_and_a_failure_a_reason_and_a_kind(tmp_path, new_page):
    kind = replace(question(pass_if="no"), explains="overall")
    run = to_label(tmp_path / "run", criteria={"overall": question(), "rude": kind, "late": kind})
    with viewing(run.path) as started:
        page = new_page()
        page.goto(started.page("run", "review"))
        sign_in(page, "ann")
        expect(page.locator(".question")).to_have_count(1)
        expect(page.locator(".kinds")).to_have_count(0)
        page.keyboard.press("y")
        expect(page.locator("h1")).to_contain_text("Trace 2")
        page.keyboard.type("n2")
        expect(page.get_by_role("button", name="late")).to_have_attribute("aria-pressed", "true")
        page.keyboard.type("came a week after")
        expected = [("no", "came a week after", ("late",)), ("yes", "", ())]
        eventually(lambda: sorted((one.answer, one.note, one.tags) for one in said(run).values()) == expected, 20)
        expect(page.locator("h1")).to_contain_text("Trace 2")
