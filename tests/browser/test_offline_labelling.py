"""The page that `review export` writes, and the same screen in report.html."""

import re
import shutil
from datetime import UTC, datetime, timedelta

import pytest

import judgekit as jk
from judgekit.model.label import Label
from judgekit.reports.worklist import Labelling
from tests.support.browsing import expect, open_trace, press, pressed, send_back, sign_in
from tests.support.judge_server import JudgeServer
from tests.support.judged import chat
from tests.support.reviewing import human_verdicts, load, refresh
from tests.support.viewing import said, to_label


@pytest.fixture
def page(new_page):
    return new_page(offline=True)


def opened(page, run, path, name):
    jk.export_review(run, path)
    page.goto("about:blank")
    page.goto(path.as_uri())
    return sign_in(page, name)


def test_the_file_holds_no_verdict_and_replaces_no_other(tmp_path):
    run = to_label(tmp_path / "run")
    jk.export_review(run, tmp_path / "ann.html")
    data = (tmp_path / "ann.html").read_text().split('id="data">')[1].split("</script>")[0]
    assert "Answer 3." in data
    assert [word for word in ("secret reason", "judge-x", '"pass"', "outcome", "verdict") if word in data] == []
    with pytest.raises(jk.InputError, match="not replaced"):
        jk.export_review(run, shutil.copy(run.path / "report.html", tmp_path / "mine.html"))


def test_each_answer_keeps_its_author_and_comes_back_whole(tmp_path, page):
    run = to_label(tmp_path / "run")
    trace = open_trace(opened(page, run, tmp_path / "ann.html", "Ann"))
    press(page, "n", ",")
    page.keyboard.type('=no, "yes"')
    page.fill("[name=step]", "7")
    press(page, "Enter", "n", "ArrowRight", "ArrowRight", "y")
    last = open_trace(page)
    page.goto("about:blank")
    page.goto((tmp_path / "ann.html").as_uri())
    assert (open_trace(sign_in(page, "Ann")), pressed(page)) == (last, ["yes"])
    first = send_back(page, tmp_path / "labels.csv")
    assert {row["note"] for row in load(first)} == {"", '\'=no, "yes"'}
    page.click("button:text-is('Ann')")
    press(sign_in(page, "Bo"), "y")
    second = send_back(page, tmp_path / "bo.csv")
    assert [row["annotator"] for row in load(second)] == ["Bo"]
    update = jk.import_labels(run, [first, second, shutil.copy(first, tmp_path / "labels (1).csv")])
    assert (update.new, update.problems) == (4, [])
    label = said(run)["ann", trace, "polite"]
    assert (label.answer, label.note, label.step) == ("no", '=no, "yes"', 7)
    expect(opened(page, run, tmp_path / "again.html", "Cy").locator(".progress")).to_contain_text("1 of 4 done")


def test_the_file_says_when_each_answer_was_given_and_in_which_sample(tmp_path, page):
    path, given = tmp_path / "ann.html", datetime(2030, 1, 2, tzinfo=UTC)
    jk.export_review(to_label(tmp_path / "run"), path)
    html = re.sub(r',"sample":"[\w-]*"', "", path.read_text())
    first, second = re.findall(r'"row":"(\w+)"', html)[:2]
    path.write_text(html.replace(f'"row":"{first}"', f'"row":"{first}","sample":"abc"'))
    page.clock.set_fixed_time(given)
    page.goto(path.as_uri())
    press(sign_in(page, "ann"), "y", "n")
    expected = {(f"{first}abc", "2030-01-02T00:00:00.000Z"), (second, "2030-01-02T00:00:00.001Z")}
    for hours in (1, 2):
        page.clock.set_fixed_time(given + timedelta(hours=hours))
        page.reload()
        assert pressed(sign_in(page, "ann")) == ["yes", "no"]
        assert {(row["row"], row["answered_at"]) for row in load(send_back(page, tmp_path / "labels.csv"))} == expected


def test_a_correction_is_later_than_the_answer_even_if_the_clock_has_gone_back(tmp_path, page):
    page.clock.set_fixed_time(datetime(2030, 1, 2, tzinfo=UTC))
    press(opened(page, to_label(tmp_path / "run"), tmp_path / "ann.html", "ann"), "y")
    page.clock.set_fixed_time(datetime(2030, 1, 1, tzinfo=UTC))
    page.reload()
    press(sign_in(page, "ann"), "1", "n")
    [row] = load(send_back(page, tmp_path / "labels.csv"))
    assert (row["label"], row["answered_at"]) == ("no", "2030-01-02T00:00:00.001Z")


