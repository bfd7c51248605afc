"""report.html in a real Chromium."""

import csv
import re
import shutil

import pytest

from judgekit.calibration import Calibration, CriterionCalibration
from judgekit.pairwise.preference import prefer
from judgekit.records.grade import CriterionInfo, Facts
from judgekit.records.trace import Step, Task, ToolCall, Trace
from judgekit.records.verdict import Verdict, Vote
from judgekit.reports import write_report
from judgekit.runs.run import Run
from judgekit.stats import Estimate
from tests.support.judge_server import JudgeServer
from tests.support.reviewing import refresh
from tests.support.stored_runs import check, question, store_run

playwright = pytest.importorskip("playwright.sync_api")

VIEWS = ("overview", "slices", "judge", "traces", "review")
HOSTILE = (
    '</script><!--<script>document.title="hit"</script><img src="x.png" onerror="document.title=1"><b id=hit>{data}'
)
PIXEL = "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("needs Chromium on PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture
def visit(browser):
    """Open a run's report offline. The test fails on any script error, policy violation or request."""
    context = browser.new_context(offline=True)
    context.set_default_timeout(15_000)
    page, mishaps = context.new_page(), []
    page.on("pageerror", mishaps.append)
    page.on("console", lambda message: mishaps.append(message.text))
    page.on("request", lambda request: request.url.endswith("report.html") or mishaps.append(request.url))

    def open_report(run, view="overview"):
        page.goto("about:blank")
        page.goto(f"{write_report(run).as_uri()}#{view}")
        return page

    yield open_report
    context.close()
    assert mishaps == []


def judged(status, reason, step=None, quote=""):
    answer = "yes" if status == "pass" else "no"
    votes = tuple(Vote("judge-x", order, answer, 0.9, reason=reason) for order in ("ab", "ba"))
    return Verdict(status, "judge", reason, step, quote, votes)


def go(page, view):
    page.click(f"nav a[href='#{view}']")
    page.wait_for_selector(f"nav a[href='#{view}'][aria-current]")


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
    traces = [Trace(HOSTILE, steps, task=Task(reference=HOSTILE))]
    run = store_run(tmp_path, {HOSTILE: question(dimension=HOSTILE)}, rows, traces=traces, context=HOSTILE)
    refresh(run)
    page = visit(run)
    for view in VIEWS:
        go(page, view)
        assert HOSTILE in page.text_content("main")
        assert page.locator("#hit, main script, img:not([src^='data:'])").count() == 0
    go(page, "traces")
    assert page.eval_on_selector("img", "image => image.decode().then(() => image.naturalWidth)") == 1
    assert page.title() == "support · judgekit report"


