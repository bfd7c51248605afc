"""Ask one judge one question in one order: from the cache if possible, else fitted, sent, read and stored."""

import asyncio
import hashlib
import os
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from msgspec.structs import replace

from judgekit.errors import InputError
from judgekit.judging.cache import Cache
from judgekit.judging.exhibits import Exhibit, Layout
from judgekit.judging.makers import lineage
from judgekit.judging.parameters import LONG_REPLY_TOKENS, REPLY_TOKENS
from judgekit.judging.prompts import reply_format
from judgekit.judging.replies import BadReply, Reading, parse_reply, token_probability
from judgekit.judging.sender import Allowance, Prompt, Sender, Unasked
from judgekit.judging.settings import Endpoint
from judgekit.judging.window import Window
from judgekit.judging.wire import Completion, RequestFailure
from judgekit.plumbing.files import fingerprint
from judgekit.privacy.redaction import Redactor, without_keys

_IMAGE_BYTES = 6000
"""What an image is counted as when sizing and pricing a prompt."""
_MOST_OVERFLOWS = 8
_SECRETS_ONLY = Redactor()
_SYSTEM_STEP = re.compile(r"[^\[]*\[\d+\] system: .*?\n(?=\[)", re.DOTALL)
_MARK = {"cache_control": {"type": "ephemeral"}}


class NoReading(Exception):
    """The judge failed, or its replies could not be read."""

    def __init__(self, problem: str, raw: str | None = None) -> None:
        super().__init__(problem)
        self.raw = raw


class _CutOff(BadReply):
    pass


class Request(NamedTuple):
    key: bytes
    prompt: Prompt
    layout: Layout
    images: int


