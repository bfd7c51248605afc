"""Replies and servers that could cost more than they should, or pass for an answer."""

import pytest

from judgekit import InputError
from judgekit.judges.endpoints import parse_endpoint
from judgekit.judges.litellm_transport import Route
from judgekit.judges.replies import BadReply, parse_reply
from tests.support.judge_server import Reply, payload, verdict
from tests.support.judged import chat, chats, statuses


@pytest.mark.parametrize("finish", ["error", "abort"])
def test_a_reply_that_the_server_broke_off_is_no_answer(court, finish):
    assert statuses(court.grade(script=lambda asked: Reply(f"Draft: {verdict('yes')} But", finish=finish))) == ["error"]


@pytest.mark.parametrize(
    ("opens", "closes"),
    [
        ("<|inner_prefix|>", "<|inner_suffix|>"),
        ("<unused94>thought\n", "<unused95>"),
        ("analysisWe need ", "assistantfinal"),
        ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"),
        ('<details type="reasoning" done="true">', "</details>"),
        ("Here is my thought process:", "Here is my response:"),
    ],
)
def test_more_ways_to_mark_a_draft(opens, closes):
    draft = f"{opens}{verdict('yes')}{closes}"
    assert parse_reply(draft + verdict("no"), ["yes", "no"]).answer == "no"
    with pytest.raises(BadReply):
        parse_reply(f"{draft} So no.", ["yes", "no"])


@pytest.mark.parametrize("name", ["x-portkey-config", "x-portkey-virtual-key", "x-bf-vk"])
def test_an_unknown_header_binds_replies_and_is_never_stored(direct, name):
    for value in ("3f9a1c2e77b44d0a", "77b44d0a3f9a1c2e"):
        run = direct.grade(judge_headers={name: value})
        assert not any(value.encode() in file.read_bytes() for file in run.path.rglob("*") if file.is_file())
    assert len(direct.requests) == 4


def test_a_server_that_never_answers_ends_the_judging(direct):
    run = direct.grade(chats(40), script=lambda asked: direct.closing.wait(30) and "yes", timeout=0.05)
    assert (set(statuses(run)), len(direct.requests) <= 8) == ({"error"}, True)


def test_a_judge_that_is_always_cut_off_is_not_paid_for_to_the_end(direct):
    run = direct.grade(chats(100), script=lambda asked: Reply("Well", finish="length"), judge="qwen3", concurrency=2)
    assert ("max_tokens" in run.manifest.stopped, len(direct.requests) <= 10) == (True, True)


def test_a_reply_that_the_budget_cut_off_names_the_budget(direct):
    cut_off = Reply("Well", finish="length", output_tokens=16_000)
    run = direct.grade(chats(4), script=lambda asked: cut_off, judge="qwen3", price=(3, 15), max_cost=1)
    assert (set(statuses(run)), "--max-cost" in run.manifest.stopped) == ({"skipped"}, True)


def test_reasoning_that_is_only_in_the_total_is_billed(direct):
    def script(asked):
        usage = {"prompt_tokens": 100, "completion_tokens": 40, "total_tokens": 1140}
        return Reply(body=payload(asked, Reply(verdict("yes"))) | {"usage": usage})

    assert direct.grade(script=script).manifest.usage.output_tokens == 2 * 1040


def test_the_users_price_holds_for_a_listed_model_too(openai):
    usage = openai.grade(price=(1000, 0)).manifest.usage
    assert usage.cost_usd == pytest.approx(usage.input_tokens / 1000)


def test_a_long_trace_leaves_room_for_the_users_cap(direct):
    direct.grade([chat("t", "word " * 20_000)], context_window=8192, judge_params={"max_tokens": 4000})
    assert {asked.body["max_tokens"] for asked in direct.requests} == {4000}


def test_a_refused_or_misspelt_parameter_stops_the_run(court):
    refusal = Reply(status=400, body={"error": {"message": "Invalid value.", "param": "seed", "type": "invalid"}})
    with pytest.raises(InputError, match="refused --judge-param seed"):
        court.grade(script=lambda asked: refusal, judge_params={"seed": -1})
    with pytest.raises(InputError, match="Did you mean reasoning_effort"):
        court.grade(judge_params={"reasoning_efort": "low"})


def test_mistrals_gateway_is_not_passed_by(monkeypatch):
    monkeypatch.setenv("MISTRAL_API_BASE", "http://127.0.0.1:9/v1")
    route = Route(parse_endpoint("mistral/mistral-large-latest", None), {}, None)
    assert route.address["api_base"] == "http://127.0.0.1:9/v1"
