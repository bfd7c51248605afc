"""Each provider's own wire format, as litellm writes it."""

import json
import sys

import pytest
from msgspec.structs import replace

from judgekit import InputError
from judgekit.model.trace import Step
from tests.support.judge_server import Reply, verdict
from tests.support.judged import chats, questions, statuses
from tests.support.sdk_types import mismatches


def test_anthropic_gets_a_cache_mark_on_the_trace_and_not_on_the_question(anthropic):
    anthropic.grade()
    body = anthropic.requests[0].body
    trace, question = body["messages"][0]["content"]
    assert trace["cache_control"] == {"type": "ephemeral"}
    assert trace["text"].rstrip().endswith("</record>")
    assert "cache_control" not in question
    assert body["max_tokens"] == 1024
    assert "confidence" in json.dumps(body.get("output_config") or body["output_format"])


def test_gemini_gets_no_mark_since_that_would_create_a_billed_resource(gemini):
    gemini.grade()
    assert all(":generateContent" in asked.path for asked in gemini.requests)
    assert "cache" not in json.dumps(gemini.requests[0].body).lower()


@pytest.mark.parametrize("judge", ["openai/gpt-5.4", "openai/gpt-5.6"])
def test_openai_gets_what_its_sdk_declares_and_one_cache_key_for_all_traces(openai, judge):
    from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

    openai.grade(chats(2), questions(2), judge=judge)
    assert mismatches(openai.requests[0].body, CompletionCreateParamsNonStreaming) == []
    assert ("cache" in json.dumps(openai.requests[0].body["messages"])) == (judge == "openai/gpt-5.6")
    assert len({asked.body["prompt_cache_key"] for asked in openai.requests}) == 1


@pytest.mark.parametrize("model", ["claude-sonnet-4-6", "claude-sonnet-5-6"])
def test_anthropic_gets_what_its_sdk_declares_but_for_what_the_older_version_adds(anthropic, model):
    from anthropic.types.message_create_params import MessageCreateParamsNonStreaming

    anthropic.grade(judge=f"anthropic/{model}")
    asked = anthropic.requests[0]
    assert asked.headers["anthropic-version"] == "2023-06-01"
    assert "output_format" not in asked.body or "structured-outputs" in asked.headers["anthropic-beta"]
    body = {name: value for name, value in asked.body.items() if name not in ("temperature", "output_format")}
    assert mismatches(body, MessageCreateParamsNonStreaming) == []


@pytest.mark.parametrize("reason", ["model_context_window_exceeded", "schema_enforcement_failed"])
def test_a_reply_that_anthropic_did_not_finish_is_no_verdict(anthropic, reason):
    assert statuses(anthropic.grade(script=lambda asked: Reply(verdict("yes"), finish=reason))) == ["error"]


def test_a_refused_key_is_named(any_court):
    variable = "JUDGEKIT" if any_court.route == "direct" else any_court.route.upper()
    with pytest.raises(InputError, match=f" {variable}_API_KEY"):
        any_court.grade(script=lambda asked: Reply("Who are you?", 401))


@pytest.mark.parametrize(
    ("judge", "variable"),
    [
        ("openai/gpt-5.6", "OPENAI"),
        ("azure/gpt-5.6", "AZURE"),
        ("openrouter/openai/gpt-5.6", "OPENROUTER"),
        ("openai/gpt-5.6", None),
    ],
)
def test_newer_openai_models_write_only_the_marked_prefix(openai, monkeypatch, judge, variable):
    monkeypatch.setenv(f"{variable}_API_BASE", openai.url)
    monkeypatch.setenv(f"{variable}_API_KEY", openai.key)
    assert statuses(openai.grade(judge=judge, base_url=None if variable else openai.url)) == ["pass"]
    body = openai.requests[0].body
    trace, question = body["messages"][1]["content"]
    assert body["prompt_cache_options"] == {"mode": "explicit"}
    assert trace["prompt_cache_breakpoint"] == {"mode": "explicit"}
    assert "prompt_cache_breakpoint" not in question
    assert "temperature" not in body
    assert [asked.body["prompt_cache_key"] for asked in openai.requests] == [body["prompt_cache_key"]] * 2


def test_an_azure_deployment_gets_breakpoints_once_it_has_said_which_model_it_is(openai, monkeypatch):
    monkeypatch.setenv("AZURE_API_BASE", openai.root)
    monkeypatch.setenv("AZURE_API_KEY", openai.key)
    openai.grade(judge="azure/our-judge", script=lambda asked: Reply(verdict("yes"), model="gpt-5.6-sol-2026-07-09"))
    assert ["prompt_cache_breakpoint" in json.dumps(asked.body) for asked in openai.requests] == [False, True]


def test_a_gateway_that_refuses_marks_is_asked_without(direct):
    def script(asked):
        return Reply("Extra inputs: cache_control", 400) if "cache_control" in json.dumps(asked.body) else "yes"

    assert statuses(direct.grade(chats(4), script=script, judge="anthropic/claude-sonnet-4-6")) == ["pass"] * 4
    assert 8 < len(direct.requests) <= 10
    assert "logprobs" in direct.requests[-1].body


def test_a_provider_that_needs_a_package_names_it(direct, monkeypatch):
    monkeypatch.setitem(sys.modules, "google.auth", None)
    with pytest.raises(InputError, match="pip install google-cloud-aiplatform"):
        direct.grade(judge="vertex_ai/gemini-2.5-flash", base_url=None, judge_params={"vertex_project": "p"})


def test_the_reply_schema_is_the_same_for_every_question(any_court):
    any_court.grade(chats(2), questions(2))
    varying = ("messages", "contents", "prompt_cache_key")
    rest = [{k: v for k, v in asked.body.items() if k not in varying} for asked in any_court.requests]
    assert all(body == rest[0] for body in rest)


def test_cache_reads_are_counted_and_cost_less(any_court):
    def script(asked):
        return Reply(verdict("yes"), input_tokens=2000, cached_tokens=1500 if asked.number else 0)

    usage = any_court.grade(script=script).manifest.usage
    assert (usage.input_tokens, usage.cache_read_tokens, usage.output_tokens) == (4000, 1500, 80)
    if any_court.route == "anthropic":
        assert usage.cost_usd == pytest.approx(2500 * 3e-6 + 1500 * 3e-7 + 80 * 15e-6)


def test_a_model_with_no_provider_is_named(direct):
    with pytest.raises(InputError, match="unknown model 'no-such-model'"):
        direct.grade(judge="no-such-model", base_url=None)


def test_a_missing_key_is_a_set_up_error(any_court, monkeypatch):
    for name in ("JUDGEKIT", "OPENAI", "ANTHROPIC", "GEMINI"):
        monkeypatch.delenv(f"{name}_API_KEY")
    with pytest.raises(InputError, match="API_KEY"):
        any_court.grade(script=lambda asked: Reply("who are you?", 401))


def test_an_agents_system_prompt_is_marked_apart_so_that_traces_share_it(anthropic):
    policy = Step("message", "system", "Be kind.\n[Always.]")
    anthropic.grade([replace(trace, steps=[policy, *trace.steps]) for trace in chats(2)])
    (opening,) = {json.dumps(asked.body["messages"][0]["content"][0]) for asked in anthropic.requests}
    assert "Always" in opening
    assert "ephemeral" in opening
    assert json.dumps(anthropic.requests[0].body).count("cache_control") == 3
