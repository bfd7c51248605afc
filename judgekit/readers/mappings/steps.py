"""A mapping's rules, applied to the entries of a run. An entry that no rule reads is not understood."""

from collections.abc import Sequence
from typing import Any

from judgekit.model.media import ELSEWHERE
from judgekit.readers.accounting import MOST_SHOWN
from judgekit.readers.content import HARNESS, flatten, tool_content
from judgekit.readers.conversation import Conversation, tokens
from judgekit.readers.mappings.paths import find
from judgekit.readers.mappings.spec import Rule
from judgekit.readers.messages import add_message, read_messages
from judgekit.readers.values import Record, dollars, literal, moment, present, text, total, word
from judgekit.utils.loose_values import as_list

UNREAD = "an entry that the mapping does not read"
_SPEAKERS = ("system", "user", "reasoning", "assistant")


class StepReader:
    def __init__(self) -> None:
        self.conversation = Conversation()
        self._used: list[tuple[int | None, int | None]] = []
        self._costs: list[float | None] = []
        self._unread = 0
        self._speaker, self._chunks = "", list[str]()
        """A message whose chunks are still arriving."""

    def finish(self) -> Record:
        """Returns the run's totals, as fields."""
        self._end_chunks()
        return present(
            input_tokens=total([sent for sent, _ in self._used]),
            output_tokens=total([received for _, received in self._used]),
            cost_usd=total(self._costs),
        )

    def read_entries(self, rules: Sequence[Rule], entries: list[Any]) -> None:
        for entry in entries:
            if not self.apply(rules, entry):
                self._unread += 1
                self.conversation.doubts.append(UNREAD)
                if self._unread <= MOST_SHOWN:
                    self._end_chunks()
                    self.conversation.note("not_understood", data={"entry": entry})

    def apply(self, rules: Sequence[Rule], entry: Any) -> bool:
        """Apply every rule that holds, in order. False if none found anything."""
        found = [self._apply(rule, entry) for rule in rules if rule.when is None or find(rule.when, entry)]
        return any(found)

    def _apply(self, rule: Rule, entry: Any) -> bool:
        conversation = self.conversation
        if rule.makes_steps and not rule.chunk and not rule.each:
            self._end_chunks()
        start = len(conversation.steps)
        found = self._add_words(rule, entry)
        if rule.call or rule.result or rule.error:
            found |= self._add_call(rule, entry)
        if (entries := literal(find(rule.each, entry))) is not None:
            self.read_entries(rule.steps, as_list(entries))
            found |= bool(entries or rule.when)
        if rule.missing:
            conversation.doubts.append(rule.missing)
        if agent := word(find(rule.agent, entry)):
            conversation.attribute(start, agent)
        if model := word(find(rule.model, entry)):
            conversation.models.append(model)
        if usage := literal(find(rule.usage, entry)):
            self._used.append(tokens(usage))
        self._costs.append(dollars(find(rule.cost_usd, entry)))
        conversation.stamp(start, usage, rule.timestamp and moment(find(rule.timestamp, entry)))
        # A rule that counts the tokens of every entry must not vouch for them all.
        return found or rule.skip or bool(rule.when and not rule.makes_steps)

    def _add_words(self, rule: Rule, entry: Any) -> bool:
        found = False
        attached = [] if rule.call or rule.result else _attachments(find(rule.attachments, entry))
        for speaker in _SPEAKERS:
            said = find(getattr(rule, speaker), entry)
            if attached and getattr(rule, speaker) and speaker != "reasoning":
                said, attached = [*as_list(said), *attached], []
            if said is None:
                continue
            found = True
            if speaker != self._speaker:
                self._end_chunks()
            if rule.chunk and isinstance(said, str):
                self._speaker = speaker
                self._chunks.append(said)
            else:
                self._say(speaker, said)
        if attached:
            self._say("user", attached)
        if (messages := literal(find(rule.messages, entry))) is not None:
            read_messages(as_list(messages), self.conversation)
        if (event := find(rule.event, entry)) is not None:
            self.conversation.note(HARNESS, text(event))
        return found or bool(attached) or messages is not None or event is not None

    def _say(self, speaker: str, said: Any) -> None:
        if speaker == "reasoning":
            self.conversation.think(flatten(said)[0])
            self.conversation.silent_at = len(self.conversation.steps)
        else:
            add_message(self.conversation, {"role": speaker, "content": said})

    def _end_chunks(self) -> None:
        if self._chunks:
            self._say(self._speaker, "".join(self._chunks))
        self._speaker, self._chunks = "", []

    def _add_call(self, rule: Rule, entry: Any) -> bool:
        name, call_id, error = find(rule.call, entry), find(rule.id, entry), find(rule.error, entry)
        result, images = tool_content(find(rule.result, entry))
        images += flatten(_attachments(find(rule.attachments, entry)))[1]
        returned = bool(result is not None or error or images)
        if name is not None:
            step = self.conversation.call(name, literal(find(rule.args, entry)), call_id)
            if returned:
                self.conversation.complete(step, result, error, images)
        elif returned and not rule.call:
            self.conversation.answer(result, call_id, None, error, images)
        return name is not None or (returned and not rule.call)


def _attachments(given: Any) -> list[Record]:
    """As parts of a message. Each is an object such as `{url, mime_type}`, or a URL, a path or base64."""
    files = (one if isinstance(one, dict) else {"data": text(one) or ELSEWHERE} for one in as_list(given or None))
    return [one | {"type": "file"} for one in files]
