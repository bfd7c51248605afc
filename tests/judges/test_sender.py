"""A judge that fails in every way, over real HTTP."""

import itertools
import time

import pytest

from judgekit import InputError, estimate, summarize
from judgekit.judges.request import REPLY_TOKENS
from tests.support.judge_server import JudgeServer, Reply, verdict
from tests.support.judged import chat, chats, only_verdict, questions, statuses


@pytest.mark.parametrize("pass_if", ["yes", "no"])
def test_an_endless_500_on_one_trace_is_an_error_there_only(court, pass_if):
    def script(asked):
        return Reply("boom", 500) if "t1" in asked.record else pass_if

    run = court.grade(chats(3), questions(pass_if=pass_if), script)
    assert statuses(run) == ["pass", "error", "pass"]
    assert [grade.outcome for grade in run.grades()] == ["pass", "review", "pass"]
    assert summarize(run).incomplete
    assert run.manifest.usage.requests == len(court.requests) == 4 + 12
    court.requests.clear()
    assert statuses(court.grade(chats(3), questions(pass_if=pass_if), lambda asked: pass_if)) == ["pass"] * 3
    assert len(court.requests) == 2


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_bad_key_stops_the_run_at_once_and_is_not_printed(any_court, status):
    with pytest.raises(InputError, match="refused") as error:
        any_court.grade(chats(40), script=lambda asked: Reply(f"Incorrect key: {any_court.key}", status))
    assert len(any_court.requests) <= 3
    assert any_court.key not in str(error.value)


def test_an_empty_account_is_not_retried(court):
    message = "You exceeded your current quota, please check your plan and billing details."
    with pytest.raises(InputError, match="quota"):
        court.grade(chats(9), script=lambda asked: Reply(message, 429))
    assert len(court.requests) <= 3


def test_the_direct_transport_sends_only_its_own_key(direct, monkeypatch):
    direct.grade()
    assert direct.requests[0].headers["authorization"] == f"Bearer {direct.key}"
    monkeypatch.delenv("JUDGEKIT_API_KEY")
    direct.grade(chats(2))
    assert "authorization" not in direct.requests[-1].headers


def test_a_redirect_is_not_followed(direct):
    with JudgeServer() as elsewhere, pytest.raises(InputError, match="base-url"):
        direct.grade(script=lambda asked: Reply(status=307, headers={"Location": f"{elsewhere.url}/chat/completions"}))
    assert not elsewhere.requests


def test_retry_after_pauses_every_request(any_court):
    def script(asked):
        return Reply("slow down", 429, {"Retry-After": "0.15"}) if asked.number % 3 == 1 else "yes"

    assert statuses(any_court.grade(chats(4), script=script, concurrency=1)) == ["pass"] * 4
    for limited, following in itertools.pairwise(any_court.requests):
        if limited.number % 3 == 1:
            assert following.at - limited.answered_at >= 0.15


def test_a_pause_is_shared_by_requests_that_were_not_limited(direct):
    def script(asked):
        if asked.number == 3:
            return Reply("slow down", 429, {"Retry-After": "2"})
        time.sleep(0.3 if 1 < asked.number < 6 else 0)
        return "yes"

    assert statuses(direct.grade(chats(12), script=script, concurrency=4)) == ["pass"] * 12
    limited = direct.requests[3].answered_at
    assert not [asked for asked in direct.requests if 0.25 < asked.at - limited < 2]


def test_a_hang_ends_at_the_deadline(court):
    def script(asked):
        if "t0" in asked.record:
            court.closing.wait(30)
        return "yes"

    court.grade(chats(3)[1:], script=script)
    run = court.grade(chats(3), script=script, timeout=0.2)
    assert statuses(run) == ["error", "pass", "pass"]
    assert "--timeout" in next(run.grades()).verdicts["q0"].reason


def test_a_dropped_connection_is_retried(court):
    assert statuses(court.grade(script=lambda asked: Reply(hang_up=True) if asked.number < 2 else "yes")) == ["pass"]


def test_a_server_that_is_not_there_gives_errors_quickly(court):
    with JudgeServer() as gone:
        pass
    run = court.grade(chats(100), base_url=gone.url, concurrency=2)
    assert set(statuses(run)) == {"error"}
    assert "not answering" in run.manifest.stopped
    assert run.manifest.usage.requests < 30


def test_an_outage_is_not_retried_for_every_trace(direct):
    run = direct.grade(chats(200), script=lambda asked: Reply("down", 503), concurrency=2)
    assert set(statuses(run)) == {"error"}
    assert len(direct.requests) < 250


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("parameter", ["temperature", "logprobs", "response_format"])
def test_a_rejected_parameter_is_dropped_once_for_the_run(court, parameter, named):
    def script(asked):
        return Reply(f"Unsupported: {parameter if named else '?'}", 400) if parameter in asked.body else "yes"

    run = court.grade(chats(10), script=script)
    assert statuses(run) == ["pass"] * 10
    assert sum(parameter in asked.body for asked in court.requests) <= (2 if named else 8)
    (sent,) = run.manifest.provenance.judge_parameters.values()
    assert parameter not in sent
    assert not named or len({"temperature", "logprobs", "response_format"}.intersection(sent)) == 2
    court.requests.clear()
    court.grade(chats(10))
    assert not court.requests