def test_an_answer_that_is_cleared_after_it_was_sent_is_withdrawn(tmp_path, page):
    run = to_label(tmp_path / "run")
    press(opened(page, run, tmp_path / "ann.html", "ann"), "n")
    jk.import_labels(run, send_back(page, tmp_path / "labels.csv"))
    page.click("text=Go through from the start")
    page.click("text=clear >> visible=true")
    jk.import_labels(run, send_back(page, tmp_path / "labels (1).csv"))
    assert human_verdicts(run) == {}


def test_a_note_in_a_second_tab_keeps_the_answer_from_the_first(tmp_path, page):
    run = to_label(tmp_path / "run")
    opened(page, run, tmp_path / "ann.html", "ann")
    other = page.context.new_page()
    other.goto(page.url)
    sign_in(other, "ann")
    press(page, "n")
    other.fill("[name=note]", "curt")
    assert [(row["label"], row["note"]) for row in load(send_back(other, tmp_path / "labels.csv"))] == [("no", "curt")]


def test_a_run_with_no_transcripts_is_exported_with_a_warning(tmp_path, caplog):
    jk.export_review(run := to_label(tmp_path / "run"), tmp_path / "ann.html")
    assert "no transcripts" not in caplog.text
    (run.path / "traces.jsonl").unlink()
    jk.export_review(run, tmp_path / "ann.html")
    assert "no transcripts" in caplog.text


def test_another_run_saved_at_the_same_path_has_no_answers(tmp_path, page):
    press(opened(page, to_label(tmp_path / "first"), tmp_path / "ann.html", "ann"), "y")
    assert pressed(opened(page, to_label(tmp_path / "second"), tmp_path / "ann.html", "ann")) == []


def test_the_sides_of_pairs_are_shuffled_and_the_answers_are_not(tmp_path, page):
    sides = (
        [chat(f"{name}{n}", answer, task=f"task{n}") for n in range(16)]
        for name, answer in (("a", "Go away"), ("b", "Good day"))
    )
    with JudgeServer(lambda asked: "first") as server:
        run = jk.prefer(*sides, judge="judge-x", base_url=server.url, out=tmp_path / "run").finished.run
    opened(page, run, tmp_path / "ann.html", "ann")
    page.set_viewport_size({"width": 390, "height": 300})
    page.click("text=Second ↓")
    expect(page.get_by_text("First ↑")).to_be_in_viewport()
    page.set_viewport_size({"width": 1280, "height": 800})
    shown_first = set()
    for number in range(1, 17):
        expect(page.locator(".bar h1")).to_contain_text(f"Pair {number} ")
        left = page.inner_text(".sides > *")
        shown_first.add("Good day" in left)
        assert "Run A" not in page.inner_text("main")
        page.click(f".answers >> text={'first' if 'Good day' in left else 'second'}")
        page.keyboard.type(note := ("a is rude", "the tone", "short")[number % 3])
        assert page.input_value("[name=note]") == note
        press(page, "Enter", "Enter")
    expect(page.locator("h1")).to_have_text("All done")
    jk.import_labels(run, send_back(page, tmp_path / "labels.csv"))
    assert (shown_first, list(human_verdicts(run).values())) == ({True, False}, ["b"] * 16)
    refresh(run, [Label(grade.id, next(iter(grade.verdicts)), "a", "bo") for grade in run.grades()])
    with run.results() as now:
        labelling = Labelling(now)
    swapped = {item.id: item.swapped for item in labelling.worklist(queue_only=False).items}
    assert {item.id: item.questions[0].dispute.b_first for item in labelling.disputes()} == swapped


def test_a_conflict_between_files_is_settled_in_the_report(tmp_path, page):
    run = to_label(tmp_path / "run")
    refresh(run, [Label("t1", "polite", "no", "ann"), Label("t1", "polite", "yes", "bo")])
    page.goto(f"{(run.path / 'report.html').as_uri()}#settle?anyway")
    press(sign_in(page, "cy"), "n")
    jk.import_labels(run, send_back(page, tmp_path / "labels.csv"))
    assert (human_verdicts(run), said(run)["gold", "t1", "polite"].settled_by) == ({"t1/polite": "fail"}, "cy")