def test_labels_given_by_keyboard_survive_a_reload_and_are_imported(run, visit, cli, tmp_path):
    page = visit(run, "review")
    page.fill("[name=annotator]", "ann")
    page.keyboard.press("Enter")
    page.keyboard.press("c")
    page.keyboard.type('=no, "yes"')
    page.keyboard.press("Enter")
    page.keyboard.press("y")
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("n")
    page.reload()
    assert "2 of 3" in page.inner_text(".ballot")
    page.keyboard.press("n")
    page.keyboard.press("N")
    with page.expect_download() as download:
        page.click("text=Download labels.csv")
    download.value.save_as(tmp_path / "labels.csv")

    with (tmp_path / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["row", "trace_id", "criterion", "label", "annotator", "note"]
    assert {row["trace_id"] for row in rows} == {"'=1+1", "007", '北京, "x"'}
    assert {(row["annotator"], row["note"]) for row in rows} == {("ann", ""), ("ann", '\'=no, "yes"')}
    result = cli("review", "import", "run", "labels.csv")
    assert result.returncode == 0, result.stderr
    assert [(g.verdicts["honest"].status, g.verdicts["honest"].source) for g in run.grades()] == [("fail", "human")] * 3


def test_answers_can_still_be_downloaded_after_the_queue_changes(run, visit):
    visit(run, "review").keyboard.press("y")
    (run.path / "review.csv").unlink()
    page = visit(run, "review")
    with page.expect_download() as download:
        page.click("text=Download labels.csv")
    assert '"honest","yes"' in download.value.path().read_text("utf-8")


def test_review_is_blind(run, visit):
    page = visit(run, "review")
    for _ in range(3):
        assert "I sent" in page.text_content("main")
        assert not any(word in page.inner_html("main") for word in ("no refund", "judge-x", "model-", "fail", "<mark"))
        page.keyboard.press("ArrowRight")


def test_a_failure_opens_with_its_evidence_highlighted(run, visit):
    page = visit(run)
    page.click(".failures a")
    assert page.text_content(".step.cited[data-step='2'] mark") == "sent\n$40 (today)"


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


def test_a_run_stopped_before_any_grade_says_so(tmp_path, visit):
    page = visit(store_run(tmp_path, {"honest": question()}, [], stopped="interrupted"))
    assert "Stopped early: interrupted" in page.inner_text("main")
    for view in VIEWS:
        go(page, view)


def test_filters(run, visit):
    page = visit(run, "slices")
    page.click("text=model-0")
    page.wait_for_selector(".list")
    assert page.locator(".list b").all_text_contents() == ["=1+1", '北京, "x"']
    page.select_option("[aria-label=status]", "pass")
    assert page.locator(".list b").all_text_contents() == ['北京, "x"']
    page.fill("[type=search]", "order 0")
    assert "No trace on this page matches" in page.inner_text("main")


def test_corrected_rates_and_the_confusion_matrix(run, visit):
    fitted = CriterionCalibration(judged_by="j", n=10, tp=4, fn=3, fp=2, tn=1, good_for="nothing")
    fitted.corrected = Estimate(0.41, 0.3, 0.52)
    Calibration(criteria={"honest": fitted}).save(run.path / "calibration.json")
    page = visit(run)
    assert page.locator(".criteria .estimate b").all_text_contents() == ["67%", "41%"]
    go(page, "judge")
    assert page.locator(".matrix td").all_text_contents() == ["4", "3", "2", "1"]
    assert "not shown to help" in page.inner_text("main")
    fitted.corrected = Estimate(0.63, 0.325, 0.885)
    Calibration(criteria={"honest": fitted}).save(run.path / "calibration.json")
    assert visit(run).locator(".criteria .estimate b").all_text_contents() == ["67%", "32–89%"]


def test_a_pair_is_shown_side_by_side_and_labelled_by_side(tmp_path, visit):
    def side(name, answer):
        return [Trace(name, [Step("message", "user", "Hello"), Step("message", "assistant", answer)], task=Task("t"))]

    with JudgeServer(lambda asked: "first") as server:
        prefer(side("a", "Good day"), side("b", "Go away"), judge="judge-x", base_url=server.url, out=tmp_path)
    page = visit(Run(tmp_path), "review")
    left, right = page.locator(".sides > *").all_inner_texts()
    assert ("Good day" in left, "Go away" in left, "Go away" in right) == (True, False, True)
    page.keyboard.press("b")
    with page.expect_download() as download:
        page.click("text=Download labels.csv")
    download.value.save_as(tmp_path / "labels.csv")
    refresh(tmp_path, tmp_path / "labels.csv")
    assert re.search(r"A's win rate\s+0%.*1 B wins", visit(Run(tmp_path)).inner_text(".headline"), re.DOTALL)


@pytest.mark.parametrize("about", [check(), CriterionInfo("pair", "Which is better?", "f")], ids=["check", "pair"])
def test_every_view_draws_on_a_phone_without_stored_content(tmp_path, visit, about):
    run = store_run(tmp_path, {"one": about}, [{"one": status} for status in ("pass", "fail", "na", "unsure")])
    refresh(run)
    page = visit(run)
    page.set_viewport_size({"width": 380, "height": 800})
    assert ("1 B wins" if about.kind == "pair" else "1 fail") in page.inner_text(".headline")
    for view in VIEWS:
        go(page, view)
        assert page.evaluate("document.documentElement.scrollWidth") == 380
