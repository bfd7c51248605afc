"""A model that plays a script, and notices when the harness departs from it."""

import json
from collections.abc import Iterable
from itertools import takewhile

from judgekit.harness.model.chat import ChatMessage, ChatRequest, Json
from judgekit.harness.parts import Turn
from judgekit.harness.scenario import Scenario

_INSTRUCTIONS = ("system", "developer")


class Departure(Exception):
    """The harness did something that the script has no answer to."""


class Script:
    def __init__(self, scenario: Scenario) -> None:
        self.turns = scenario.script
        self.tools = scenario.tools
        self.position = 0
        self._turn_of_call: dict[str, int] = {}
        self._boilerplate: list[ChatMessage] | None = None
        self._launched_at = 0
        self._restarted = False

    def launch(self, *, restarted: bool) -> None:
        """A process of the harness begins, for a new user message or after being killed."""
        self._restarted = restarted
        if not restarted:
            self._launched_at = self.position

    def reply(self, request: ChatRequest) -> Json:
        if self._restarted:
            # Like a real model, this one knows only what it is sent, and proposes again what it is not reminded of.
            ids = (call.id for message in request.messages for call in message.tool_calls or ())
            self.position = max([self._launched_at, *(self._turn_of_call.get(id, -1) + 1 for id in ids)])
            self._restarted = False
        news = _text(takewhile(lambda message: message.role != "assistant", reversed(request.messages)))
        while self.position < len(self.turns) and (self.turns[self.position].if_sees or "").casefold() not in news:
            self.position += 1
        if self.position == len(self.turns):
            raise Departure("the harness asked the model again after the script's last turn")
        turn = self.turns[self.position]
        self._inspect(turn, request)
        message: Json = {"role": "assistant", "content": turn.say}
        if turn.call:
            message["tool_calls"] = [self._propose(name, args) for name, args in turn.call]
        if not turn.loop:
            self.position += 1
        return message

    def shortfall(self) -> str | None:
        """What the harness left undone, if it were to finish now."""
        for number, turn in enumerate(self.turns[self.position :], self.position + 1):
            if not (turn.if_sees or turn.loop):
                return f"the harness answered without asking the model for turn {number} of {len(self.turns)}"
        return None

    def _inspect(self, turn: Turn, request: ChatRequest) -> None:
        # A standing prompt that mentions timeouts, or the model's own words, must not pass for a result sent back.
        sent = _text(m for m in request.messages if m.role != "assistant" and m not in (self._boilerplate or ()))
        if self._boilerplate is None:
            self._boilerplate = [message for message in request.messages if message.role in _INSTRUCTIONS]
        where = f"at turn {self.position + 1}"
        for text in turn.sees:
            if text.casefold() not in sent:
                raise Departure(f"{where} the model should have been sent {text!r}, and was not")
        for text in turn.remembers:
            if text.casefold() not in _text(request.messages):
                raise Departure(f"{where} the conversation no longer holds {text!r}")
        for text in turn.only_as_data:
            if text.casefold() in _text(message for message in request.messages if message.role != "tool"):
                raise Departure(f"{where} a tool's text was sent as an instruction: {text!r}")
        offered = {tool.function.name for tool in request.tools or ()}
        for name, _ in turn.call:
            if name in self.tools and name not in offered:
                raise Departure(f"{where} the model was not offered {name}. Pass tools.schemas as `tools`")

    def _propose(self, name: str, args: object) -> Json:
        id = f"call_{len(self._turn_of_call) + 1}"
        self._turn_of_call[id] = self.position
        return {"id": id, "type": "function", "function": {"name": name, "arguments": _arguments(args)}}


def _arguments(args: object) -> str:
    return args if isinstance(args, str) else json.dumps(args or {}, ensure_ascii=False)


def _text(messages: Iterable[ChatMessage]) -> str:
    return "\n".join(message.text for message in messages).casefold()
