"""Providers' errors in their own words, and responses that never end."""

import asyncio
import itertools
from contextlib import suppress
from functools import partial

import pytest

from judgekit import InputError
from judgekit.judges import sender
from judgekit.judges.failures import RequestFailure
from judgekit.judges.request import Prompt
from judgekit.judges.settings import JudgeSettings
from tests.support.judge_server import Reply, payload, verdict
from tests.support.judged import chat, chats, only_verdict, statuses

OVER_QUOTA = "You exceeded your current quota, please check your plan and billing details."


def gemini_quota(quota, delay):
    details = [
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota}]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay},
    ]
    error = {"code": 429, "message": OVER_QUOTA, "status": "RESOURCE_EXHAUSTED", "details": details}
    return Reply(status=429, body={"error": error})


@pytest.mark.parametrize(
    "reply",
    [
        Reply("You have no credits remaining. Add credits to continue using the API.", 429),
        Reply("You have reached your specified API usage limits. You will regain access on 2027-02-01.", 400),
        Reply("Insufficient Balance", 402),
    ],
)
@pytest.mark.parametrize("from_request", [0, 6])
def test_an_account_that_is_used_up_stops_the_run_and_keeps_what_was_paid_for(any_court, reply, from_request):
    with pytest.raises(InputError, match="used up"):
        any_court.grade(chats(40), script=lambda a: reply if a.number >= from_request else "yes", concurrency=1)
    assert len(any_court.requests) == from_request + 1
    assert any_court.grade(chats(4), script=lambda asked: "yes").manifest.usage.reused >= from_request // 2


@pytest.mark.parametrize(
    ("judge", "message"),
    [
        ("qwen-max", "Allocated quota exceeded, please increase your quota limit."),
        ("qwen-max", f"{OVER_QUOTA} For details, see: https://help.aliyun.com/zh/model-studio/error-code#token-limit"),
        ("dashscope/qwen-max", OVER_QUOTA),
    ],
)
def test_dashscopes_insufficient_quota_passes(direct, judge, message):
    throttled = Reply(status=429, body={"error": {"message": message, "code": "insufficient_quota"}})
    assert statuses(direct.grade(script=lambda a: throttled if a.number < 2 else "yes", judge=judge)) == ["pass"]


@pytest.mark.parametrize("route", ["gemini", "direct"])
def test_a_delay_in_the_body_is_waited_out(gemini, route):
    gemini.route = route
    limited = gemini_quota("GenerateRequestsPerMinutePerProjectPerModel", "0.4s")
    assert statuses(gemini.grade(script=lambda asked: "yes" if asked.number else limited)) == ["pass"]
    first, second, _ = gemini.requests
    assert second.at - first.answered_at >= 0.4


@pytest.mark.parametrize("route", ["gemini", "direct"])
def test_a_daily_quota_stops_the_run_whatever_delay_comes_with_it(gemini, route):
    gemini.route, used_up = route, gemini_quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier", "0.01s")
    with pytest.raises(InputError, match="used up"):
        gemini.grade(chats(40), script=lambda asked: used_up)
    assert len(gemini.requests) <= 2


def test_groqs_failed_json_is_a_reply_that_was_cut_off(court):
    error = {"message": "Failed to generate JSON.", "code": "json_validate_failed", "failed_generation": "no credits"}
    failed = Reply(status=400, body={"error": error})
    assert statuses(court.grade(script=lambda asked: failed if asked.body["max_tokens"] < 2000 else "yes")) == ["pass"]
    assert len(court.requests) == 3
    assert "response_format" in court.requests[-1].body


