"""Count and price the requests that a run would send, and send none."""

from typing import Any

from msgspec import Struct

from judgekit.judging.batch import DISCOUNT
from judgekit.judging.client import Client, Request
from judgekit.judging.sender import Unasked
from judgekit.judging.wire import Completion
from judgekit.records.usage import Usage

_TYPICAL_BYTES_PER_TOKEN = 3.6
_TYPICAL_REPLY_TOKENS = 100


class Plan(Struct):
    """Tokens are estimated from the prompts' sizes. Prices are None where a judge has no known price."""

    requests: int
    reused: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    """If the provider's cache serves each trace after its first request."""
    cost_uncached_usd: float | None


class DryClient(Client):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.planned = Usage()
        self._prefixes: dict[int, int] = {}

    async def _complete(self, request: Request) -> Completion:
        prefix = round(request.layout.size / _TYPICAL_BYTES_PER_TOKEN)
        usage = Usage(1, 0, round(request.prompt.size / _TYPICAL_BYTES_PER_TOKEN), output_tokens=_TYPICAL_REPLY_TOKENS)
        # No provider caches a prefix much shorter than this.
        if prefix >= 1024 and self._prefixes.get(request.prompt.rank) == hash(request.layout.text):
            usage.cache_read_tokens = prefix
        elif prefix >= 1024:
            usage.cache_write_tokens, self._prefixes[request.prompt.rank] = prefix, hash(request.layout.text)
        self.planned.add(usage)
        raise Unasked("budget", "dry run")


def plan(clients: list[DryClient], reused: int, batch: bool) -> Plan:
    total, discount = Usage(), DISCOUNT if batch else 1
    cached = uncached = 0.0
    for client in clients:
        usage = client.planned
        total.add(usage)
        if usage.requests and (price := client.sender.price):
            cached += discount * price.of(usage)
            uncached += discount * price.of(Usage(input_tokens=usage.input_tokens, output_tokens=usage.output_tokens))
        else:
            total.unpriced += usage.requests
    costs = (None, None) if total.unpriced else (cached, uncached)
    return Plan(total.requests, reused, total.input_tokens, total.output_tokens, *costs)
