"""Ask one judge one question in one order: from the cache if possible, else fitted, sent, read and stored."""

import asyncio
import hashlib
import re
from collections.abc import Sequence
from functools import cached_property
from math import ceil
from typing import NamedTuple

from judgekit.errors import InputError
from judgekit.judges.cache import Cache
from judgekit.judges.endpoints import Endpoint
from judgekit.judges.failures import RequestFailure
from judgekit.judges.makers import lineage
from judgekit.judges.prefix import PromptPrefix, RenderedPrefix
from judgekit.judges.prompts import reply_format
from judgekit.judges.replies import BadReply, ParsedReply, parse_reply, token_probability
from judgekit.judges.request import REPLY_TOKENS, Prompt, affecting_replies, cap_too_large
from judgekit.judges.sender import BYTES_PER_TOKEN, RequestSkipped, Sender, SharedLimits
from judgekit.judges.wire import Completion
from judgekit.model.verdict import Citation
from judgekit.redaction.redaction import Redactor, without_keys
from judgekit.utils.files import fingerprint

ASSUMED_TOKENS = 128_000
_ROOM_TO_THINK = 8192
_LIMIT = re.compile(
    r"(?:maximum (?:context|prompt) length is|context size \(|n_ctx\W+|tokens allowed \(|tokens > |Limit:? |window of "
    r"|input length should be \[\d+,)\s*(\d{3,})",
    re.IGNORECASE,
)
_SIZE = re.compile(r"(\d{3,})\)? (?:input )?tokens|(?:count \(|n_prompt_tokens\W+|Requested:? )(\d{3,})")

_IMAGE_BYTES = 6000
"""What an image is counted as when sizing and pricing a prompt."""
_ROOM_STEP = 512
_MOST_OVERFLOWS = 8
_MOST_CUT_OFF = 6
_SECRETS_ONLY = Redactor()


