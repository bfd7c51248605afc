"""The judge's prompts for two traces, each shown first in turn."""

from collections.abc import Sequence

from judgekit.judges.prefix import LengthLimits, PromptPrefix, TraceView
from judgekit.judges.prompts import Prompts, RenderedQuestion
from judgekit.model.trace import Trace
from judgekit.model.verdict import Order, Question
from judgekit.redaction.redaction import Redactor
from judgekit.utils.files import StrPath, fingerprint

_PLACES = {("first", "ab"): "a", ("second", "ab"): "b", ("first", "ba"): "b", ("second", "ba"): "a"}


class PairPrompts(Prompts):
    answers = ("first", "second", "tie")

    def __init__(self, folder: StrPath | None, context: str | None, redactor: Redactor) -> None:
        super().__init__(folder, context, redactor)
        self.instructions = self.render("pair_instructions", context=self.context)
        self.fingerprint = fingerprint(self.instructions, *map(self.sources.get, ("trace", "pair", "pair_question")))

    def prefixes(self, traces: Sequence[Trace]) -> dict[Order, PromptPrefix]:
        def exhibit(*sides: TraceView) -> PromptPrefix:
            def render(caps: LengthLimits | None) -> str:
                first, second = (self.render("trace", **side.values(caps, self.escape_tags)) for side in sides)
                return self.render("pair", first=first, second=second)

            return PromptPrefix(self.instructions, list(sides), render)

        a, b = map(TraceView, traces)
        return {"ab": exhibit(a, b), "ba": exhibit(b, a)}

    def render_question(self, question: Question) -> RenderedQuestion:
        asked = self.render("pair_question", question=self.with_guidance(question), wanted=question.pass_if)
        return RenderedQuestion({"ab": asked, "ba": asked})

    def vote_for(self, answer: str, order: Order) -> str:
        return _PLACES.get((answer, order), answer)
