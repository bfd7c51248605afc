"""Ask through a provider's batch API, at half the price: submit, leave, and collect on a later run."""

from typing import TYPE_CHECKING, Any, cast

import msgspec

from judgekit.errors import InputError
from judgekit.judging.client import Client, Request
from judgekit.judging.parameters import capped
from judgekit.judging.sender import Unasked
from judgekit.judging.wire import Completion, RequestFailure

if TYPE_CHECKING:
    from judgekit.judging.litellm_transport import LiteLLMTransport

DISCOUNT = 0.5
# OpenAI takes 50,000 requests and 200 MB a batch.
_MOST_REQUESTS = 50_000
_MOST_BYTES = 100_000_000


class _Response(msgspec.Struct):
    status_code: int
    body: msgspec.Raw


class _Line(msgspec.Struct):
    custom_id: str
    response: _Response | None = None


class BatchClient(Client):
    """Also stands in for a live client while earlier batches are out, so that nothing is paid for twice."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._outbox: dict[bytes, bytes] = {}
        self._outbox_bytes = 0
        if self._settings.batch:
            if self.sender.endpoint.transport != "litellm":
                raise InputError(f"--batch needs a provider's name in front of {self.name}, such as openai/.")
            # A second try takes another day, so leave room for hidden reasoning from the start.
            self.tries, self._reply_tokens = 1, 4096

    @property
    def _transport(self) -> "LiteLLMTransport":
        return cast("LiteLLMTransport", self.sender.transport)

    async def start(self) -> None:
        for batch in self._cache.open_batches(self._identity.decode()):
            try:
                lines = self._transport.batch_results(batch)
            except RequestFailure as failure:
                # Providers forget a batch after about a month.
                if failure.status != 404:
                    raise InputError(f"could not look up the batch {batch}: {failure}. Try again later.") from None
                lines = []
            if lines is not None:
                self._cache.end_batch(batch, [reply for line in lines if (reply := self._reply(line))])

    def _reply(self, line: bytes) -> tuple[bytes, bytes] | None:
        """None for a request that expired or met a passing fault, and is simply submitted again."""
        try:
            result = msgspec.json.decode(line, type=_Line)
            key, response = bytes.fromhex(result.custom_id), result.response
            if response is None or response.status_code in (408, 429) or response.status_code >= 500:
                return None
            if response.status_code == 200:
                usage = msgspec.json.decode(response.body, type=Completion).billed(self.sender.price)
                usage.requests, usage.cost_usd = 1, usage.cost_usd * DISCOUNT
                self._shared.usage.add(usage)
        except ValueError:
            return None
        return key, msgspec.json.encode(response)

    async def _complete(self, request: Request) -> Completion:
        batched = self._cache.batched(request.key)
        if batched and batched[0]:
            self._cache.unbatch(request.key)
            response = msgspec.json.decode(batched[0], type=_Response)
            if response.status_code != 200:
                # No adapting here: the run that collects a changed request would know nothing of the change.
                raise self._gave_up(
                    RequestFailure.from_response(response.status_code, bytes(response.body).decode(), {})
                )
            return msgspec.json.decode(response.body, type=Completion)
        if not batched and not self._settings.batch:
            return await super()._complete(request)
        if not batched and request.key not in self._outbox:
            await self._enqueue(request)
        raise Unasked("batch_pending", "waiting for the provider's batch")

    async def _enqueue(self, request: Request) -> None:
        prompt = request.prompt
        parameters = capped(self.sender.parameters, prompt.reply_tokens)
        body = self._transport.batch_body({"messages": prompt.messages, **parameters})
        ceiling = await self.sender.hold(prompt.size, body, DISCOUNT)
        self._shared.budget.settle(ceiling, ceiling)
        line = {"custom_id": request.key.hex(), "method": "POST", "url": "/v1/chat/completions", "body": body}
        self._outbox[request.key] = msgspec.json.encode(line)
        self._outbox_bytes += len(self._outbox[request.key])
        if len(self._outbox) >= _MOST_REQUESTS or self._outbox_bytes >= _MOST_BYTES:
            await self.finish()

    async def finish(self) -> None:
        outbox, self._outbox, self._outbox_bytes = self._outbox, {}, 0
        if not outbox:
            return
        try:
            batch = self._transport.submit_batch(b"\n".join(outbox.values()))
        except RequestFailure as failure:
            raise InputError(
                f"{self.name} refused the batch: {failure}. Check the key, or leave out --batch."
            ) from None
        self._cache.add_batch(self._identity.decode(), batch, outbox)
