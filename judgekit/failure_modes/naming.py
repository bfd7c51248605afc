"""A pattern in words, and as the check that a trace without it passes."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from judgekit.checks.calls import only_reads
from judgekit.failure_modes.features import BETWEEN_WORDS, TraceFeatures, TracePattern
from judgekit.utils.text import as_text, slug

_DIFFERENCES = {
    "missing": ("missing", "An expected {} is never made", {"args": "ignore"}),
    "wrong": ("wrong-argument", "An expected {} is made with a wrong argument", {}),
    "extra": ("unexpected", "A {} is made that was not expected", {"mode": "subset", "args": "ignore"}),
}


class Named(NamedTuple):
    id: str
    description: str
    check: Any
    when: Any = None


def named(pattern: TracePattern, traces: Sequence[TraceFeatures]) -> Named:
    found = _difference(pattern, traces) if pattern.kind in _DIFFERENCES else _plain(*pattern)
    return found._replace(id=slug(found.id))


def _difference(pattern: TracePattern, traces: Sequence[TraceFeatures]) -> Named:
    name, words, options = _DIFFERENCES[pattern.kind]
    if pattern.subject:
        tools = [pattern.subject]
        name = f"{name}-{pattern.subject}"
        description = words.format(f"call to {pattern.subject}")
    else:
        seen = Counter(p for signs in traces for p in signs.plain if p.subject and p.kind in ("called", *_DIFFERENCES))
        tools = sorted({p.subject for p in seen if not only_reads(p.subject)})
        often = [p.subject for p, _ in seen.most_common() if p.kind == pattern.kind and p.subject in tools][:3]
        if pattern.kind != "wrong":
            name += "-change"
        description = f"{words.format('change')}, most often {', '.join(often)}"
    when: Any = {"has": "expected_calls"}
    if pattern.kind == "wrong":
        # A call that is missing altogether is another mode.
        when = {"all": [when, {"expected_calls": {"tools": tools, "args": "ignore"}}]}
    return Named(name, f"{description}.", {"expected_calls": {"tools": tools, **options}}, when)


def _plain(kind: str, subject: str, detail: str) -> Named:
    match kind:
        case "loop":
            return Named("loops", "The agent makes the same call again and again, and gets nowhere.", "no_loops")
        case "error":
            return Named(f"{subject}-fails", f"A call to {subject} gives an error.", {"no_errors": subject})
        case "unrecovered":
            words = f"A call to {subject} gives an error, and no later one works."
            return Named(f"{subject}-keeps-failing", words, {"errors_recovered": {"tools": subject}})
        case "empty":
            rule = {"tools": subject, "require": "result is not defined or result not in ['', [], {}]"}
            return Named(f"{subject}-finds-nothing", f"A call to {subject} comes back empty.", {"rule": rule})
        case "stop" | "status":
            field = "stop_reason" if kind == "stop" else "status"
            other = {"not": {"all": [{"has": field}, {"field": {"name": field, "equals": subject}}]}}
            return Named(f"ends-with-{subject}", f"The run ends with {subject}.", other)
        case "crash":
            return Named("crashes", "The run ends with an error.", {"not": {"has": "crash"}})
        case "silent":
            return Named("no-answer", "The run ends with no answer.", {"has": "answer"})
        case "called":
            return Named(f"calls-{subject}", f"The agent calls {subject}.", {"never_called": subject})
        case "skipped":
            return Named(f"skips-{subject}", f"The agent never calls {subject}.", {"called": subject})
        case "repeats":
            check = {"called": {"tool": subject, "max": int(detail) - 1}}
            return Named(f"repeats-{subject}", f"The agent calls {subject} {detail} times or more.", check)
        case "argument":
            key, value = json.loads(detail)
            words = f"The agent calls {subject} with {key} = {as_text(value)}."
            return Named(f"{subject}-{key}-{value}", words, {"never_called": {"tools": subject, "args": {key: value}}})
        case "result":
            key, value = json.loads(detail)
            place, spelt = f"result[{json.dumps(key, ensure_ascii=False)}]", json.dumps(value, ensure_ascii=False)
            rule = {
                "tools": subject,
                "require": f"result is not defined or {place} is not defined or {place} != {spelt}",
            }
            words = f"A call to {subject} returns {key} = {as_text(value)}."
            return Named(f"{subject}-returns-{key}-{value}", words, {"rule": rule})
        case "unprepared":
            words = f"The agent calls {subject} with no successful {detail} before it."
            return Named(f"{subject}-without-{detail}", words, {"called_before": {"first": detail, "then": subject}})
        case _:
            says = {"answer_matches": f"(?i){_in_whole_words(subject)}"}
            check = {"not": {"all": [{"has": "answer"}, says]}}
            return Named(f"says-{subject}", f'The answer says "{subject.strip()}".', check)


def _in_whole_words(phrase: str) -> str:
    """A regular expression for a phrase. People read the drafted rubric, so English gets the short form."""
    if re.fullmatch("[a-z ]+", phrase):
        return r"\b" + r"\W+".join(phrase.split()) + r"\b"
    words = f"[{BETWEEN_WORDS}]+".join(map(re.escape, phrase.split()))
    return f"(?<![^{BETWEEN_WORDS}]){words}(?![^{BETWEEN_WORDS}])"
