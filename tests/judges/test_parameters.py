"""What is sent besides the prompt: the maker's advice, and the user's own parameters and headers."""

import json

import pytest

from judgekit import InputError, grade
from judgekit.judges.request import THINKING_TOKENS
from tests.support.judge_server import Reply, verdict
from tests.support.judged import chat, chats, only_verdict, questions, statuses, write_job


@pytest.mark.parametrize(
    ("model", "temperature", "top_p", "cap"),
    [
        ("Qwen/Qwen3-32B", 0.6, 0.95, 32_768),
        ("Qwen/Qwen3-30B-A3B-Instruct-2507", 0.7, 0.8, 1024),
        ("deepseek-ai/DeepSeek-R1", 0.6, 0.95, 32_768),
        ("openai/gpt-oss-120b", 1, 1, 32_768),
        ("google/gemini-3.5-flash", None, None, 32_768),
        ("gpt-5", None, None, 32_768),
        ("gpt-5.4", 0, None, 1024),
        ("anthropic/claude-sonnet-5", None, None, 32_768),
        ("claude-haiku-4-5", 0, None, 1024),
        ("claude-3-5-sonnet", 0, None, 1024),
        ("deepseek-v4-pro", None, None, 32_768),
        ("gemini-flash-latest", None, None, 32_768),
        ("mistral-large", 0, None, 1024),
    ],
)
def test_each_model_gets_what_its_maker_recommends(direct, model, temperature, top_p, cap):
    direct.grade(judge=model)
    body = direct.requests[0].body
    assert (body.get("temperature"), body.get("top_p"), body["max_tokens"]) == (temperature, top_p, cap)


def test_gemini_3_gets_no_low_temperature_on_its_own_wire(gemini):
    gemini.grade(judge="gemini/gemini-3.5-flash")
    assert gemini.requests[0].body["generationConfig"].get("temperature", 1) == 1


@pytest.mark.parametrize("named_address", [False, True])
def test_dashscopes_open_qwen3_is_told_not_to_think(direct, monkeypatch, named_address):
    monkeypatch.setenv("DASHSCOPE_API_BASE", direct.url)
    direct.grade(judge="dashscope/qwen3-32b", base_url=direct.url if named_address else None)
    assert direct.requests[0].body["enable_thinking"] is False


def test_the_command_line_sets_nests_and_removes_parameters_and_adds_headers(direct, cli, tmp_path):
    flags = ["--judge", "qwen3-32b", "--base-url", direct.url, "--judge-header", "X-Route: eu:west"]
    given = ("temperature=0.2", "reasoning_effort=none", "chat_template_kwargs.enable_thinking=False", "top_p=null")
    done = cli(*write_job(tmp_path, 1, 1), *flags, *(word for pair in given for word in ("--judge-param", pair)))
    assert done.returncode == 0, done.stderr
    body, headers = direct.requests[0].body, direct.requests[0].headers
    assert (body["temperature"], body["reasoning_effort"], body["max_tokens"]) == (0.2, "none", 1024)
    assert (body["chat_template_kwargs"], headers["x-route"]) == ({"enable_thinking": False}, "eu:west")
    assert "top_p" not in body
    assert json.loads((tmp_path / "run/run.json").read_text())["provenance"]["judge_settings"]["temperature"] == 0.2


@pytest.mark.parametrize(
    ("flag", "value", "words"),
    [
        ("--judge-param", "temperature", "KEY=VALUE"),
        ("--judge-param", "thinking={type:enabled}", "not JSON"),
        ("--judge-param", "model=other", "cannot set model"),
        ("--judge-param", "api_base=http://127.0.0.1:9", "cannot set api_base"),
        ("--judge-param", "max_tokens=8k", "whole number"),
        ("--judge-header", "s3cr3t-by-itself", "a name and a value"),
        ("--judge-header", "X-A: b\nX-B: s3cr3t", "one line"),
    ],
)
def test_a_mistyped_one_is_refused_before_any_request(direct, cli, tmp_path, flag, value, words):
    done = cli(*write_job(tmp_path, 1, 1), "--judge", "qwen3", "--base-url", direct.url, flag, value)
    assert (done.returncode, direct.requests) == (2, [])
    assert words in " ".join(done.stderr.split())
    assert "s3cr3t" not in done.stderr


def test_they_reach_every_wire(any_court):
    any_court.grade(judge_params={"temperature": 0.25, "max_tokens": 3001}, judge_headers={"X-Route": "eu"})
    asked = any_court.requests[0]
    assert asked.headers["x-route"] == "eu"
    assert all(words in json.dumps(asked.body) for words in ('"temperature": 0.25', ": 3001"))


def test_only_those_that_can_change_a_reply_are_part_of_the_key_and_the_calibration(direct):
    def change(**options):
        before = len(direct.requests)
        run = direct.grade(**options)
        return len(direct.requests) - before, run.manifest.scoring.criteria["q0"].judged_by

    _, usual = change()
    assert change(judge_headers={"Authorization": "Bearer another", "X-Request-Id": "7"}) == (0, usual)
    assert change(judge_params={"user": "ci", "max_tokens": 5000}) == (0, usual)
    for options in ({"judge_params": {"seed": 1}}, {"judge_headers": {"anthropic-beta": "context-1m"}}):
        asked, judged_by = change(**options)
        assert asked == 2
        assert judged_by != usual
        assert change(**options) == (0, judged_by)


