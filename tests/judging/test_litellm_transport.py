"""Each provider's own wire format, as litellm writes it."""

import json

import pytest
from msgspec.structs import replace

from judgekit import InputError
from judgekit.records.trace import Step
from tests.support.judge_server import Reply, verdict
from tests.support.judged import chats, questions, statuses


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


def test_older_openai_models_cache_unmarked(openai):
    openai.grade()
    assert "cache" not in json.dumps(openai.requests[0].body)


def test_newer_openai_models_write_only_the_marked_prefix(openai):
    assert statuses(openai.grade(judge="openai/gpt-5.6")) == ["pass"]
    body = openai.requests[0].body
    trace, question = body["messages"][1]["content"]
    assert body["prompt_cache_options"] == {"mode": "explicit"}
    assert "prompt_cache_breakpoint" in trace
    assert "prompt_cache_breakpoint" not in question
    assert "temperature" not in body
    assert len(openai.requests) == 2


def test_the_reply_schema_is_the_same_for_every_question(any_court):
    any_court.grade(chats(2), questions(2))
    rest = [{k: v for k, v in asked.body.items() if k not in ("messages", "contents")} for asked in any_court.requests]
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