class Window:
    def __init__(self, tokens: int | None, thinks: bool, users_cap: int | None = None) -> None:
        self._tokens, self._reserve = tokens, users_cap or (_ROOM_TO_THINK if thinks else REPLY_TOKENS)
        self._least_share = 1 / 4 if users_cap else 3 / 4
        self._bytes_per_token: float = BYTES_PER_TOKEN
        self.room = self._room()
        """For a prompt, in bytes."""
        self._largest_taken = 0

    def reply_room(self, size: int, cap: int) -> int:
        """Some servers refuse a request whose cap would not fit beside its prompt."""
        left = int(self._tokens - size / self._bytes_per_token) if self._tokens else cap
        return min(cap, max(left, REPLY_TOKENS))

    def overflowed(self, size: int, cap: int, failure: RequestFailure) -> bool:
        """Learn from an overflow. False if a large cap may be all that was wrong, and the window does not show it."""
        message = re.sub(r"(?<=\d),(?=\d{3})", "", str(failure))
        if limit := _LIMIT.search(message):
            self._tokens = int(limit[1])
            self._learn_token_size(size, cap, int(limit[1]), message)
            self.room = min(self.room, self._room())
        if cap > REPLY_TOKENS:
            # Servers count the cap against the window, so no prompt is blamed until the cap is small.
            return size > self.room or self.reply_room(size, cap) < cap
        self.room = min(self.room, int(0.85 * size), self.room if limit else max(size // 2, self._largest_taken))
        return True

    def _learn_token_size(self, size: int, cap: int, window: int, message: str) -> None:
        counts = {int(one or other) for one, other in _SIZE.findall(message)} - {window, window + 1, cap}
        # A total includes the cap, which is no part of the prompt.
        is_total = str(cap) in message or "Requested" in message
        counted = max((n - cap if n > cap and is_total else n for n in counts), default=0)
        # vLLM stops counting at the first token too many, and so tells nothing of the prompt.
        if counted + cap > window + 1 and counted > window / 2:
            self._bytes_per_token = 0.95 * size / counted

    def took(self, size: int, completion: Completion) -> None:
        """Raises an overflow if the server cut the prompt without saying so."""
        counted = (completion.usage and completion.usage.prompt_tokens) or 0
        windows = [2**power for power in range(11, 19)]
        # Ollama keeps half its window and two tokens more; other servers keep all of it.
        doubled = 2 * (counted - 2)
        halved = size > 3 * counted if doubled == self._tokens else size > 5 * counted and doubled in windows[1:]
        if halved or (size > 6 * counted and any(abs(counted - window) <= 8 for window in windows)):
            window = doubled if halved else counted
            raise RequestFailure("overflow", f"the server cut the prompt to fit its window of {window}")
        self._largest_taken = max(self._largest_taken, size)

    def _room(self) -> int:
        tokens = self._tokens or ASSUMED_TOKENS
        return int(max(tokens - self._reserve, tokens * self._least_share) * self._bytes_per_token)


class NoValidReply(Exception):
    """The judge failed, or its replies could not be read."""

    def __init__(self, problem: str, raw: str | None = None) -> None:
        super().__init__(problem)
        self.raw = raw


class _CutOff(BadReply):
    def __init__(self) -> None:
        super().__init__("it was cut off. Allow more with --judge-param max_tokens=N, or a larger --context-window")


class Request(NamedTuple):
    key: bytes
    prompt: Prompt
    layout: RenderedPrefix


class Client:
    tries = 2
    """How often a reply is asked for before an unreadable one becomes an error."""

    def __init__(self, endpoint: Endpoint, answers: Sequence[str], shared: SharedLimits, cache: Cache) -> None:
        settings = shared.settings
        self.name = endpoint.model
        self.lineage = lineage(endpoint.model, settings.judge_maker)
        bounded = endpoint.transport == "direct" and "anthropic" not in self.lineage
        self.sender = Sender(endpoint, shared, reply_format(answers, bounded))
        self.versions: set[str] = set()
        self.stopped: str | None = None
        """Why some of its questions were not asked, if the sender does not know."""
        self._answers, self._shared, self._cache, self._settings = answers, shared, cache, settings
        self._refuses_images = self._tried = False
        self._cut_off_in_a_row = 0
        self._first_two = asyncio.Semaphore(2)
        self._reply_tokens: int | None = None
        """A cap that has proved better than the usual one."""
        self._in_flight: dict[bytes, asyncio.Event] = {}
        # The parameters as requested and the trace in full, so that what a run learns about a judge changes no key.
        asked = affecting_replies(self.sender.parameters, self.sender.headers)
        self._identity, self._identity_with_words = (
            fingerprint(self.name, endpoint.address, asked, bare).encode()
            for bare in (bool(settings.no_content), False)
        )

    @property
    def only_decides(self) -> bool:
        """Only litellm knows, and it is slow to load. Ask where the answer matters."""
        return self.sender.endpoint.transport == "litellm" and self.sender.transport.facts.only_decides

    async def start(self) -> None:
        """Nothing is due before the first question."""

    async def finish(self) -> None:
        """Nothing is held back."""

    async def ask(
        self, prefix: PromptPrefix, question: str, number: int, rank: int, stored_only: bool = False
    ) -> ParsedReply:
        """`number` tells repeated votes apart. Raises NoValidReply or RequestSkipped."""
        asked = b"%b%d:%b" % (prefix.digest, number, question.encode())
        key = _key(self._identity, asked)
        if self._cache.used is not None:
            self._cache.used.add(key)
        # Trials often coincide, and the second then waits for the first one's reply.
        while twin := self._in_flight.get(key):
            await twin.wait()
        reading = self._stored(key, asked)
        if reading:
            self._shared.usage.reused += 1
            self.sender.worked()
        elif stored_only:
            raise RequestSkipped("not_labelled", "pending: --labelled-only asked about the labelled traces alone")
        else:
            done = self._in_flight[key] = asyncio.Event()
            try:
                # Requests sent together would all miss the provider's cache, so one goes ahead to fill it.
                if (first := prefix.first_request.setdefault(self.name, done)) is not done:
                    await first.wait()
                reading = None if self._tried else await self._fetch_as_one_of_two(key, prefix, question, rank)
                reading = reading or await self._fetch(key, prefix, question, rank)
            except InputError as error:
                # The run is about to stop. Meanwhile nothing more is bought that could not be stored.
                self.sender.down = RequestFailure("setup", str(error))
                raise
            finally:
                self._in_flight.pop(key).set()
        if reading.model:
            self.versions.add(reading.model)
        return reading

    def _stored(self, key: bytes, asked: bytes) -> ParsedReply | None:
        reading = self._cache.get(key)
        if not reading and self._settings.no_content:
            with_words = self._cache.get(_key(self._identity_with_words, asked))
            reading = with_words.wordless() if with_words else None
        if reading and reading.shortened_for not in (None, self._settings.context_window or 0):
            # It answered a trace that was cut to fit another window.
            self._cache.forget(key)
            return None
        return reading

    async def _fetch_as_one_of_two(
        self, key: bytes, prefix: PromptPrefix, question: str, rank: int
    ) -> ParsedReply | None:
        """The first two show how much room replies need, before the rest are paid for. None for any later one."""
        async with self._first_two:
            try:
                return None if self._tried else await self._fetch(key, prefix, question, rank)
            finally:
                self._tried = True

    async def _fetch(self, key: bytes, prefix: PromptPrefix, question: str, rank: int) -> ParsedReply:
        bad_replies = overflows = 0
        with_images = True
        cap = usual_cap = self._reply_tokens or self.sender.usual_reply
        while True:
            request, said = self._request(key, prefix, question, rank, with_images, cap), ""
            size, sent_cap = request.prompt.size, request.prompt.reply_tokens
            try:
                completion = await self._complete(request)
                said = completion.text
                self._window.took(size, completion)
                reading = self._read(completion, request, prefix)
                self._cut_off_in_a_row = 0
                if cap != usual_cap and reading.shortened_for is None:
                    self._reply_tokens = cap
                return self._cache.put(key, reading)
            except BadReply as bad:
                problem = bad
            except RequestFailure as failure:
                if failure.kind == "overflow" and overflows + 1 < _MOST_OVERFLOWS:
                    overflows += 1
                    if not self._window.overflowed(size, sent_cap, failure):
                        cap = max(REPLY_TOKENS, sent_cap // 4)
                elif cap_too_large(failure) and sent_cap > REPLY_TOKENS:
                    cap = max(REPLY_TOKENS, sent_cap // 2)
                elif request.prompt.images and (failure.kind == "rejected" or "image" in str(failure)):
                    with_images = False
                    self._refuses_images |= "support" in str(failure)
                elif failure.kind != "cut_off":
                    raise self._gave_up(failure) from None
                if failure.kind != "cut_off":
                    continue
                problem = _CutOff()
            no_more_room = isinstance(problem, _CutOff) and cap >= self.sender.longest_reply
            if no_more_room:
                self._cut_off_in_a_row += 1
            if self._cut_off_in_a_row >= _MOST_CUT_OFF:
                # These are the dearest replies of all.
                self.sender.down = RequestFailure("cut_off", f"reply after reply is unreadable: {problem}")
            bad_replies += 1
            if bad_replies >= self.tries or no_more_room:
                raw = None if self._settings.no_content else without_keys(said[:4000])
                raise NoValidReply(f"unreadable reply: {problem}", raw)
            cap = self.sender.longest_reply if isinstance(problem, _CutOff) else cap

    def _gave_up(self, failure: RequestFailure) -> NoValidReply:
        # A server may echo the request in its error.
        private = f"the judge failed ({failure.kind}, {failure.status})"
        return NoValidReply(private if self._settings.no_content else str(failure))

    async def _complete(self, request: Request) -> Completion:
        return await self.sender.send(request.prompt)

    @cached_property
    def _window(self) -> Window:
        sender = self.sender
        return Window(self._settings.context_window or sender.transport.facts.window, sender.thinks, sender.wanted.cap)

    def _request(
        self, key: bytes, prefix: PromptPrefix, question: str, rank: int, with_images: bool, cap: int
    ) -> Request:
        facts, room = self.sender.transport.facts, self._window.room
        if facts.only_decides and ("yes" not in self._answers or self._settings.batch):
            what = "takes no --batch" if self._settings.batch else "cannot choose between two runs"
            raise InputError(f"{self.name} is a decision model, which {what}. Name a chat model with --judge.")
        images = list(filter(facts.takes, prefix.images)) if with_images and not self._refuses_images else []
        if len(images) * _IMAGE_BYTES > room / 2:
            images = images[len(images) - room // 2 // _IMAGE_BYTES :]
        rest = len(question.encode()) + len(images) * _IMAGE_BYTES
        # Rounded up, so that questions of different lengths still share one shortened prefix.
        set_aside = ceil(rest / _ROOM_STEP) * _ROOM_STEP
        layout = prefix.whole if prefix.whole.size + rest <= room else prefix.within(room - set_aside)
        if layout is None:
            raise RequestSkipped("too_long", f"too long for {self.name}, even shortened")
        size, shared = layout.size + rest, prefix.shared if layout is prefix.whole else 0
        cap = self._window.reply_room(size, cap)
        prompt = Prompt(prefix.instructions, layout.text, question, size, rank, cap, images, shared)
        return Request(key, prompt, layout)

    def _read(self, completion: Completion, request: Request, prefix: PromptPrefix) -> ParsedReply:
        if not completion.choices:
            raise BadReply("it is empty")
        choice = completion.choices[0]
        if choice.cut_off:
            raise _CutOff
        if choice.broke_off:
            raise BadReply("the server broke it off")
        if choice.finish_reason == "content_filter" or choice.message.refusal:
            raise BadReply("the judge refused")
        reading = parse_reply(completion.text, self._answers, request.layout.text)
        reading.quote_found, reading.step = prefix.locate(reading.quote, reading.step)
        if choice.logprobs and choice.logprobs.content:
            reading.probability = token_probability(choice.logprobs.content, self._answers)
        if completion.decided is not None:
            reading.probability = completion.decided
        located = ((cited.quote, *prefix.locate(cited.quote, cited.step)) for cited in reading.also)
        reading.also = tuple(Citation(step, quote, found) for quote, found, step in located)
        if self._settings.no_content:
            reading = reading.wordless()
        words = reading.reason, reading.quote, reading.also
        reading.reason, reading.quote, reading.also = _SECRETS_ONLY.redact(words)
        reading.model = completion.model
        reading.images_unseen = len(request.prompt.images) < prefix.image_count
        if request.layout is not prefix.whole:
            reading.shortened_for = self._settings.context_window or 0
        return reading


def _key(identity: bytes, asked: bytes) -> bytes:
    return hashlib.sha256(identity + asked).digest()[:20]
