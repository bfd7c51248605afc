import pytest

from judgekit import InputError, grade
from tests.support.judge_server import JudgeServer, Reply
from tests.support.judged import chat, chats, only_verdict, questions, statuses


def test_each_trace_gets_the_first_judge_from_another_maker(direct):
    traces = [
        chat("a", model="gpt-4o"),
        chat("b", model="bedrock/us.anthropic.claude-sonnet-4-6"),
        chat("c", model=None),
    ]
    grades = list(direct.grade(traces, judge=["gpt-5", "claude-haiku-4-5"]).grades())
    assert [grade.verdicts["q0"].votes[0].judge for grade in grades] == ["claude-haiku-4-5", "gpt-5", "gpt-5"]
    assert [grade.independence for grade in grades] == ["different", "different", "unverified"]


def test_the_same_maker_is_refused_unless_allowed(direct):
    traces = [chat("a", model="prod-7")]
    with pytest.raises(InputError, match="--allow-same-vendor"):
        direct.grade(traces, judge="gpt-5", agent_maker="openai")
    assert not direct.requests
    run = direct.grade(traces, judge="gpt-5", agent_maker="openai", allow_same_vendor=True)
    assert next(run.grades()).independence == "same"


def test_a_key_alone_names_no_judge_but_the_variable_does(direct, monkeypatch):
    assert only_verdict(grade(chats(1), questions())).skipped_for == "no_judge"
    assert not direct.requests
    monkeypatch.setenv("JUDGEKIT_JUDGE", "qwen3")
    assert statuses(direct.grade(judge=None)) == ["pass"]


@pytest.mark.parametrize(
    ("answers", "status", "doubts"),
    [
        (["yes", "yes", "yes"], "pass", ()),
        (["no", "yes", "no"], "fail", ("judges_differ",)),
        (["yes", "no"], "unsure", ("judges_differ",)),
        (["yes", "unclear", "no"], "unsure", ("judges_differ", "unclear")),
        (["yes", "yes", Reply("boom", 500)], "error", ()),
    ],
)
def test_a_panel_goes_by_the_majority(direct, answers, status, doubts):
    by_judge = dict(zip(["gpt-5", "claude-x", "gemini-x"], answers, strict=False))
    result = only_verdict(direct.grade(script=lambda asked: by_judge[asked.model], judge=list(by_judge), panel=True))
    assert (result.status, result.doubts, len(result.votes)) == (status, doubts, 2 * len(answers))


def test_judges_may_live_at_different_addresses():
    with JudgeServer() as one, JudgeServer() as other:
        grade(chats(1), questions(), judge=[f"qwen3@{one.url}", f"Qwen/Qwen3-8B@{other.url}"], panel=True)
    assert [{asked.model for asked in server.requests} for server in (one, other)] == [{"qwen3"}, {"Qwen/Qwen3-8B"}]


def test_a_cascade_asks_the_strong_judge_only_where_the_cheap_one_doubts(direct, tmp_path):
    def population(start):
        return [
            chat(f"t{n}", f"Case {n}: {'good' if n % 2 else 'bad'}, {'easy' if n % 5 else 'hard'}.")
            for n in range(start, start + 300)
        ]

    def script(asked):
        right = "yes" if "good" in asked.record else "no"
        if asked.model == "cheap" and "hard" in asked.record:
            return {"answer": "yes", "confidence": 0.55}
        return {"answer": right, "confidence": 0.95}

    labels = tmp_path / "labels.csv"
    labels.write_text("id,q0\n" + "".join(f"t{n},{'yes' if n % 2 else 'no'}\n" for n in range(300)))
    judges = {"judge": ["cheap", "strong"], "script": script}
    fitted = direct.grade(population(0), panel=True, labels=labels, max_error=0.05, **judges)
    direct.requests.clear()
    run = direct.grade(
        population(300), cascade=True, calibration=fitted.path / "calibration.json", out=tmp_path / "new", **judges
    )
    wrong = [status for n, status in enumerate(statuses(run)) if status != ("pass" if n % 2 else "fail")]
    assert len(wrong) <= 15
    assert all("hard" in asked.record for asked in direct.requests if asked.model == "strong")
    assert len(direct.requests) < 300 * 2
