"""Ask through a provider's batch API, for less: submit, leave, and collect on a later run."""

import re
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec

from judgekit.errors import InputError
from judgekit.judges.client import Client, Request
from judgekit.judges.failures import RequestFailure
from judgekit.judges.request import BATCH_TOKENS, CACHING
from judgekit.judges.sender import BYTES_PER_TOKEN, RequestSkipped
from judgekit.judges.wire import Completion
from judgekit.model.verdict import SkipCause

if TYPE_CHECKING:
    from judgekit.judges.batch_apis import BatchApi, BatchResponse

# OpenAI takes 50,000 requests and 200 MB a batch.
_MOST_REQUESTS = 50_000
_MOST_BYTES = 100_000_000
_WHOLE_BATCH = 0
"""Stands for a status, in the response that is kept for each request of a batch that failed."""
_QUEUE_LIMIT = re.compile(r"([\d,]+) enqueued tokens")
_WAITING: tuple[SkipCause, str] = ("batch_pending", "waiting for the provider's batch")


def _failed(reason: str) -> bytes:
    return msgspec.json.encode({"status_code": _WHOLE_BATCH, "body": reason})


class BatchClient(Client):
    """Also stands in for a live client while earlier batches are out, so that nothing is paid for twice."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._outbox: dict[bytes, bytes] = {}
        self._outbox_bytes = self._queued_tokens = 0
        self._earlier_batch_is_out = self._failure_is_news = False
        if self._settings.batch:
            self.tries, self._reply_tokens = 1, self.sender.wanted.cap or max(BATCH_TOKENS, self.sender.usual_reply)

    @cached_property
    def api(self) -> "BatchApi":
        from judgekit.judges.batch_apis import batch_api

        return batch_api(self.sender.endpoint, self.sender.headers)

    async def start(self) -> None:
        for batch in self._cache.open_batches(self._identity.decode()):
            from judgekit.judges.batch_apis import FinishedBatch

            try:
                ended = self.api.collect(batch)
            except RequestFailure as failure:
                if failure.status != 404:
                    raise InputError(f"could not look up the batch {batch}: {failure}. Try again later.") from None
                if self._settings.batch and not self._settings.retry_batch:
                    raise InputError(
                        f"the provider does not know the batch {batch}. Use the key that submitted it. If it is over a "
                        "month old, and so forgotten, add --retry-batch to pay for it again."
                    ) from None
                ended = FinishedBatch({})
            if ended is None:
                self._earlier_batch_is_out = True
                continue
            replies = [*filter(None, (self._reply(name, response) for name, response in ended.responses.items()))]
            self._cache.end_batch(
                batch, replies, _failed(f"the batch {batch} failed: {ended.failure}") if ended.failure else None
            )
            self._failure_is_news |= bool(ended.failure) or any(
                400 <= response.status_code < 500 and response.status_code not in (408, 429)
                for response in ended.responses.values()
            )

    def _reply(self, name: str, response: "BatchResponse") -> tuple[bytes, bytes] | None:
        """None for a request that met a passing fault, and is simply submitted again."""
        if response.status_code in (408, 429) or response.status_code >= 500:
            return None
        try:
            key = bytes.fromhex(name)
            if response.status_code == 200:
                usage = msgspec.json.decode(response.body, type=Completion).billed(self.sender.price, take_quote=False)
                usage.requests, usage.cost_usd = 1, usage.cost_usd * self.api.discount
                self._shared.usage.add(usage)
        except ValueError:
            return None
        return key, msgspec.json.encode(response)

    async def _complete(self, request: Request) -> Completion:
        batched, limit = self._cache.batched(request.key), None
        if batched and batched[0] is None:
            raise RequestSkipped(*_WAITING)
        if batched and batched[0]:
            from judgekit.judges.batch_apis import BatchResponse

            response = msgspec.json.decode(batched[0], type=BatchResponse)
            if response.status_code == 200:
                self._cache.unbatch(request.key)
                return msgspec.json.decode(response.body, type=Completion)
            limit = self._failed_before(request.key, response)
        if not self._settings.batch:
            return await super()._complete(request)
        tokens = request.prompt.size // BYTES_PER_TOKEN
        overfull = limit and self._queued_tokens and self._queued_tokens + tokens > limit
        if overfull or (limit and self._earlier_batch_is_out):
            self.stopped = "The provider queues only a part at a time. Run this again to collect it and send the next."
        elif request.key not in self._outbox:
            self._queued_tokens += tokens
            await self._enqueue(request)
        raise RequestSkipped(*_WAITING)

    def _failed_before(self, key: bytes, response: "BatchResponse") -> int | None:
        """Raises, unless the user wants another try. Returns the limit on queued tokens that was hit, if any."""
        whole, said = response.status_code == _WHOLE_BATCH, bytes(response.body).decode()
        if not self._settings.batch:
            self._cache.unbatch(key)
        elif not self._settings.retry_batch or self._failure_is_news:
            # No adapting here: the run that collects a changed request would know nothing of the change.
            failure = RequestFailure("rejected", said.strip('"') if whole else f"HTTP {response.status_code}: {said}")
            problem = self._gave_up(failure)
            self.stopped = f"Not sent again, since {problem} Mend that and add --retry-batch, or leave out --batch."
            raise problem
        found = _QUEUE_LIMIT.search(said)
        return int(found[1].replace(",", "")) if found else None

    async def _enqueue(self, request: Request) -> None:
        sender, api = self.sender, self.api
        ceiling, parameters = await sender.hold(request.prompt, sender.parameters, api.discount)
        self._shared.budget.settle(ceiling, ceiling)
        if sender.transport.facts.caching.marks == "cache_control" and not api.takes_cache_control:
            # A gateway passes a batch's lines on unchanged.
            parameters = parameters | {CACHING: False}
        line = api.line(request.key.hex(), sender.body(request.prompt, parameters), sender.wanted.insisted)
        self._outbox[request.key] = line
        self._outbox_bytes += len(line)
        if len(self._outbox) >= _MOST_REQUESTS or self._outbox_bytes >= _MOST_BYTES:
            await self.finish()

    async def finish(self) -> None:
        outbox, self._outbox, self._outbox_bytes = self._outbox, {}, 0
        if not outbox:
            return
        try:
            batch = self.api.submit(list(outbox.values()))
        except RequestFailure as failure:
            if failure.kind in ("timeout", "server"):
                doubt = (
                    f"a batch got no receipt ({failure}), and may exist all the same. Look in the provider's console."
                )
                self._cache.add_batch(self._identity.decode(), "unconfirmed", outbox)
                self._cache.end_batch("unconfirmed", [], _failed(doubt))
                raise InputError(f"{self.name}: {doubt} To send it again, add --retry-batch.") from None
            raise InputError(
                f"{self.name} refused the batch: {failure}. Check the key, or leave out --batch."
            ) from None
        self._cache.add_batch(self._identity.decode(), batch, outbox)
