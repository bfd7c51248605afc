"""The samples that lm-evaluation-harness writes with `--log_samples`: a line for each document and filter."""

from typing import Any

from judgekit.errors import InputError
from judgekit.model.trace import Trace
from judgekit.readers.format import Location, LogFormat
from judgekit.readers.formats.rows import read_row
from judgekit.readers.values import Record, integer, number, present, text
from judgekit.utils.loose_values import as_list


def matches(line: Record) -> bool:
    return line.keys() >= {"doc_id", "arguments", "resps"}


def read(lines: list[Record], place: Location) -> Trace:
    first = lines[0]
    given = first["arguments"]
    # Before version 0.4.3 they were lists.
    requests = [list(one.values()) for one in given.values()] if isinstance(given, dict) else given
    replies = [as_list(one) for one in first["resps"]]
    if isinstance(replies[0][0], list):
        row = _of_a_choice(requests, [number(one[0][0]) for one in replies], first.get("target"))
    elif len(requests[0]) > 1:
        row = {"input": as_list(requests[0][0])[0], "output": replies[0][0], "reference": first.get("target")}
        row |= present(not_understood=["several replies, of which the first is read"] if len(replies[0]) > 1 else [])
    else:
        raise InputError("a sample of perplexity, with no answer to grade. Give those of a task that generates text.")
    scores = {
        text(line.get("filter")) or "none": {
            name: line.get(name) for name in ("filtered_resps", *line.get("metrics", ()))
        }
        for line in lines
    }
    about = present(doc_id=first["doc_id"], task_id=(text(first.get("doc_hash")) or "")[:12], scores=scores)
    lines.clear()
    return read_row(row | about | {"id": f"{place.stem}:{first['doc_id']}"}, place)


def _of_a_choice(requests: list[Any], likelihoods: list[Any], target: Any) -> Record:
    """The answer is the likeliest choice, as for the metric `acc`."""
    if len(requests) < 2:
        raise InputError("the likelihood of one text, with no answer to grade. Give samples that generate or choose.")
    same_prompt = len({text(request[0]) for request in requests}) == 1
    choices = [(request[1] if same_prompt else request[0] + request[1]).strip() for request in requests]
    # A target is a choice's number or its text. Where the prompts differ, it is the ending that they share.
    right = choices[at] if (at := integer(target)) in range(len(choices)) and at is not None else target
    is_ambiguous = not same_prompt or (str(target).strip() in choices and right != str(target).strip())
    return {
        "input": requests[0][0] if same_prompt else "\n".join(choices),
        "output": choices[likelihoods.index(max(likelihoods))],
        "reference": None if is_ambiguous else right,
        "choices_offered": choices,
    }


FORMAT = LogFormat("lm-eval", ("resps",), matches, read, lambda line: str(line["doc_id"]), crosses_files=False)
