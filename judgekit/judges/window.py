"""How large a prompt and a reply a judge has room for, learnt from its own errors where nobody says."""

import re

from judgekit.judges.failures import RequestFailure
from judgekit.judges.parameters import REPLY_TOKENS
from judgekit.judges.sender import BYTES_PER_TOKEN
from judgekit.judges.wire import Completion

ASSUMED_TOKENS = 128_000
_ROOM_TO_THINK = 8192
_LIMIT = re.compile(
    r"(?:maximum (?:context|prompt) length is|context size \(|n_ctx\W+|tokens allowed \(|tokens > |Limit:? |window of "
    r"|input length should be \[\d+,)\s*(\d{3,})",
    re.IGNORECASE,
)
_SIZE = re.compile(r"(\d{3,})\)? (?:input )?tokens|(?:count \(|n_prompt_tokens\W+|Requested:? )(\d{3,})")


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
        """Learn from an overflow. False if it gives no new figures, and a large cap may be all that was wrong."""
        message = re.sub(r"(?<=\d),(?=\d{3})", "", str(failure))
        limit = _LIMIT.search(message)
        if limit and int(limit[1]) == self._tokens and cap > REPLY_TOKENS and len(_SIZE.findall(message)) < 2:
            limit = None
        if not limit:
            if cap <= REPLY_TOKENS:
                self.room = min(self.room, max(size // 2, self._largest_taken), int(0.85 * size))
            return cap <= REPLY_TOKENS
        self._tokens = int(limit[1])
        counts = {int(one or other) for one, other in _SIZE.findall(message)} - {self._tokens, cap}
        # A total includes the cap, which is no part of the prompt.
        counted = max((n - cap if n > cap and str(cap) in message else n for n in counts), default=0)
        if counted and (counted + cap > self._tokens):
            self._bytes_per_token = 0.95 * size / counted
        helps = self.reply_room(size, cap) < cap
        self.room = min(self.room, self._room(), self.room if helps else int(0.85 * size))
        return True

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
