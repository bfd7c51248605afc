"""Guidance for a question, made from the cases on which the judge and people disagree."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from judgekit.judges.cache import Cache
from judgekit.judges.generation import generate_json
from judgekit.judges.prompts import Prompts, json_format
from judgekit.judges.sender import Sender
from judgekit.model.trace import Trace
from judgekit.model.transcript import hide_parts
from judgekit.model.verdict import Status, Verdict, answer_meaning
from judgekit.rubric import Criterion
from judgekit.utils.text import one_line

_VERSIONS = 3
_MISTAKES_SHOWN = 8
_SHOWN_BYTES = 8000

FORMAT = json_format(
    "guidance", {"analysis": {"type": "string"}, "guidance": {"type": "array", "items": {"type": "string"}}}
)


class LabelledTrace(NamedTuple):
    """A trace, and what people said of it on one question."""

    trace: Trace
    content_hash: str
    label: Status
    note: str
    items: tuple[Status | None, ...] = ()
    """Under `each`: what people said of each item."""


class _Proposal(msgspec.Struct):
    guidance: list[str] = []
    questions: list[str] = []
    """What a `tune.j2` of the user's may ask for instead."""


@dataclass
class Writer:
    sender: Sender
    cache: Cache
    prompts: Prompts
    context: str | None

    async def candidates(
        self, criterion: Criterion, mistakes: list[LabelledTrace], verdicts: Mapping[str, Verdict]
    ) -> list[Criterion]:
        """The criterion with each guidance that a model proposes."""
        shown = [self._show(case, verdicts[case.trace.run_id], criterion) for case in mistakes[:_MISTAKES_SHOWN]]
        values = {"question": criterion.question, "context": self.context, "mistakes": shown, "count": _VERSIONS}
        values["guidance"] = criterion.guidance or ""
        text = self.prompts.redactor.redact(self.prompts.render("tune", **values))
        # Cached like any reply: new proposals on each rerun would be new chances to be lucky on the held-out tasks.
        proposed = await generate_json(self.sender, text, _Proposal, self.cache)
        guided = (_guided(criterion, text) for text in (proposed.guidance or proposed.questions)[:_VERSIONS])
        return [changed for changed in guided if changed]

    def _show(self, case: LabelledTrace, verdict: Verdict, criterion: Criterion) -> dict[str, str]:
        layout = self.prompts.prefixes([hide_parts(case.trace, criterion.hide)])["ab"].within(_SHOWN_BYTES)
        escape_tags = self.prompts.escape_tags
        judged = zip(criterion.ask(case.trace).items, verdict.items, case.items, strict=False)
        disputed = [
            f'To "{question}" they answered "{answer_meaning(label, criterion.pass_if)}". The model said: {item.reason}'
            for question, item, label in judged
            if label in ("pass", "fail") and label != item.status
        ]
        return {
            "items": escape_tags("\n".join(disputed[:_MISTAKES_SHOWN])),
            "run": layout.text if layout else escape_tags(one_line(case.trace.answer or "")),
            "judge": answer_meaning(verdict.status, criterion.pass_if),
            "reason": escape_tags(verdict.reason),
            "people": answer_meaning(case.label, criterion.pass_if),
            "note": escape_tags(case.note),
        }


def _guided(criterion: Criterion, guidance: str) -> Criterion | None:
    """None for a proposal that a rubric could not hold."""
    try:
        checked = Criterion(id=criterion.id, question="Is it sound?", guidance=guidance).guidance
    except ValueError:
        return None
    return criterion.model_copy(update={"guidance": checked})
