"""Short ways to write a trace and to run a check on it."""

import msgspec
from ruamel.yaml import YAML

from judgekit.model.trace import Trace
from judgekit.rubric import Criterion


def user(text):
    return {"type": "message", "role": "user", "content": text}


def say(text):
    return {"type": "message", "role": "assistant", "content": text}


def call(name, args=(), result=None, **rest):
    return {"type": "tool_call", "tool": {"name": name, "args": {} if args == () else args, "result": result, **rest}}


def trace(*steps, **rest):
    return msgspec.convert({"run_id": "r", "steps": list(steps), **rest}, Trace)


def verdict(spelling, *steps, **rest):
    """What a check, given as YAML text or as its value, says of a trace."""
    check = YAML(typ="safe").load(spelling) if isinstance(spelling, str) else spelling
    return Criterion(id="c", check=check).settle(trace(*steps, **rest))


def status(spelling, *steps, **rest):
    return verdict(spelling, *steps, **rest).status


def failure(spelling, *steps, **rest):
    """The step at which a check fails."""
    found = verdict(spelling, *steps, **rest)
    assert found.status == "fail", found
    return found.step
