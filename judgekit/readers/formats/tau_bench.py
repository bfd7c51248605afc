"""tau-bench result files."""

import re
from collections.abc import Iterable

from judgekit.model.trace import Config, Outcome, TaskInfo, Trace, success_of
from judgekit.readers.conversation import Conversation, split_thinking, written_calls
from judgekit.readers.fields import expected_calls
from judgekit.readers.format import Format, Location
from judgekit.readers.messages import add_message
from judgekit.readers.values import Record, integer, mapping, number, present, records, text, without

_POLICY_TITLE = re.compile(r"#\s*(\w+) agent policy", re.IGNORECASE)


def read(record: Record, place: Location) -> Trace:
    conversation = Conversation()
    domain = _domain(record) or text(record.get("domain"))
    for message in record.pop("traj"):
        content = message.get("content")
        if isinstance(content, str) and message["role"] == "user":
            # The simulated user is a model too, and its reasoning is no part of the run.
            message["content"] = split_thinking(content)[1]
        add_message(conversation, message)
        if isinstance(content, str) and message["role"] == "assistant" and '"respond"' in content:
            _unwrap_respond(conversation)
    # Its calls are those that should have been made.
    info = mapping(record.pop("info", None))
    task = mapping(info, "task")
    task_id, trial = text(record["task_id"]) or "", integer(record.get("trial"))
    reward = conversation.verdict(record.get("reward"), number(record.get("reward")))
    actions = expected_calls(task.get("actions"))
    trace = Trace(
        f"{place.stem}:{task_id}:{trial or 0}",
        conversation.steps,
        trial,
        TaskInfo(
            # Every domain numbers its tasks from 0.
            f"{domain}/{task_id}" if domain else task_id,
            reference=task.get("outputs") or None,
            reference_needs="all" if task.get("outputs") else None,
            expected_tool_calls=actions and [action for action in actions if action.name != "respond"],
            principal=present(user=task.get("user_id")) or None,
            key=text(task.get("instruction")),
        ),
        Config(model=text(record.get("model"))),
        Outcome(success=success_of(reward), reward=reward, error=text(info.get("error"))),
        # A run that crashed is saved without its messages.
        calls_recorded=bool(conversation.steps),
        # The instruction is the simulated user's script. The agent never saw it, so it is not the task's input.
        metadata=present(instruction=task.get("instruction"))
        | without(record, "task_id", "trial", "reward", "model")
        | present(domain=domain),
    )
    record.clear()
    return conversation.finish(trace)


def _domain(record: Record) -> str | None:
    """Only the policy, in the first message, says whether a run is airline or retail."""
    titles = (_POLICY_TITLE.search(str(message.get("content"))) for message in records(record.get("traj"))[:1])
    return next((title[1].lower() for title in titles if title), None)


def _defaults(head: Iterable[Record]) -> Record:
    """A run that crashed has no policy, so it takes its file's domain."""
    return present(domain=next(filter(None, map(_domain, head)), None))


def _unwrap_respond(conversation: Conversation) -> None:
    """A text agent speaks through a pretend tool, `respond`; the user sees only its `content`."""
    thought, calls = written_calls(conversation.steps[-1].content or "")
    if calls and calls[-1]["name"] == "respond":
        conversation.steps.pop()
        conversation.think(thought)
        conversation.say("assistant", text(mapping(calls[-1], "arguments").get("content")))


FORMAT = Format("tau-bench", ("traj",), lambda record: "task_id" in record, read, defaults=_defaults)
