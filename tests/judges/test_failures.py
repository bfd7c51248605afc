"""Providers' errors in their own words, and responses that never end."""

import itertools

import pytest

from judgekit import InputError
from tests.support.judge_server import Reply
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
