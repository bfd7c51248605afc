"""Write records to a file and read them back as traces."""

import json

from judgekit.readers import read_traces


def write_lines(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join((r if isinstance(r, str) else json.dumps(r)) + "\n" for r in records), encoding="utf-8")
    return path


def read_all(*sources, **options):
    """The traces, and the problems."""
    problems = []
    return list(read_traces(*sources, on_error=problems.append, **options)), problems


def read_one(folder, *records):
    [trace] = read_traces(write_lines(folder / "traces.jsonl", *records))
    return trace


def calls(trace):
    return [(call.name, call.args, call.result) for _, call in trace.calls]


def said(trace):
    return [(step.role or step.event or step.type, step.content) for step in trace.steps if not step.tool]
