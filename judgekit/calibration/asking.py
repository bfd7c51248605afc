"""Put a rubric's questions about a redacted trace to a jury, outside any run."""

from collections.abc import Iterable
from dataclasses import dataclass

from judgekit.errors import MissingData
from judgekit.judges.jury import Judgement, Jury
from judgekit.model.trace import Trace
from judgekit.rubric import Criterion


@dataclass
class Asker:
    jury: Jury
    unanswered: int = 0
    """Questions that met an error or the end of the budget."""

    async def ask(self, trace: Trace, criteria: Iterable[Criterion]) -> Judgement:
        """Only the verdicts that the judge really gave: the others are counted and left out."""
        questions = {}
        for criterion in criteria:
            try:
                questions[criterion.id] = criterion.ask(trace)
            except MissingData:
                continue
        if not questions:
            return Judgement({}, "unverified")
        verdicts, standing = await self.jury.judge([trace], questions)
        given = {name: verdict for name, verdict in verdicts.items() if verdict.status not in ("error", "skipped")}
        self.unanswered += len(verdicts) - len(given)
        return Judgement(given, standing)