def test_the_users_own_parameter_is_never_dropped(court):
    def script(asked):
        return Reply("Unsupported value for temperature", 400) if "temperature" in asked.body else "yes"

    with pytest.raises(InputError, match="refused --judge-param temperature"):
        court.grade(chats(20), script=script, judge_params={"temperature": 0.3})
    assert all("temperature" in asked.body for asked in court.requests)
    assert len(court.requests) <= 4


def test_a_key_in_a_header_replaces_the_usual_one_and_is_stored_nowhere(direct):
    secret = "plain-words-no-shape"
    run = direct.grade(
        script=lambda a: Reply(f"you sent {secret}", 400), judge_headers={"Authorization": f"Key {secret}"}
    )
    assert direct.requests[0].headers["authorization"] == f"Key {secret}"
    assert statuses(run) == ["error"]
    assert all(secret.encode() not in file.read_bytes() for file in direct.out.iterdir())


def test_a_key_in_a_header_does_not_go_to_two_hosts(direct):
    with pytest.raises(InputError, match="different addresses"):
        grade(chats(1), questions(), judge=[f"qwen3@{direct.url}", "openai/gpt-4o"], judge_headers={"X-Api-Key": "k"})


def thinking_for(tokens):
    def script(asked):
        cap = asked.body.get("max_tokens") or asked.body["max_completion_tokens"]
        return Reply("", finish="length", output_tokens=cap) if cap < tokens else "yes"

    return script


@pytest.mark.parametrize(("model", "wasted"), [("qwen3-32b", 0), ("our-own-thinker", 1)])
def test_a_judge_that_thinks_at_length_is_not_paid_twice(direct, model, wasted):
    run = direct.grade(chats(20), script=thinking_for(20_000), judge=model)
    assert statuses(run) == ["pass"] * 20
    assert len(direct.requests) <= 40 + 2 * wasted
    assert direct.requests[-1].body["max_tokens"] == THINKING_TOKENS


def test_a_cap_of_the_users_is_kept_and_its_error_names_the_remedy(direct):
    result = only_verdict(direct.grade(script=thinking_for(5000), judge_params={"max_tokens": 4000}))
    assert (result.status, len(direct.requests)) == ("error", 2)
    assert "--judge-param max_tokens" in result.reason


def test_room_to_think_shrinks_to_fit_a_servers_window_and_no_trace_is_cut_for_it(direct):
    def vllm(asked):
        prompt, cap = len(json.dumps(asked.body["messages"])) // 4, asked.body["max_tokens"]
        said = f"you requested {prompt + cap} tokens ({prompt} in the messages, {cap} in the completion)"
        return (
            Reply(f"This model's maximum context length is 16384 tokens. However, {said}.", 400)
            if prompt + cap > 16_384
            else "yes"
        )

    run = direct.grade(
        [chat(n, result="word " * 400 * n) for n in range(1, 9)], script=vllm, judge="qwen3", concurrency=1
    )
    assert [(g.verdicts["q0"].status, g.verdicts["q0"].doubts) for g in run.grades()] == [("pass", ())] * 8
    assert len(direct.requests) <= 16 + 2
    assert direct.requests[-1].body["max_tokens"] > 8192


def test_a_small_budget_still_buys_replies_from_a_judge_that_thinks(direct):
    script = lambda asked: Reply(verdict("yes"), output_tokens=asked.body["max_tokens"])  # noqa: E731
    run = direct.grade(chats(9), script=script, judge="qwen3-32b", max_cost=0.1, price=(2.5, 10))
    assert "pass" in statuses(run)
    assert run.manifest.usage.cost_usd <= 0.1


@pytest.mark.parametrize(("model", "refusals"), [("anthropic/claude-sonnet-4-6", 0), ("our-alias", 2)])
def test_a_schema_loses_only_the_bounds_that_claude_refuses(direct, model, refusals):
    said = "output_config.format.schema: For 'array' type, property 'maxItems' is not supported"
    run = direct.grade(chats(4), script=lambda a: Reply(said, 400) if "maxItems" in str(a.body) else "yes", judge=model)
    assert statuses(run) == ["pass"] * 4
    assert len(direct.requests) <= 8 + refusals
    assert {"temperature", "logprobs", "response_format"} <= direct.requests[-1].body.keys()


@pytest.mark.parametrize("refused", [{"response_format"}, {"logprobs", "response_format"}])
def test_what_was_dropped_on_suspicion_comes_back(direct, refused):
    run = direct.grade(chats(6), script=lambda asked: Reply("No.", 400) if refused & asked.body.keys() else "yes")
    assert statuses(run) == ["pass"] * 6
    assert {"temperature", "logprobs", "response_format"} - direct.requests[-1].body.keys() == refused
