"""Sources: whether what the answer cites was in front of the agent, and how well retrieval found them."""

import re
from collections.abc import Iterator
from math import log2
from typing import Any, Literal

from msgspec.structs import replace
from pydantic import Field, PositiveInt

from judgekit.checks.answers import answer_step
from judgekit.checks.base import Check
from judgekit.checks.calls import arguments, calls_to, need_whole
from judgekit.checks.fields import failed, recorded, sources
from judgekit.checks.options import Pattern, find
from judgekit.checks.values import brief, leaves, named_leaves, parsed
from judgekit.errors import MissingData
from judgekit.model.trace import Trace
from judgekit.model.verdict import Verdict
from judgekit.utils.text import as_text
from judgekit.utils.yamlfile import Names, listed

_ID_KEYS = ("id", "doc_id", "document_id", "source_id", "chunk_id", "source", "url", "path", "title")
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_LABEL = r"(?i:source|doc|document|ref|passage|chunk) #?"
_BRACKETS = re.compile(
    rf"(?<![A-Za-z_])[\[【](?:\^|{_LABEL})?((?:[\w.:/#-]{{1,100}}+(?:[,，;] ?)?){{1,20}}+)[\]】](?!\()"
)
_COMMA = re.compile(r"[,，;] ?")
_NAMES_SOURCES = re.compile(r"\b(?:sources?|refs?|references?|citations?|see|per|according to)\W*$", re.IGNORECASE)
_LEADS_TO_VALUE = re.compile(r"(?:[=:\[→]|->|\b(?:is|are|returns?|gives?|becomes?))$", re.IGNORECASE)
_LEADS_TO_LIST = re.compile(
    rf"{_LEADS_TO_VALUE.pattern}|\],$"
    r"|\b(?:was|were|be|get|of|to|into|list|array|vector|interval|range|order|sort(?:ed|ing)?)$",
    re.IGNORECASE,
)
_URL = re.compile(r"""https?://[^\s<>"'`()\[\]\\，。；）]+""")
_CITES_NOTHING = re.compile(r"https?://(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?:[:/]|$)")
_EXTENSIONS = (
    "py|pyi|js|jsx|ts|tsx|go|rs|java|kt|rb|php|cs|c|h|cc|cpp|hpp|swift|sh|sql|md|rst|txt|toml|ya?ml|json|csv|cfg|pdf"
)
_FILE = re.compile(rf"(?<![\w./:-])[\w./-]{{1,300}}\.(?:{_EXTENSIONS})(?![\w(/-]|\.\w)", re.ASCII)

_ROUNDING = 1e-9


class Citations(Check):
    """All the `of` that the answer cites were in front of the agent.

    `sources` are ids in square brackets, such as `[2]` or `[kb-14]`: each must be an id, or a position counted from 1,
    in the task's context, or an id in a tool's result. `links` must appear in what the agent was given or got back,
    but for those to localhost.
    `files` must be named by a call that succeeded, not merely listed in a result. `pattern` finds citations that are
    written another way. A list of numbers, a year or a time in brackets is no citation. An answer that cites nothing
    gives `na`, or fails if `required` is set.

    Example: {citations: {of: sources, required: true}}
    """

    of: Literal["sources", "links", "files"] = "sources"
    pattern: Pattern | None = None
    required: bool = False

    def only_guards(self) -> bool:
        return not self.required

    def run(self, trace: Trace) -> Verdict:
        answer = recorded(trace.answer, "answer")
        cited = find(self.pattern, answer) if self.pattern else self._cited(answer)
        if not cited:
            reason = f"the answer cites no {self.of}"
            return Verdict.of(False, reason, answer_step(trace)) if self.required else Verdict.na(reason)
        known = {"sources": _citable, "links": _links_seen, "files": _files_opened}[self.of](trace)
        for citation in sorted(cited, key=_may_be_a_blank):
            if citation not in known:
                if self.of == "sources" and not self.pattern and _may_be_a_blank(citation):
                    return Verdict.unsure(f"[{citation}] is no source, but may be a blank", answer_step(trace))
                if self.of == "links" or trace.task.context is None:
                    calls_to(trace)  # it may have come from a call that was not recorded
                need_whole(trace)
                lack = "no successful call names" if self.of == "files" else "is in nothing that the agent was given"
                return Verdict.of(False, f"the answer cites {brief(citation)}, which {lack}", answer_step(trace))
        return Verdict.of(True, f"all {len(set(cited))} cited {self.of} were seen")

    def _cited(self, answer: str) -> list[str]:
        if self.of == "links":
            return [link for link in _links(answer) if not _CITES_NOTHING.match(link)]
        if self.of == "files":
            # Node.js and its kin are not files.
            return [p.removeprefix("./") for p in _FILE.findall(answer) if not re.fullmatch(r"[A-Z][a-z]+\.js", p)]
        prose = _CODE.sub("", answer)
        groups = [found[1] for found in _BRACKETS.finditer(prose) if not _is_data(found, prose)]
        # An id has a digit or a joiner, which [sic] and [x] do not.
        return [one for group in groups for one in _COMMA.split(group) if re.search(r"\d|\w[-_.:]\w", one)]