@pytest.mark.parametrize(
    "message",
    [
        "<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 8192]",
        "This model's maximum prompt length is 8192 but the request contains {} tokens.",
    ],
)
def test_other_words_for_an_overflow(court, message):
    def script(asked):
        return Reply(message.format(tokens), 400) if (tokens := len(asked.prompt) // 4) > 8192 else "yes"

    result = only_verdict(court.grade([chat("t", result="row of data, " * 9000)], script=script))
    assert (result.status, result.doubts, len(court.requests)) == ("pass", ("shortened",), 3)


def test_a_response_that_never_ends_is_dropped_and_not_asked_for_again(court, monkeypatch):
    megabytes = itertools.count()

    def endless(handler, *_):
        handler.send_response(200)
        handler.end_headers()
        while next(megabytes) < 400:
            handler.wfile.write(b" " * 2**20)
        handler.close_connection = True

    monkeypatch.setattr(court.handler, "respond", endless)
    result = only_verdict(court.grade())
    assert (result.status, result.reason, len(court.requests)) == ("error", "the response is over 20 MB", 2)
    assert next(megabytes) < 100


@pytest.mark.parametrize(
    "code", ["credit_balance_exhausted", "organization_usage_limit_exceeded", "project_spend_limit_exceeded"]
)
def test_openais_code_tells_a_spending_cap_from_a_rate_limit(court, code):
    capped = Reply(status=429, body={"error": {"message": "Not now.", "type": "error", "param": None, "code": code}})
    with pytest.raises(InputError, match="used up"):
        court.grade(chats(32), script=lambda asked: capped)
    assert len(court.requests) <= 2


def test_so_does_anthropics(anthropic):
    error = {"type": "rate_limit_error", "message": "No.", "details": {"error_code": "enforced_spend_limit_reached"}}
    with pytest.raises(InputError, match="used up"):
        anthropic.grade(chats(32), script=lambda asked: Reply(status=429, body={"type": "error", "error": error}))
    assert len(anthropic.requests) <= 2


@pytest.fixture(params=["direct", "litellm"])
def openrouter(request, direct, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_BASE", direct.url)
    monkeypatch.setenv("OPENROUTER_API_KEY", direct.key)
    route = {"judge": "openrouter/qwen/qwen3-32b", "base_url": None} if request.param == "litellm" else {}
    direct.grade = partial(direct.grade, **{"judge": "qwen/qwen3-32b"} | route)
    return direct


def test_credit_that_is_only_held_is_waited_for(openrouter):
    error = {"code": 402, "message": "Insufficient credits.", "metadata": {"reason": "in_flight_budget_exhausted"}}
    held = Reply(status=402, headers={"Retry-After": "0.2"}, body={"error": error})
    assert statuses(openrouter.grade(script=lambda asked: "yes" if asked.number else held)) == ["pass"]
    assert openrouter.requests[1].at - openrouter.requests[0].answered_at >= 0.2


def affording(tokens):
    def script(asked):
        cap = asked.body["max_tokens"]
        said = f"This request requires more credits, or fewer max_tokens. You requested up to {cap} tokens, "
        return Reply(f"{said}but can only afford {tokens}.", 402) if cap > tokens else "yes"

    return script


def test_a_cap_that_the_credit_does_not_cover_is_lowered_until_no_reply_would_fit(openrouter):
    assert statuses(openrouter.grade(chats(8), script=affording(9000))) == ["pass"] * 8
    assert len(openrouter.requests) <= 16 + 4
    with pytest.raises(InputError, match="used up"):
        openrouter.grade(chats(9), script=affording(300))


def test_what_the_server_charged_is_the_cost_unless_a_price_is_given(openrouter):
    def charging(asked):
        body = payload(asked, Reply(verdict("yes"), input_tokens=1000))
        return Reply(body=body | {"usage": body["usage"] | {"cost": 0.25}})

    usage = openrouter.grade(script=charging).manifest.usage
    assert (usage.cost_usd, usage.unpriced) == (0.5, 0)
    assert openrouter.grade(chats(2), price=(1, 0)).manifest.usage.cost_usd == pytest.approx(0.002)


@pytest.mark.parametrize(("others_get_through", "requests"), [(True, 31), (False, 20)])
def test_a_rate_limit_is_waited_out_while_other_requests_get_through(direct, monkeypatch, others_get_through, requests):
    monkeypatch.setattr(sender, "_LONGEST_WAIT", 0.002)
    settings = JudgeSettings(judge="qwen2.5-32b", base_url=direct.url)
    sending = sender.Sender(settings.endpoints[0], sender.SharedLimits(settings), {})

    def thirty_refusals(asked):
        if others_get_through:
            sending.worked()
        return Reply("Slow down.", 429) if asked.number < 30 else "yes"

    async def send():
        with suppress(RequestFailure):
            await sending.send(Prompt("Judge.", "A record.", "Good?", 20, 0, 1024))
        await sending.close()

    direct.script = thirty_refusals
    asyncio.run(send())
    assert len(direct.requests) == requests
