"""Long traces."""

import pytest
from msgspec.structs import replace

from judgekit.model.trace import Step, ToolCall
from tests.support.judge_server import Reply, verdict
from tests.support.judged import chat, chats, only_verdict, questions, statuses

HUGE = "START " + "row of data, " * 31_000 + "END"
OVERFLOWS = [
    "This model's maximum context length is 8192 tokens. However, your messages resulted in {} tokens.",
    "prompt is too long: {} tokens > 8192 maximum",
    "The input token count ({}) exceeds the maximum number of tokens allowed (8192).",
    "request ({} tokens) exceeds the available context size (8192 tokens), try increasing it",
]


def with_window(message):
    def script(asked):
        tokens = len(asked.prompt) // 4 + 400
        return Reply(message.format(tokens), 400) if tokens > 8192 else "yes"

    return script


def test_the_largest_result_is_cut_first_and_every_step_stays(court):
    calls = [
        Step("tool_call", tool=ToolCall("read", {"n": n}, HUGE if n == 2 else f"small {n} " * 40)) for n in range(5)
    ]
    trace = replace(chat("t"), steps=[*calls, Step("message", "assistant", "The final word.")])
    result = only_verdict(court.grade([trace], context_window=4096))
    prompt = court.requests[0].prompt
    assert (result.status, result.doubts, len(court.requests)) == ("pass", ("shortened",), 2)
    assert 6000 < len(prompt) < 3 * 4096
    assert prompt.count("characters cut …]") == 1
    assert all(text in prompt for text in ("START", "END", "small 4 " * 40, "[6] agent: The final word."))


@pytest.mark.parametrize("message", OVERFLOWS)
def test_one_overflow_teaches_the_window(court, message):
    traces = [chat(f"t{n}", result=HUGE) for n in range(4)]
    run = court.grade(traces, questions(2), with_window(message), concurrency=1)
    assert statuses(run) == ["pass"] * 4
    assert len(court.requests) == 16 + 1
    assert len(court.requests[-1].prompt) > 16_000
    court.grade(traces, questions(2))
    assert len(court.requests) == 17


def test_an_overflow_with_no_figures_is_met_by_halving(direct):
    run = direct.grade([chat("t", result=HUGE)], script=with_window("context length exceeded"))
    assert statuses(run) == ["pass"]
    assert len(direct.requests) <= 7


def test_what_cannot_fit_is_left_ungraded(court):
    trace = replace(chat("t"), steps=[Step("message", "assistant", f"Step {n}") for n in range(5000)])
    run = court.grade([trace], context_window=2048)
    assert (only_verdict(run).skipped_for, next(run.grades()).outcome) == ("too_long", "review")
    assert not court.requests


def test_a_larger_window_asks_again_only_about_shortened_traces(direct):
    traces = [chat("long", result=HUGE), chat("short")]
    direct.grade(traces, context_window=4096)
    run = direct.grade(traces, context_window=500_000)
    assert len(direct.requests) == 6
    assert [grade.verdicts["q0"].doubts for grade in run.grades()] == [(), ()]


def test_a_prompt_that_the_server_cut_silently_is_not_trusted(direct):
    def script(asked):
        tokens = len(asked.prompt) // 4
        return Reply(verdict("no" if tokens > 4096 else "yes"), input_tokens=min(tokens, 4096))

    result = only_verdict(direct.grade([chat("t", result=HUGE)], script=script))
    assert (result.status, result.doubts) == ("pass", ("shortened",))


def groq(prompt, cap):
    said = "Request too large for model `m` on tokens per minute (TPM): Limit 8000, Requested {}, please reduce it."
    return Reply(said.format(prompt + cap), 413)


def vllm(prompt, cap):
    counts = f"your prompt contains at least {max(0, 8001 - cap)} input tokens, for a total of at least 8001 tokens."
    said = f"This model's maximum context length is 8000 tokens. However, you requested {cap} output tokens and "
    return Reply(said + counts, 400)


@pytest.mark.parametrize("bytes_per_token", [4, 2.5])
@pytest.mark.parametrize("refusal", [groq, vllm])
def test_a_cap_that_counts_against_the_window_shrinks_before_any_trace(court, refusal, bytes_per_token):
    def script(asked):
        prompt = int(len(str(asked.body["messages"])) / bytes_per_token)
        cap = asked.body.get("max_tokens") or asked.body["max_completion_tokens"]
        return refusal(prompt, cap) if prompt + cap > 8000 else "yes"

    options = {"script": script, "judge": "openai/gpt-oss-120b"}
    run = court.grade(chats(32), **options)
    assert [(g.verdicts["q0"].status, g.verdicts["q0"].doubts) for g in run.grades()] == [("pass", ())] * 32
    assert len(court.requests) <= 64 + 4
    result = only_verdict(court.grade([chat("long", result=HUGE)], **options))
    assert (result.status, result.doubts) == ("pass", ("shortened",))
    assert len(court.requests[-1].prompt) > 8000
