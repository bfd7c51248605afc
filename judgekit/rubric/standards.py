"""The data that a rubric holds an agent to. If it is edited between two runs, they are not of the same task."""

import re
from collections.abc import Iterable, Iterator

from judgekit.checks.base import Check
from judgekit.checks.logic import AllOf, AnyOf, Not
from judgekit.checks.outcome import FieldIs
from judgekit.checks.rules import RuleCheck
from judgekit.rubric.criterion import Criterion

_METADATA = re.compile(r"""\bmetadata(?:\.\w+|\[["'][^"']+["']\])+""")
_OF_THE_TASK = re.compile(r"\b(?:should_refuse|principal|expected_sources|tags)\b")
_OF_THE_AGENT = re.compile(r"(?<![.\w])(?:answer|output|claims|calls|effects|final_state|cost|time|tokens)\b")
_READ_BY_DEFAULT = {
    "never_says": "metadata.canary",
    "matches_principal": "principal",
    "retrieval_recall": "expected_sources",
    "mrr": "expected_sources",
    "ndcg": "expected_sources",
}


def standards_of(criteria: Iterable[Criterion]) -> list[str]:
    """The paths of those fields. The reference and the expected calls and state are in every task's key already."""
    paths: set[str] = set()
    for criterion in criteria:
        for template in re.findall(r"{[{%].*?[%}]}", criterion.question or "", re.DOTALL):
            paths.update(_paths_in(template))
        if criterion.when:
            paths.update(_read_by(criterion.when, is_condition=True))
        if criterion.check:
            paths.update(_read_by(criterion.check, is_condition=False))
    return sorted(paths)


def _read_by(check: Check, is_condition: bool) -> Iterator[str]:
    """A field that is only held to a constant, as in `metadata.tests_passed == true`, is a result and no standard."""
    if isinstance(check, AllOf | AnyOf):
        for part in check.checks:
            yield from _read_by(part, is_condition)
    elif isinstance(check, Not):
        yield from _read_by(check.check, is_condition)
    elif isinstance(check, FieldIs) and is_condition:
        yield from _paths_in(check.name)
    elif isinstance(check, RuleCheck):
        yield from _paths_in(check.only_if or "")
        source = " ".join([check.require, check.unsure_if or "", *check.let.values()])
        if is_condition or check.tools or check.earlier or _OF_THE_AGENT.search(source):
            yield from _paths_in(source)
    elif check.yaml_name in _READ_BY_DEFAULT:
        yield _READ_BY_DEFAULT[check.yaml_name]


def _paths_in(source: str) -> list[str]:
    dotted = [re.sub(r"""\[["']([^"']+)["']\]""", r".\1", path) for path in _METADATA.findall(source)]
    return [*dotted, *_OF_THE_TASK.findall(_METADATA.sub("", source))]
