"""Small traces and rubrics for tests that involve a judge."""

import json

from judgekit.model.trace import Config, Step, TaskInfo, ToolCall, Trace
from judgekit.rubric import Rubric


def chat(name, answer=None, *, model="llama-3", task=None, result=None, request="Where is my order?", **fields):
    steps = [Step("message", "user", request)]
    if result is not None:
        steps.append(Step("tool_call", tool=ToolCall("look_up", {"order": "A17"}, result)))
    steps.append(Step("message", "assistant", answer or f"Order {name} is on its way."))
    return Trace(str(name), steps, task=TaskInfo(id=task or ""), config=Config(model=model), **fields)


def chats(count):
    return [chat(f"t{number}") for number in range(count)]


def questions(count=1, **fields):
    return Rubric(criteria=[{"id": f"q{n}", "question": f"Is point {n} met?", **fields} for n in range(count)])


def statuses(run, criterion="q0"):
    return [grade.verdicts[criterion].status for grade in run.grades()]


def only_verdict(run):
    (grade,) = run.grades()
    (verdict,) = grade.verdicts.values()
    return verdict


def write_job(folder, traces=20, criteria=2):
    """traces.jsonl and rubric.yaml, for tests that go through the command line."""
    lines = [
        {"id": f"t{n}", "model": "llama-3", "input": f"Question {n}", "output": f"Answer {n}."} for n in range(traces)
    ]
    (folder / "traces.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    (folder / "rubric.yaml").write_text(
        "".join(f"- {{id: q{n}, question: 'Is point {n} met?'}}\n" for n in range(criteria))
    )
    return ["grade", "traces.jsonl", "--rubric", "rubric.yaml", "--out", "run"]
