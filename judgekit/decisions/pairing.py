"""Which tasks of two runs are the same task, and whether the later run was held to as much."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from judgekit.errors import InputError
from judgekit.model.grade import Scoring
from judgekit.model.trace import request_part

Asked = Mapping[str, str | None]
Given = Mapping[str, Mapping[str, str]]

_NONE: Given = {}


class OtherTasks(InputError):
    """Two runs use the same ids, and no id is for the same task in both."""


class Matched(NamedTuple):
    in_base: dict[str, str]
    """For each task of the new run that the base has too, its id there."""
    changed: list[str]
    """Ids that stand for another task in the new run, where the base run's task is under no other id either."""
    edited: dict[str, str]
    """The tasks that ask the same and are held to other data, each with a field that differs."""


def note_task(asked: dict[str, str | None], task: str, key: str | None) -> None:
    """Add one trial to what a run's tasks ask."""
    first = asked.setdefault(task, key)
    if first != key:
        # The trials may still share their request, and differ only in their sources.
        request = first and request_part(first)
        asked[task] = request if key and request_part(key) == request else None


def match_tasks(base: Asked, new: Asked, given_before: Given = _NONE, given_now: Given = _NONE) -> Matched:
    """By id, unless what is asked differs. Ids may be mere line numbers, so the rest pair by what they ask."""
    base, new = _without_sources(base, new)
    reworded = any(sum(key is None for key in run.values()) > len(run) / 2 for run in (base, new))
    in_base = {
        task: task
        for task, key in new.items()
        if task in base and (reworded or key is None or base[task] in (key, None))
    }
    if len(in_base) < min(len(base), len(new)):
        before, after = _by_request(base), _by_request(new)
        moved = {task: before[key] for key, task in after.items() if key in before and task not in in_base}
        in_base |= {task: old for task, old in moved.items() if old not in in_base}
    paired = set(in_base.values())
    changed = [task for task in new if task in base and task not in in_base and task not in paired]
    edited = {}
    for task in given_now.keys() & in_base.keys():
        before_data, data = given_before.get(in_base[task], {}), given_now[task]
        if fields := [name for name in sorted(data) if before_data.get(name, data[name]) != data[name]]:
            edited[task] = fields[0]
    in_order = {task: edited[task] for task in new if task in edited}
    return Matched({task: old for task, old in in_base.items() if task not in edited}, changed, in_order)


def _without_sources(*runs: Asked) -> list[Asked]:
    """Sources tell apart tasks with one request, such as "Summarise this". Elsewhere they may be what was retrieved."""
    requests = [Counter(request_part(key) for key in run.values() if key) for run in runs]
    shared = {request for times in requests for request, count in times.items() if count > 1}
    return [
        {task: key if not key or request_part(key) in shared else request_part(key) for task, key in run.items()}
        for run in runs
    ]


def _by_request(run: Asked) -> dict[str, str]:
    """Only where one task alone asks it: two that ask the same differ in something that is not seen here."""
    times = Counter(run.values())
    return {key: task for task, key in run.items() if key and times[key] == 1}


def easings(base: Scoring, new: Scoring, names: Sequence[str]) -> Iterator[str]:
    """The ways in which the new rubric could pass a trace that the old one fails, on these criteria of both."""
    for name in names:
        before, after = base.criteria[name], new.criteria[name]
        old, now = base.marks.get(before.dimension, 1.0), new.marks.get(after.dimension, 1.0)
        if before.critical and not after.critical:
            yield f"{name} is no longer critical"
        if after.critical or now == 1:
            continue
        if before.dimension != after.dimension:
            if old:
                yield f"{name} moved to {after.dimension}"
        elif now < old:
            yield f"the mark of {after.dimension} fell from {old:g} to {now:g}"
        elif old and before.weight != after.weight:
            yield f"the weight of {name} changed"
