"""How well what was retrieved covers, and ranks, the sources that the task needs."""

from math import log2

from msgspec.structs import replace
from pydantic import Field, PositiveInt

from judgekit.checks.base import Check
from judgekit.checks.calls import calls_to, need_whole
from judgekit.checks.evidence import ids_in, source_ids
from judgekit.checks.fields import recorded
from judgekit.checks.lists import sources
from judgekit.checks.values import brief
from judgekit.errors import MissingData
from judgekit.model.trace import Trace
from judgekit.model.verdict import Verdict
from judgekit.utils.text import as_text
from judgekit.utils.yamlfile import Names

_ROUNDING = 1e-9


class _Retrieval(Check):
    needs_whole_trace = ()

    min: float = Field(1, gt=0, le=1)
    sources: Names | None = None

    def _wanted(self, trace: Trace) -> list[str]:
        return list(dict.fromkeys(recorded(self.sources or trace.task.expected_sources or None, "expected sources")))

    def _scored(self, score: float, reason: str, trace: Trace) -> Verdict:
        passed = score >= self.min - _ROUNDING
        step = trace.calls[-1].step if trace.calls and not passed else None
        return replace(Verdict.of(passed, reason, step), score=score)


class RetrievalRecall(_Retrieval):
    """At least `min` of the sources that the task needs were retrieved, whatever the answer made of them.

    `sources` defaults to the task's expected sources. Retrieved ones are the ids in its context and in tool results.

    Example: {retrieval_recall: 0.8}
    """

    def run(self, trace: Trace) -> Verdict:
        wanted, retrieved = self._wanted(trace), source_ids(trace)
        missed = [source for source in wanted if source not in retrieved]
        recall = 1 - len(missed) / len(wanted)
        if recall >= self.min - _ROUNDING:
            return self._scored(recall, f"recall {recall:.0%}", trace)
        need_whole(trace)
        if trace.task.context is None:
            calls_to(trace)
        if not retrieved and (trace.task.context or any(call.tool.result for call in trace.calls)):
            raise MissingData("what was retrieved carries no ids")
        return self._scored(recall, f"recall {recall:.0%}: {brief(missed[0])} was not retrieved", trace)


class _Ranked(_Retrieval):
    k: PositiveInt | None = None

    def _ranks(self, trace: Trace) -> list[int]:
        """Where each needed source first stands, counted from 1."""
        if trace.task.context is None:
            need_whole(trace)
        wanted, retrieved = set(self._wanted(trace)), recorded(sources(trace), "retrieved sources")
        named = [ids_in([source]) for source in retrieved]
        ranks = []
        for rank, (source, ids) in enumerate(zip(retrieved, named, strict=True), 1):
            found = wanted & {*ids, as_text(source)}
            if len(found) > 1:
                raise MissingData("several sources came as one text, so they have no ranks")
            if found:
                ranks.append(rank)
            wanted -= found
        if retrieved and not ranks and not any(named):
            raise MissingData("what was retrieved carries no ids")
        return [rank for rank in ranks if self.k is None or rank <= self.k]


class Mrr(_Ranked):
    """The reciprocal rank of the first source that the task needs is at least `min`.

    That is 1 if it was retrieved first, 1/2 if second, and 0 if not among the first `k`. The mean over traces, MRR, is
    reported as the criterion's score. Sources are found as for `retrieval_recall`, in the order of retrieval.

    Example: {mrr: 0.5}
    """

    def run(self, trace: Trace) -> Verdict:
        ranks = self._ranks(trace)
        reason = f"the first needed source is at rank {ranks[0]}" if ranks else "no needed source was retrieved"
        return self._scored(1 / ranks[0] if ranks else 0.0, reason, trace)


class Ndcg(_Ranked):
    """The normalised discounted cumulative gain of what was retrieved is at least `min`.

    A needed source at rank r gains 1 / log2(r + 1), once, down to rank `k`. The sum is divided by that of the best
    order. The mean over traces is reported as the criterion's score.

    Example: {ndcg: {min: 0.7, k: 10}}
    """

    def run(self, trace: Trace) -> Verdict:
        best = range(1, len(self._wanted(trace)[: self.k]) + 1)
        gain, ideal = (sum(1 / log2(rank + 1) for rank in ranks) for ranks in (self._ranks(trace), best))
        return self._scored(gain / ideal, f"nDCG {gain / ideal:.2f}", trace)