def test_max_tokens_is_renamed_where_the_server_asks_for_that(direct):
    message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    assert statuses(direct.grade(script=lambda a: Reply(message, 400) if "max_tokens" in a.body else "yes")) == ["pass"]
    assert direct.requests[-1].body["max_completion_tokens"] == REPLY_TOKENS


def test_a_400_about_one_trace_costs_the_run_no_parameter(direct):
    run = direct.grade(chats(3), script=lambda a: Reply("policy", 400) if "t0" in a.record else "yes", concurrency=1)
    assert statuses(run) == ["error", "pass", "pass"]
    assert {"temperature", "logprobs", "response_format"} <= direct.requests[-1].body.keys()


def test_requests_in_flight_reach_the_cap_and_stay_within_it(court):
    court.grade(chats(12), questions(2), lambda asked: time.sleep(0.1) or "yes", concurrency=5)
    assert 2 < court.most_in_flight <= 5


def test_the_budget_is_never_passed_and_the_run_resumes(court):
    def script(asked):
        time.sleep(0.01)
        return Reply(verdict("yes"), output_tokens=REPLY_TOKENS)

    paid = []
    for _ in range(10):
        run = court.grade(chats(10), script=script, max_cost=0.1, price=(2.5, 10))
        paid.append(run.manifest.usage.cost_usd)
        if not run.manifest.stopped:
            break
        assert only_skips(run) == {"budget"}
    assert len(paid) > 1
    assert 0.07 < max(paid) <= 0.1
    assert statuses(run) == ["pass"] * 10
    assert len(court.requests) == 20


def only_skips(run):
    return {grade.verdicts["q0"].skipped_for for grade in run.grades()} - {None}


def test_a_budget_needs_a_price(direct):
    with pytest.raises(InputError, match="--price"):
        direct.grade(max_cost=1, judge="our-own-model")
    assert not direct.requests


def test_rpm_spaces_requests(direct):
    started = time.monotonic()
    direct.grade(chats(5), rpm=1200)
    assert direct.requests[-1].at - started >= 9 * 0.05


def test_a_dry_run_sends_nothing_and_predicts_the_real_one(anthropic):
    traces, rubric = chats(5), questions(3)
    options = {"judge": "anthropic/claude-sonnet-4-6", "out": anthropic.out}
    plan = estimate(traces, rubric, **options)
    assert not anthropic.requests
    assert not anthropic.out.exists()
    usage = anthropic.grade(traces, rubric).manifest.usage
    assert plan.requests == usage.requests == 30
    assert plan.input_tokens == pytest.approx(usage.input_tokens, rel=0.3)
    assert plan.cost_usd == pytest.approx(plan.input_tokens * 3e-6 + plan.output_tokens * 15e-6)
    again = estimate(chats(6), rubric, **options)
    assert (again.requests, again.reused) == (6, 30)


def test_keys_echoed_in_a_reply_are_not_stored(court):
    result = only_verdict(court.grade(script=lambda asked: Reply(f"your key is {court.key}")))
    assert result.status == "error"
    assert all(court.key.encode() not in file.read_bytes() for file in court.out.iterdir())


@pytest.mark.parametrize("refusal", ["max_tokens is too large", "This model's maximum context length is 4096 tokens."])
def test_a_longer_reply_than_the_server_allows_harms_no_other_request(direct, refusal):
    def script(asked):
        if asked.body["max_tokens"] > 2048:
            return Reply(refusal, 400)
        return Reply("", finish="length") if asked.number == 2 else "yes"

    run = direct.grade(chats(6), script=script, concurrency=1)
    assert [(g.verdicts["q0"].status, g.verdicts["q0"].doubts) for g in run.grades()] == [("pass", ())] * 6


@pytest.mark.parametrize("status", [400, 403, 500])
def test_traces_that_always_fail_do_not_stop_a_resumed_run(direct, status):
    def script(asked):
        return Reply("no", status) if int(asked.record.split("Order t")[1].split()[0]) % 2 else "yes"

    direct.grade(chats(30), script=script, concurrency=1)
    assert statuses(direct.grade(chats(34), concurrency=1)) == ["pass", "error"] * 17


def test_a_reply_that_is_no_completion_counts_against_the_budget(direct, monkeypatch):
    monkeypatch.setattr("tests.support.judge_server.payload", lambda asked, reply: {"ok": True})
    run = direct.grade(chats(9), max_cost=0.01, price=(1, 1))
    assert run.manifest.usage.unpriced == len(direct.requests) < 4


def test_an_impossible_token_does_not_cost_the_verdict(direct):
    tokens = [{"token": verdict("yes"), "logprob": float("-inf")}]
    assert statuses(direct.grade(script=lambda asked: Reply(verdict("yes"), logprobs=tokens))) == ["pass"]


@pytest.mark.parametrize("url", ["localhost:8080", "http://localhost:80x/v1", "http://localhost:99999", "http://"])
def test_a_mistyped_address_is_named(direct, url):
    with pytest.raises(InputError, match="--base-url"):
        direct.grade(base_url=url)


def test_identical_traces_are_paid_for_once(direct):
    assert statuses(direct.grade([chat(n, "The same.") for n in range(20)])) == ["pass"] * 20
    assert len(direct.requests) == 2
