"""A model that plays the user, with a goal that the agent never sees."""

from typing import Any

import msgspec

from judgekit.harness.scheduler import NotPlayed
from judgekit.judges.endpoints import Endpoint
from judgekit.judges.failures import RequestFailure
from judgekit.judges.generation import generate_json
from judgekit.judges.prompts import Prompts, json_format
from judgekit.judges.replies import BadReply
from judgekit.judges.sender import RequestSkipped, Sender, SharedLimits
from judgekit.judges.settings import JudgeSettings
from judgekit.redaction.redaction import Redactor
from judgekit.utils.text import as_text

_FORMAT = json_format("turn", {"done": {"type": "boolean"}, "message": {"type": "string"}})
_TRIES = 2


class UserTurn(msgspec.Struct):
    done: bool = False
    message: str = ""


class SimulatedUser:
    def __init__(self, endpoint: Endpoint, settings: JudgeSettings, redactor: Redactor) -> None:
        self._prompts, self._shared = Prompts(settings.prompts, None, redactor), SharedLimits(settings)
        self.sender, self.usage = Sender(endpoint, self._shared, _FORMAT), self._shared.usage

    async def next(self, goal: str, persona: Any, said: list[dict[str, Any]]) -> str | None:
        """What the user says now, or None if they are done. Raises NotPlayed."""
        escape_tags = self._prompts.escape_tags
        turns = [
            {"role": turn["role"], "text": escape_tags(turn["content"])} for turn in said if turn["role"] != "system"
        ]
        text = self._prompts.render("user", goal=goal, persona=as_text(persona or ""), turns=turns)
        masked = self._prompts.redactor.redact(text)
        for _ in range(_TRIES):
            try:
                turn = await generate_json(self.sender, masked, UserTurn)
            except (RequestFailure, RequestSkipped) as problem:
                raise NotPlayed(f"the simulated user failed ({problem})") from None
            except BadReply:
                continue
            if turn.done and turns:
                return None
            if turn.message.strip():
                return turn.message.strip()
        raise NotPlayed("the simulated user's replies could not be read")
