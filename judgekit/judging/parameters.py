"""A request's optional parameters, and what to try when a server turns them down."""

import re

from judgekit.judging.wire import Body, RequestFailure

REPLY_TOKENS = 1024
LONG_REPLY_TOKENS = 8192
"""For a judge whose hidden reasoning uses up the smaller cap."""

# Least valuable first, with the words by which servers name each.
_OPTIONAL = {
    "logprobs": r"log.?prob",
    "temperature": r"temperature",
    "response_format": r"response.?format|json.?schema|response.?schema|structured output|output_format|grammar",
    "max_tokens": r"max_tokens",
    "max_completion_tokens": r"max_completion_tokens",
}
_CAPS = ("max_tokens", "max_completion_tokens")


def wanted(response_format: Body, votes: int) -> Body:
    # Repeated votes at temperature 0 would only repeat themselves.
    sampling = {"temperature": 0 if votes == 1 else 1, "logprobs": True, "top_logprobs": 5}
    return sampling | {"max_tokens": REPLY_TOKENS, "response_format": response_format}


def capped(parameters: Body, tokens: int) -> Body:
    return parameters | {name: tokens for name in _CAPS if name in parameters}


def reply_cap(parameters: Body) -> int:
    """The most tokens that the reply can have. With no cap, that is what the largest models allow."""
    return next((int(parameters[name]) for name in _CAPS if name in parameters), 128_000)


def next_try(sent: Body, failure: RequestFailure) -> Body | None:
    """One parameter fewer than was rejected, or None if no parameter can be to blame."""
    message = str(failure).lower()
    named = [name for name, words in _OPTIONAL.items() if name in sent and re.search(words, message)]
    guesses = [] if "image" in message else [name for name in _OPTIONAL if name in sent and name not in _CAPS]
    if not (suspects := named or guesses):
        return None
    rest = {name: value for name, value in sent.items() if name.removeprefix("top_") != suspects[0]}
    return rest | {"max_completion_tokens": sent["max_tokens"]} if suspects[0] == "max_tokens" else rest