class Client:
    tries = 2
    """How often a reply is asked for before an unreadable one becomes an error."""

    def __init__(self, endpoint: Endpoint, answers: Sequence[str], shared: Allowance, cache: Cache) -> None:
        settings = shared.settings
        self.name = endpoint.model
        self.lineage = lineage(endpoint.model, settings.judge_maker)
        self.sender = Sender(endpoint, shared, reply_format(answers, bounded=endpoint.transport == "direct"))
        self.versions: set[str] = set()
        self._answers, self._shared, self._cache, self._settings = answers, shared, cache, settings
        self._refuses_images = False
        self._reply_tokens = REPLY_TOKENS
        self._in_flight: dict[bytes, asyncio.Event] = {}
        # The parameters as requested and the trace in full, so that what a run learns about a judge changes no key.
        address = endpoint.base_url or _address_in_environment(endpoint.model, self.lineage)
        self._identity, self._identity_with_words = (
            fingerprint(self.name, address, self.sender.parameters, bare).encode()
            for bare in (bool(settings.no_content), False)
        )

    async def start(self) -> None:
        """Nothing is due before the first question."""

    async def finish(self) -> None:
        """Nothing is held back."""

    async def ask(self, exhibit: Exhibit, question: str, number: int, rank: int, stored_only: bool = False) -> Reading:
        """`number` tells repeated votes apart. Raises NoReading or Unasked."""
        asked = b"%b%d:%b" % (exhibit.digest, number, question.encode())
        key = _key(self._identity, asked)
        if self._cache.used is not None:
            self._cache.used.add(key)
        # Trials often coincide, and the second then waits for the first one's reply.
        while twin := self._in_flight.get(key):
            await twin.wait()
        reading = self._cache.get(key)
        if (
            not reading
            and self._settings.no_content
            and (paid := self._cache.get(_key(self._identity_with_words, asked)))
        ):
            reading = replace(paid, reason="", quote="")
        if reading and reading.shortened_for not in (None, self._settings.context_window or 0):
            self._cache.forget(key)
            reading = None
        if reading:
            self._shared.usage.reused += 1
            self.sender.worked()
        elif stored_only:
            raise Unasked("not_labelled", "pending: --labelled-only asked about the labelled traces alone")
        else:
            done = self._in_flight[key] = asyncio.Event()
            try:
                # Requests sent together would all miss the provider's cache, so one goes ahead to fill it.
                if (first := exhibit.first_request.setdefault(self.name, done)) is not done:
                    await first.wait()
                reading = await self._fetch(key, exhibit, question, rank)
            except InputError as error:
                # The run is about to stop. Meanwhile nothing more is bought that could not be stored.
                self.sender.down = RequestFailure("setup", str(error))
                raise
            finally:
                self._in_flight.pop(key).set()
        if reading.model:
            self.versions.add(reading.model)
        return reading

    async def _fetch(self, key: bytes, exhibit: Exhibit, question: str, rank: int) -> Reading:
        bad_replies = overflows = 0
        with_images = True
        cap = usual_cap = self._reply_tokens
        while True:
            request = self._request(key, exhibit, question, rank, with_images, cap)
            try:
                completion = await self._complete(request)
                self._window.took(request.prompt.size, completion)
                reading = self._read(completion, request, exhibit)
                self._reply_tokens = self._reply_tokens if cap == usual_cap else cap
                return self._cache.put(key, reading)
            except BadReply as problem:
                if (bad_replies := bad_replies + 1) >= self.tries:
                    raw = None if self._settings.no_content else without_keys(completion.text[:4000])
                    raise NoReading(f"unreadable reply: {problem}", raw) from None
                cap = LONG_REPLY_TOKENS if isinstance(problem, _CutOff) else cap
            except RequestFailure as failure:
                if failure.kind in ("overflow", "rejected") and cap > REPLY_TOKENS:
                    cap //= 2
                elif failure.kind == "overflow" and (overflows := overflows + 1) < _MOST_OVERFLOWS:
                    self._window.overflowed(request.prompt.size, failure)
                elif request.images and (failure.kind == "rejected" or "image" in str(failure)):
                    with_images = False
                    self._refuses_images |= "support" in str(failure)
                else:
                    raise self._gave_up(failure) from None

    def _gave_up(self, failure: RequestFailure) -> NoReading:
        # A server may echo the request in its error.
        private = f"the judge failed ({failure.kind}, {failure.status})"
        return NoReading(private if self._settings.no_content else str(failure))

    async def _complete(self, request: Request) -> Completion:
        return await self.sender.send(request.prompt)

    @cached_property
    def _window(self) -> Window:
        return Window(self._settings.context_window or self.sender.transport.facts.window)

    def _request(self, key: bytes, exhibit: Exhibit, question: str, rank: int, with_images: bool, cap: int) -> Request:
        facts, room = self.sender.transport.facts, self._window.room
        images = exhibit.images if with_images and facts.takes_images and not self._refuses_images else []
        if len(images) * _IMAGE_BYTES > room / 2:
            images = images[len(images) - room // 2 // _IMAGE_BYTES :]
        rest = len(question.encode()) + len(images) * _IMAGE_BYTES
        # Rounded up, so that questions of different lengths still share one shortened prefix.
        layout = exhibit.whole if exhibit.whole.size + rest <= room else exhibit.within(room - (rest | 511))
        if layout is None:
            raise Unasked("too_long", f"too long for {self.name}, even shortened")
        messages = _messages(exhibit.instructions, layout.text, images, question, facts.takes_cache_marks)
        return Request(key, Prompt(messages, layout.size + rest, rank, cap), layout, len(images))

    def _read(self, completion: Completion, request: Request, exhibit: Exhibit) -> Reading:
        if not completion.choices:
            raise BadReply("it is empty")
        choice = completion.choices[0]
        if choice.finish_reason == "length":
            raise _CutOff("it was cut off")
        if choice.finish_reason == "content_filter" or choice.message.refusal:
            raise BadReply("the judge refused")
        reading = parse_reply(completion.text, self._answers, request.layout.text)
        reading.quote_found, reading.step = exhibit.locate(reading.quote, reading.step)
        if choice.logprobs and choice.logprobs.content:
            reading.probability = token_probability(choice.logprobs.content, self._answers)
        words = ("", "") if self._settings.no_content else (reading.reason, reading.quote)
        reading.reason, reading.quote = _SECRETS_ONLY.redact(words)
        reading.model = completion.model
        reading.images_unseen = request.images < exhibit.image_count
        if request.layout is not exhibit.whole:
            reading.shortened_for = self._settings.context_window or 0
        return reading


def _key(identity: bytes, asked: bytes) -> bytes:
    return hashlib.sha256(identity + asked).digest()[:20]


def _messages(instructions: str, record: str, images: list[str], question: str, marks: bool) -> list[dict[str, Any]]:
    """Plain strings where they will do, since not every server takes lists of parts."""
    system: Any = instructions
    user: Any = f"{record}\n\n{question}"
    if images or marks:
        mark = _MARK if marks else {}
        system = [{"type": "text", "text": instructions, **mark}] if marks else instructions
        # An agent's own system prompt opens most of its traces, so with a mark of its own it is cached across them.
        opening = found[0] if marks and not images and (found := _SYSTEM_STEP.match(record)) else ""
        user = [{"type": "image_url", "image_url": {"url": image}} for image in images]
        user += [{"type": "text", "text": text, **mark} for text in (opening, f"{record[len(opening) :]}\n\n") if text]
        user.append({"type": "text", "text": question})
    return [{"role": "system", "content": system}, {"role": "user", "content": user}]


def _address_in_environment(model: str, makers: tuple[str, ...]) -> list[str]:
    """litellm also takes its endpoint from variables such as OPENAI_BASE_URL."""
    provider = re.split("[_/]", model)[0] if "/" in model else "".join(makers[:1])
    setting = re.compile(rf"{re.escape(provider.upper())}\w*_(API_BASE|BASE_URL)")
    return sorted(value for name, value in os.environ.items() if setting.fullmatch(name))