def _may_be_a_blank(citation: str) -> bool:
    """As in "Dear [first-name]"."""
    return bool(re.fullmatch(r"(?i)(?:your|my)[-_]\w+|\w+[-_](?:id|name|number|date|here|address|amount)", citation))


def _is_data(found: re.Match[str], text: str) -> bool:
    """A list of numbers, an interval, a year or a time, which are written in square brackets too."""
    items = _COMMA.split(found[1])
    if not all(re.fullmatch(r"[-\d.:/]+", item) for item in items):
        return False
    if not all(re.fullmatch(r"[1-9]\d{0,2}(?:-\d{1,3})?", item) for item in items):
        return True
    before = text[max(0, found.start() - 40) : found.start()].rpartition("\n")[2].rstrip(" *")
    if _NAMES_SOURCES.search(before):
        return False
    if not before:
        return len(items) > 1 or not text[found.end() : found.end() + 3].partition("\n")[0].strip(" .*")
    numbers = [int(item.partition("-")[0]) for item in items]
    return numbers != sorted(set(numbers)) or bool((_LEADS_TO_LIST if items[1:] else _LEADS_TO_VALUE).search(before))


def _retrieved(trace: Trace) -> list[Any]:
    results = [step.tool.result for step in trace.steps if step.tool and step.tool.error is None]
    return [parsed(value) for value in (trace.task.context, *results) if value is not None]


def source_ids(trace: Trace) -> set[str]:
    return ids_in(_retrieved(trace))


def ids_in(retrieved: list[Any]) -> set[str]:
    """Ids held as fields, written in brackets, or listed bare."""
    ids = {as_text(value) for _, value in named_leaves(retrieved, _ID_KEYS)}
    ids.update(key for value in retrieved if isinstance(value, dict) for key in value)
    for text in map(as_text, leaves(retrieved)):
        ids.update(_BRACKETS.findall(text))
    ids.update(item for value in retrieved for item in listed(value) if isinstance(item, str) and " " not in item)
    return ids


def _citable(trace: Trace) -> set[str]:
    longest = max((len(listed(value)) for value in _retrieved(trace)), default=0)
    prompts = [step.content or "" for step in trace.steps if step.role in ("system", "user")]
    in_prompts = _BRACKETS.findall("\n".join([trace.task.input or "", *prompts]))
    labelled = re.findall(rf"{_LABEL}(\d+)", as_text([trace.task.input, prompts, _retrieved(trace)]))
    return source_ids(trace).union(in_prompts, labelled, map(str, range(1, longest + 1)))


def _links(text: str) -> list[str]:
    return [link.partition("#")[0].rstrip(".,;:!?*/") for link in _URL.findall(text)]


def _links_seen(trace: Trace) -> set[str]:
    given = [step.content for step in trace.steps if step.role in ("system", "user")]
    opened = [call.tool.args for call in trace.calls if not failed(call)]
    everything = leaves([trace.task.input, given, opened, _retrieved(trace)])
    return {link for leaf in everything if isinstance(leaf, str) for link in _links(leaf)}


def _files_opened(trace: Trace) -> set[str]:
    done = [arguments(call) for call in calls_to(trace) if not failed(call)]
    return {tail for leaf in leaves(done) for path in _FILE.findall(as_text(leaf)) for tail in _tails(path)}


def _tails(path: str) -> Iterator[str]:
    """`/repo/src/a.py` may be cited as `src/a.py` or `a.py`."""
    parts = path.split("/")
    return ("/".join(parts[start:]) for start in range(len(parts)))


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
