"""Count and price the requests that a run would send, and send none."""

from copy import copy
from typing import Any, NamedTuple, Self

from msgspec import Struct

from judgekit.judges.client import Client, Request
from judgekit.judges.request import CACHING
from judgekit.judges.sender import RequestSkipped
from judgekit.judges.wire import Completion
from judgekit.model.usage import Usage
from judgekit.utils.text import as_text


class _Assumptions(NamedTuple):
    """What cannot be known before a reply."""

    bytes_per_token: float
    reply_tokens: int
    thinking_tokens: int
    caches: bool = True


_GUESSES = {
    "likely": _Assumptions(3.8, 150, 800),
    "low": _Assumptions(4.8, 40, 0),
    "high": _Assumptions(2.7, 300, 4000),
    "uncached": _Assumptions(3.8, 150, 800, caches=False),
}
_IMAGE_TOKENS = 1500
_WRITING = 6
"""How many times as long as a verdict a piece of writing is."""


class Plan(Struct):
    """Tokens are estimated from the prompts' sizes. Prices are None where a judge has no known price."""

    requests: int
    reused: int
    input_tokens: int
    output_tokens: int
    """With hidden reasoning, for a model that is known to think."""
    cost_usd: float | None
    """If the provider's cache serves each prefix that is long enough, after its first request."""
    cost_uncached_usd: float | None
    cost_low_usd: float | None
    cost_high_usd: float | None
    """The range over tokenizers and the lengths of replies."""
    first_votes_only: bool = False
    """Under `--cascade`, where the replies decide what else is asked."""
    explaining: "Plan | None" = None
    """What the questions that explain would add to this, if every trace that is still to be judged failed."""


class DryRunClient(Client):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.planned = {name: Usage() for name in _GUESSES}
        self._seen: set[int] = set()

    def apart(self) -> Self:
        """The same judge, with the same provider's cache, and a bill of its own."""
        twin = copy(self)
        twin.planned = {name: Usage() for name in _GUESSES}
        return twin

    async def _complete(self, request: Request) -> Completion:
        prompt, sender = request.prompt, self.sender
        digest = 0
        size = len(as_text(sender.parameters.get("response_format", "")))
        prefixes, seen = [], []
        for block in (prompt.instructions, *prompt.blocks):
            digest, size = hash((digest, block)), size + len(block.encode())
            prefixes.append(size)
            if digest in self._seen:
                seen.append(size)
            self._seen.add(digest)
        for name, guess in _GUESSES.items():
            whole, prefix, known = (
                round(part / guess.bytes_per_token)
                for part in (size + len(prompt.question.encode()), prefixes[-1], max(seen, default=0))
            )
            reply = min(prompt.reply_tokens, guess.reply_tokens + (guess.thinking_tokens if sender.thinks else 0))
            usage = Usage(1, 0, whole + _IMAGE_TOKENS * len(prompt.images), output_tokens=reply)
            if guess.caches and sender.parameters.get(CACHING) and prefix >= sender.listed.shortest_cached:
                usage.cache_read_tokens = known if known >= sender.listed.shortest_cached else 0
                usage.cache_write_tokens = prefix - usage.cache_read_tokens
            self._add(name, usage)
        raise RequestSkipped("budget", "dry run")

    def plan_writing(self, text: str) -> None:
        for name, guess in _GUESSES.items():
            reply = _WRITING * guess.reply_tokens + (guess.thinking_tokens if self.sender.thinks else 0)
            self._add(name, Usage(1, 0, round(len(text.encode()) / guess.bytes_per_token), output_tokens=reply))

    def _add(self, guess: str, usage: Usage) -> None:
        """Priced one by one, since a long prompt may have a rate of its own."""
        if self._settings.batch and guess == "high":
            # A batch's requests run side by side, so that few may find the cache filled.
            usage.cache_write_tokens, usage.cache_read_tokens = usage.cache_write_tokens + usage.cache_read_tokens, 0
        usage.cost_usd = self.sender.price.of(usage) if self.sender.price else 0.0
        self.planned[guess].add(usage)

    def cost(self, guess: str) -> float | None:
        if not self.planned[guess].requests:
            return 0.0
        if not self.sender.price:
            return None
        if not self._settings.batch:
            return self.planned[guess].cost_usd
        from judgekit.judges.batch_apis import batch_api

        return batch_api(self.sender.endpoint, self.sender.headers).discount * self.planned[guess].cost_usd


def plan(clients: list[DryRunClient], reused: int) -> Plan:
    total = Usage()
    for client in clients:
        total.add(client.planned["likely"])

    def cost(guess: str) -> float | None:
        costs = [client.cost(guess) for client in clients]
        return None if None in costs else sum(filter(None, costs))

    costs = cost("likely"), cost("uncached"), cost("low"), cost("high")
    return Plan(total.requests, reused, total.input_tokens, total.output_tokens, *costs)
