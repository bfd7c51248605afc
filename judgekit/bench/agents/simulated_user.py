"""A model that plays the user, with a goal that the agent never sees."""

from typing import Any

import msgspec

from judgekit.judging.endpoints import Endpoint
from judgekit.judging.failures import RequestFailure
from judgekit.judging.messages import Prompt
from judgekit.judging.prompts import Prompts, json_format
from judgekit.judging.replies import BadReply, without_thinking
from judgekit.judging.sender import Allowance, Sender, Unasked
from judgekit.judging.settings import JudgeSettings
from judgekit.plumbing.text import as_text
from judgekit.privacy.redaction import Redactor

_FORMAT = json_format("turn", {"done": {"type": "boolean"}, "message": {"type": "string"}})
_TRIES = 2


class NoUser(Exception):
    """The simulated user failed, which says nothing of the agent."""


class _Turn(msgspec.Struct):
    done: bool = False
    message: str = ""


class SimulatedUser:
    def __init__(self, endpoint: Endpoint, settings: JudgeSettings, redactor: Redactor) -> None:
        self._prompts, self._shared = Prompts(settings.prompts, None, redactor), Allowance(settings)
        self.sender, self.usage = Sender(endpoint, self._shared, _FORMAT), self._shared.usage

    async def next(self, goal: str, persona: Any, said: list[dict[str, Any]]) -> str | None:
        """What the user says now, or None if they are done. Raises NoUser."""
        defuse = self._prompts.defuse
        turns = [{"role": turn["role"], "text": defuse(turn["content"])} for turn in said if turn["role"] != "system"]
        text = self._prompts.render("user", goal=goal, persona=as_text(persona or ""), turns=turns)
        masked = self._prompts.redactor.redact(text)
        prompt = Prompt("", "", masked, len(masked.encode()), reply_tokens=self.sender.usual_reply)
        for _ in range(_TRIES):
            try:
                reply = without_thinking((await self.sender.send(prompt)).text, masked)
                turn = msgspec.json.decode(reply[reply.find("{") : reply.rfind("}") + 1], type=_Turn)
            except (RequestFailure, Unasked) as problem:
                raise NoUser(str(problem)) from None
            except (BadReply, msgspec.DecodeError):
                prompt = prompt._replace(reply_tokens=self.sender.longest_reply)
                continue
            if turn.done and turns:
                return None
            if turn.message.strip():
                return turn.message.strip()
        raise NoUser("its replies could not be read")
