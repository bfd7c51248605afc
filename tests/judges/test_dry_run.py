"""`--dry-run` against the bill of a server that caches as each provider says it does."""

import json
import random
from os.path import commonprefix

import pytest
from msgspec.structs import replace

from judgekit import estimate, grade
from judgekit.judges.prompts import Prompts, reply_format
from judgekit.model.trace import Step
from tests.support.judge_server import Reply, verdict
from tests.support.judged import chat, chats, questions

SENTENCE = "the order was shipped on Friday and a refund of $42.50 is due to the customer within 30 days"
WORDS = SENTENCE.split()
SCHEMA = json.dumps(reply_format(Prompts.answers, bounded=False))


def traces(policy_words, own_words):
    chance = random.Random(0)
    policy = Step("message", "system", " ".join(chance.choices(WORDS, k=policy_words)))
    made = (chat(n, result=" ".join(chance.choices(WORDS, k=own_words))) for n in range(8))
    return [replace(trace, steps=[policy, *(replace(step, step=None) for step in trace.steps)]) for trace in made]


class Provider:
    """Four characters are a token. With marks, only marked prefixes are stored; without, any, in steps of 128."""

    def __init__(self, minimum, reply_tokens):
        self.minimum, self.reply_tokens, self.stored = minimum, reply_tokens, {}

    def __call__(self, asked):
        body, text, marked = asked.body, SCHEMA, []
        turns = [body.get("system") or body.get("system_instruction", {}).get("parts") or ""]
        turns += [turn.get("content") or turn["parts"] for turn in body.get("messages") or body["contents"]]
        for part in (part for turn in turns for part in ([{"text": turn}] if isinstance(turn, str) else turn)):
            text += part["text"]
            marked += [text] * (len(text) // 4 >= self.minimum and "cache" in json.dumps(list(part)))
        stored = self.stored.setdefault(body.get("prompt_cache_key"), set())
        if asked.wire == "anthropic" or "prompt_cache_options" in body:
            read = max((len(prefix) // 4 for prefix in marked if prefix in stored), default=0)
            written = len(marked[-1]) // 4 - read if marked else 0
            stored.update(marked)
        else:
            shared = max((len(commonprefix([text, earlier])) // 4 for earlier in stored), default=0)  # noqa: RUF071
            read, written = shared // 128 * 128 * (shared >= self.minimum), 0
            stored.add(text)
        counts = {"input_tokens": len(text) // 4, "cached_tokens": read, "written_tokens": written}
        return Reply(verdict("yes"), **counts, output_tokens=self.reply_tokens)


@pytest.mark.parametrize("sizes", [(10, 100), (900, 700), (1500, 5000)])
@pytest.mark.parametrize(
    ("judge", "minimum", "replies"),
    [
        ("anthropic/claude-sonnet-4-6", 1024, [140]),
        ("anthropic/claude-haiku-4-5", 4096, [140]),
        ("openai/gpt-4o", 1024, [140]),
        ("openai/gpt-5.6", 1024, [900, 100, 3000]),
        ("gemini/gemini-3.8-flash", 4096, [900, 100, 3000]),
    ],
)
def test_the_price_is_near_the_bill_and_its_range_holds_however_long_the_judge_thinks(
    openai, judge, minimum, replies, sizes
):
    plan = estimate(traces(*sizes), questions(3), judge=judge)
    assert not openai.requests
    for reply_tokens in replies:
        openai.script = Provider(minimum, reply_tokens)
        usage = grade(traces(*sizes), questions(3), judge=judge, concurrency=1).manifest.usage
        assert usage.requests == plan.requests
        assert plan.cost_low_usd < usage.cost_usd < plan.cost_high_usd
        assert reply_tokens != replies[0] or plan.cost_usd == pytest.approx(usage.cost_usd, rel=0.15)


def test_a_model_that_thinks_unless_told_not_to_is_quoted_for_it():
    options = {"judge": "anthropic/claude-sonnet-5"}
    thinking = estimate(chats(1), questions(), **options)
    plain = estimate(chats(1), questions(), **options, judge_params={"thinking.type": "disabled"})
    assert (thinking.output_tokens, plain.output_tokens) == (2 * 950, 2 * 150)


def test_a_long_prompt_is_quoted_and_budgeted_at_its_own_tier(anthropic):
    haiku, long = {"judge": "anthropic/claude-haiku-5-5"}, [chat("t", result="row of data, " * 40_000)]
    many = estimate(chats(200), questions(), **haiku)
    assert many.input_tokens > 100_000
    assert many.cost_uncached_usd == pytest.approx(many.input_tokens * 1e-7 + many.output_tokens * 5e-7)
    one = estimate(long, questions(), **haiku)
    assert one.cost_uncached_usd == pytest.approx(one.input_tokens * 5e-7 + one.output_tokens * 2.5e-6)
    assert anthropic.grade(long, **haiku, max_cost=0.08).manifest.usage.cost_usd <= 0.08
