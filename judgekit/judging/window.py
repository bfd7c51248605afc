"""How large a prompt a judge takes, learnt from its own errors where nobody says."""

import re

from judgekit.judging.parameters import REPLY_TOKENS
from judgekit.judging.sender import BYTES_PER_TOKEN
from judgekit.judging.wire import Completion, RequestFailure

ASSUMED_TOKENS = 128_000
_LIMIT = re.compile(
    r"(?:maximum context length is|context size \(|n_ctx\W+|tokens allowed \(|tokens > |Limit:? |window of )"
    r"\s*(\d{3,})",
    re.IGNORECASE,
)
_SIZE = re.compile(r"(\d{3,})\)? (?:input )?tokens|(?:count \(|n_prompt_tokens\W+|Requested:? )(\d{3,})")


class Window:
    def __init__(self, tokens: int | None) -> None:
        self.room = _room(tokens or ASSUMED_TOKENS, BYTES_PER_TOKEN)
        """In bytes."""
        self._largest_taken = 0

    def overflowed(self, size: int, failure: RequestFailure) -> None:
        message = re.sub(r"(?<=\d),(?=\d{3})", "", str(failure))
        if limit := _LIMIT.search(message):
            tokens = int(limit[1])
            counted = max((int(one or other) for one, other in _SIZE.findall(message)), default=0)
            room = _room(tokens, 0.95 * size / counted if counted > tokens else BYTES_PER_TOKEN)
        else:
            room = max(size // 2, self._largest_taken)
        self.room = min(self.room, room, int(0.85 * size))

    def took(self, size: int, completion: Completion) -> None:
        """Raises an overflow if the server cut the prompt without saying so, as Ollama does."""
        counted = (completion.usage and completion.usage.prompt_tokens) or 0
        if size > 6 * counted > 12_000 and any(abs(counted - 2**power) <= 8 for power in range(11, 18)):
            raise RequestFailure("overflow", f"the server cut the prompt to its window of {counted} tokens")
        self._largest_taken = max(self._largest_taken, size)


def _room(tokens: int, bytes_per_token: float) -> int:
    return int(max(tokens - REPLY_TOKENS, tokens * 3 // 4) * bytes_per_token)
