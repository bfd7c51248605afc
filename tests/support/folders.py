"""A working folder with inputs in it, and what is on the disk afterwards."""

import json
from pathlib import Path

from judgekit import InputError
from tests.support.in_process import exit_status


def write_traces(path, count=3, answer="ok", **more):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = ({"id": f"t{n}", "model": "gpt-4o", "input": f"q{n}", "output": answer, **more} for n in range(count))
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def contents(folder="."):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def holding(text, folder):
    return sorted(name for name, data in contents(folder).items() if text.encode() in data)


def run_command(line):
    """The exit status, or the message of a refusal."""
    try:
        return exit_status(f"judgekit {line}")
    except InputError as error:
        return str(error)
