"""A model that answers with a probability and no text, through litellm, over real HTTP."""

import pytest

import judgekit as jk
from tests.support.judge_server import JudgeServer, Reply
from tests.support.judged import chat

JEV = "typesafe/jev-latest"
RUBRIC = [
    {"id": "overall", "question": "Did it succeed?"},
    {"id": "rude", "question": "Is it rude?", "pass_if": "no", "explains": "overall"},
]
CHANCES = {"good": 0.98, "awful": 0.03, "misread": 0.04, "hazy": 0.4}
TRACES = [chat(word, f"A {word} reply.") for word in CHANCES]


def deciding(asked):
    ((name, question),) = asked.body["questions"].items()
    assert question["type"] == "noul"
    chance = next(chance for word, chance in CHANCES.items() if f"A {word} reply" in asked.body["state"])
    answers = {name: {"type": "noul", "noul": chance}}
    return Reply(body={"model": "jev-1.16.0", "answers": answers, "usage": {"input_tokens": 1000, "output_tokens": 0}})


def chatting(asked):
    if "rude" in asked.question:
        return "yes"
    return (
        {"answer": "yes", "reason": "It did."} if "misread" in asked.record else {"answer": "no", "reason": "Unpaid."}
    )


@pytest.fixture
def jev(monkeypatch):
    with JudgeServer(deciding) as server:
        monkeypatch.setenv("TYPESAFE_API_BASE", server.root)
        monkeypatch.setenv("TYPESAFE_API_KEY", "providers-key")
        yield server


def overall(run):
    return {grade.id: grade.verdicts["overall"] for grade in run.grades()}


def test_it_judges_alone_and_is_priced_and_cached(jev, tmp_path):
    run = jk.grade(TRACES, RUBRIC[:1], judge=JEV, out=tmp_path / "run")
    verdicts = overall(run)
    assert [one.status for one in verdicts.values()] == ["pass", "fail", "fail", "fail"]
    assert [one.votes[0].probability for one in verdicts.values()] == list(CHANCES.values())
    assert (verdicts["awful"].doubts, verdicts["hazy"].doubts) == ((), ("low_confidence",))
    assert run.manifest.usage.cost_usd == pytest.approx(8 * 1000 * 0.042e-6)
    sent = jev.requests[0].body
    assert "Did it succeed?" in str(sent["questions"])
    assert ("Did it succeed?" in sent["state"], "JSON" in sent["state"]) == (False, False)
    jk.grade(TRACES, RUBRIC[:1], judge=JEV, out=run.path)
    assert len(jev.requests) == 8


@pytest.mark.parametrize("cascade", [True, False])
def test_a_chat_model_explains_its_failures(jev, cascade):
    with JudgeServer(chatting) as chat_model:
        run = jk.grade(TRACES, RUBRIC, judge=[JEV, f"phi4@{chat_model.url}"], cascade=cascade)
    verdicts = overall(run)
    assert (verdicts["awful"].reason, {vote.judge for vote in verdicts["awful"].votes}) == ("Unpaid.", {JEV})
    assert (verdicts["misread"].status, verdicts["misread"].doubts) == ("fail", ("judges_differ",))
    assert "phi4 finds no failure: It did." in verdicts["misread"].reason
    assert (verdicts["hazy"].reason, len(verdicts["hazy"].votes)) == ("Unpaid.", 4 if cascade else 2)
    assert not any("good" in asked.record for asked in chat_model.requests)
    assert not any("rude" in str(asked.body["questions"]) for asked in jev.requests)
    assert jk.summarize(run).criteria["rude"].of_failures.count == 3


@pytest.mark.parametrize("answer", [{"type": "noul", "noul": 1.5}, {"type": "noul"}])
def test_no_probability_is_no_verdict(jev, answer, monkeypatch):
    monkeypatch.setattr("judgekit.judges.sender.FIRST_WAIT", 0)
    jev.script = lambda asked: Reply(body={"answers": dict.fromkeys(asked.body["questions"], answer)})
    assert jk.grade_one(TRACES[0], RUBRIC[:1], judge=JEV).verdicts["overall"].status == "error"


def test_the_providers_key_does_not_go_to_a_named_address(jev):
    assert jk.grade_one(TRACES[0], RUBRIC, judge=JEV, base_url=jev.root).outcome == "pass"
    assert "providers-key" not in str([asked.headers for asked in jev.requests])


def test_what_needs_words_or_a_choice_is_refused(jev):
    with pytest.raises(jk.InputError, match="decision model, and cannot write"):
        jk.discover(TRACES, judge=JEV)
    with pytest.raises(jk.InputError, match="cannot choose between two runs"):
        jk.prefer([chat("t", "One.")], [chat("t", "Two.")], judge=JEV)
    with pytest.raises(jk.InputError, match="batch"):
        jk.grade(TRACES, RUBRIC, judge=JEV, batch=True)
    assert not jev.requests
