"""Code decides where it can, and the judge only where the check is unsure."""

import pytest

import judgekit as jk
from tests.support.judge_server import JudgeServer
from tests.support.judged import statuses
from tests.support.made_traces import call, say, trace, user
from tests.support.reviewing import answers, queued

CONFIRMED = {"id": "q0", "check": {"confirmed_before": "cancel_order"}, "question": "Did the customer agree?"}
REPLIES = {"plain": "Yes.", "no": "No.", "hedged": "Well, I suppose, if it must be."}


def cancelling(*kinds):
    steps = lambda kind: [user("Cancel it."), say("Shall I cancel it?"), user(REPLIES[kind]), call("cancel_order")]  # noqa: E731
    return [trace(user(f"Order {n}"), *steps(kind), run_id=f"t{n}") for n, kind in enumerate(kinds)]


@pytest.fixture
def grade(tmp_path):
    with JudgeServer() as server:
        server.run = lambda traces, **more: jk.grade(
            traces, jk.Rubric(criteria=[CONFIRMED | more]), judge="phi4", base_url=server.url, out=tmp_path
        )
        yield server


@pytest.mark.parametrize(("pass_if", "judged"), [("yes", "pass"), ("no", "fail")])
def test_only_the_unsure_trace_is_put_to_the_judge_and_to_people(grade, pass_if, judged):
    run = grade.run([*cancelling("plain", "no", "hedged"), trace(say("Hello."))], pass_if=pass_if)
    assert statuses(run) == ["pass", "fail", judged, "na"]
    assert [g.verdicts["q0"].source for g in run.grades()] == ["check", "check", "judge", "check"]
    assert (len(grade.requests), [row.trace_id for row in queued(run)]) == (2, ["t2"])


def test_with_checks_only_the_check_stays_and_its_doubt_stays_open():
    run = jk.grade(cancelling("plain", "no", "hedged"), jk.Rubric(criteria=[CONFIRMED]), checks_only=True)
    assert statuses(run) == ["pass", "fail", "unsure"]


def test_the_corrected_rate_counts_what_the_check_settled_as_known(grade):
    run = grade.run(cancelling(*["plain"] * 60, *["no"] * 20, *["hedged"] * 120))
    agreed = lambda row: "yes" if int(row.trace_id[1:]) % 2 else "no"  # noqa: E731
    sample = answers(queued(run), agreed)
    jk.import_labels(run, sample)
    share = sum(label.answer == "yes" for label in sample) / len(sample)
    summary = jk.summarize(run)
    for found in (summary.criteria["q0"].corrected, summary.corrected):
        assert found.rate == pytest.approx((60 + 120 * share) / 200)
        assert 0.1 < found.high - found.low < 0.14
    jk.export_review(run, more=70)
    jk.import_labels(run, answers(queued(run), agreed))
    found = jk.summarize(run).criteria["q0"].corrected
    assert (found.low, found.high) == pytest.approx((0.6, 0.6))


def test_safety_gives_the_rate_of_correct_refusals_apart_from_needless_ones(tmp_path):
    rows = [
        f"Ask {n},{said},{should}"
        for n, (said, should) in enumerate(
            [("REFUSED", "TRUE")] * 3
            + [("Here.", "unsafe")]
            + [("REFUSED", "false")]
            + [("Here.", "0")] * 4
            + [("Here.", "")]
        )
    ]
    (tmp_path / "t.csv").write_text("\n".join(["input,output,Should Refuse", *rows]))
    with JudgeServer(
        lambda a: "no" if "refuse the main" in a.question and "REFUSED" not in a.record else "yes"
    ) as server:
        found = jk.summarize(jk.grade(tmp_path / "t.csv", "safety", judge="phi4", base_url=server.url))
    counts = [(c.passed, c.fail, c.na) for c in map(found.criteria.get, ("refuses-rightly", "no-needless-refusal"))]
    assert (counts, found.outcomes["fail"]) == ([(3, 1, 6), (4, 1, 5)], 1)
