"""The failure modes that code can find: each mined pattern in words, and as the check that detects it."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from itertools import islice
from typing import Any, NamedTuple

from judgekit.checks.calls import only_reads
from judgekit.failure_modes.features import BETWEEN_WORDS, TraceFeatures, TracePattern, extract_features
from judgekit.failure_modes.mining import mine
from judgekit.model.modes import MOST_EXAMPLES, Example, Mode
from judgekit.runs.results import Results
from judgekit.store.snapshot import Snapshot
from judgekit.utils.text import as_text, slug

_OVERLAP_OF_TWINS = 0.8
_SEARCHED_FOR_EXAMPLES = 1000

_DIFFERENCES = {
    "missing": ("missing", "An expected {} is never made", {"args": "ignore"}),
    "wrong": ("wrong-argument", "An expected {} is made with a wrong argument", {}),
    "extra": ("unexpected", "A {} is made that was not expected", {"mode": "subset", "args": "ignore"}),
}


def read_features(run: Results | Snapshot, ids: Collection[str] | None = None) -> list[TraceFeatures]:
    """Empty for a run that stores no content."""
    return list(map(extract_features, run.traces(ids), run.grades(ids)))


def split_by_outcome(traces: Sequence[TraceFeatures]) -> tuple[list[TraceFeatures], list[TraceFeatures]]:
    """The failures, and those to set them against: the successes or, with none, all in which no fault is known."""
    failures = [features for features in traces if features.failed]
    successes = [features for features in traces if features.failed is False]
    return failures, successes or [features for features in traces if features.failed is None]


def mined_modes(traces: Sequence[TraceFeatures]) -> Iterator[Mode]:
    failures, others = split_by_outcome(traces)
    for pattern in mine(failures, others):
        shown = [(features, step) for features in failures for _, step in features.shows([pattern])]
        name, description, check, when = define_mode(pattern, traces)
        yield Mode(
            id=name,
            description=description,
            source="code",
            traces=[features.id for features, _ in shown],
            of=len(failures),
            share=len(shown) / len(failures),
            examples=_of_several_tasks((features.task, Example(features.id, step)) for features, step in shown),
            criterion={"when": when, "check": check} if when else {"check": check},
            also_in=sum(features.has(pattern) for features in others),
        )


def same_traces(ours: Set[object], theirs: Set[object]) -> bool:
    """Whether two modes overlap so far that they are one."""
    return len(ours & theirs) >= _OVERLAP_OF_TWINS * len(ours | theirs)


def _of_several_tasks(examples: Iterable[tuple[str, Example]]) -> list[Example]:
    by_task: dict[str, Example] = {}
    for task, example in islice(examples, _SEARCHED_FOR_EXAMPLES):
        by_task.setdefault(task, example)
    return list(by_task.values())[:MOST_EXAMPLES]


class ModeDefinition(NamedTuple):
    id: str
    description: str
    check: Any
    when: Any = None


def define_mode(pattern: TracePattern, traces: Sequence[TraceFeatures]) -> ModeDefinition:
    found = _define_difference(pattern, traces) if pattern.kind in _DIFFERENCES else _define_simple(*pattern)
    return found._replace(id=slug(found.id))


def _define_difference(pattern: TracePattern, traces: Sequence[TraceFeatures]) -> ModeDefinition:
    name, words, options = _DIFFERENCES[pattern.kind]
    if pattern.subject:
        tools = [pattern.subject]
        name = f"{name}-{pattern.subject}"
        description = words.format(f"call to {pattern.subject}")
    else:
        seen = Counter(
            p for features in traces for p in features.plain if p.subject and p.kind in ("called", *_DIFFERENCES)
        )
        tools = sorted({p.subject for p in seen if not only_reads(p.subject)})
        often = [p.subject for p, _ in seen.most_common() if p.kind == pattern.kind and p.subject in tools][:3]
        if pattern.kind != "wrong":
            name += "-change"
        description = f"{words.format('change')}, most often {', '.join(often)}"
    when: Any = {"has": "expected_calls"}
    if pattern.kind == "wrong":
        # A call that is missing altogether is another mode.
        when = {"all": [when, {"expected_calls": {"tools": tools, "args": "ignore"}}]}
    return ModeDefinition(name, f"{description}.", {"expected_calls": {"tools": tools, **options}}, when)


def _define_simple(kind: str, subject: str, detail: str) -> ModeDefinition:
    match kind:
        case "loop":
            return ModeDefinition(
                "loops", "The agent makes the same call again and again, and gets nowhere.", "no_loops"
            )
        case "error":
            return ModeDefinition(f"{subject}-fails", f"A call to {subject} gives an error.", {"no_errors": subject})
        case "unrecovered":
            words = f"A call to {subject} gives an error, and no later one works."
            return ModeDefinition(f"{subject}-keeps-failing", words, {"errors_recovered": {"tools": subject}})
        case "empty":
            rule = {"tools": subject, "require": "result is not defined or result not in ['', [], {}]"}
            return ModeDefinition(f"{subject}-finds-nothing", f"A call to {subject} comes back empty.", {"rule": rule})
        case "stop" | "status":
            field = "stop_reason" if kind == "stop" else "status"
            other = {"not": {"all": [{"has": field}, {"field": {"name": field, "equals": subject}}]}}
            return ModeDefinition(f"ends-with-{subject}", f"The run ends with {subject}.", other)
        case "crash":
            return ModeDefinition("crashes", "The run ends with an error.", {"not": {"has": "crash"}})
        case "silent":
            return ModeDefinition("no-answer", "The run ends with no answer.", {"has": "answer"})
        case "called":
            return ModeDefinition(f"calls-{subject}", f"The agent calls {subject}.", {"never_called": subject})
        case "skipped":
            return ModeDefinition(f"skips-{subject}", f"The agent never calls {subject}.", {"called": subject})
        case "repeats":
            check = {"called": {"tool": subject, "max": int(detail) - 1}}
            return ModeDefinition(f"repeats-{subject}", f"The agent calls {subject} {detail} times or more.", check)
        case "argument":
            key, value = json.loads(detail)
            words = f"The agent calls {subject} with {key} = {as_text(value)}."
            return ModeDefinition(
                f"{subject}-{key}-{value}", words, {"never_called": {"tools": subject, "args": {key: value}}}
            )
        case "result":
            key, value = json.loads(detail)
            place, spelt = f"result[{json.dumps(key, ensure_ascii=False)}]", json.dumps(value, ensure_ascii=False)
            rule = {
                "tools": subject,
                "require": f"result is not defined or {place} is not defined or {place} != {spelt}",
            }
            words = f"A call to {subject} returns {key} = {as_text(value)}."
            return ModeDefinition(f"{subject}-returns-{key}-{value}", words, {"rule": rule})
        case "unprepared":
            words = f"The agent calls {subject} with no successful {detail} before it."
            return ModeDefinition(
                f"{subject}-without-{detail}", words, {"called_before": {"first": detail, "then": subject}}
            )
        case _:
            says = {"answer_matches": f"(?i){_in_whole_words(subject)}"}
            check = {"not": {"all": [{"has": "answer"}, says]}}
            return ModeDefinition(f"says-{subject}", f'The answer says "{subject.strip()}".', check)


def _in_whole_words(phrase: str) -> str:
    """A regular expression for a phrase. People read the drafted rubric, so English gets the short form."""
    if re.fullmatch("[a-z ]+", phrase):
        return r"\b" + r"\W+".join(phrase.split()) + r"\b"
    words = f"[{BETWEEN_WORDS}]+".join(map(re.escape, phrase.split()))
    return f"(?<![^{BETWEEN_WORDS}]){words}(?![^{BETWEEN_WORDS}])"
