"""SWE-agent's `.traj` files and mini-swe-agent's `.traj.json`. Commands written as text become calls."""

import re
from itertools import takewhile
from pathlib import PurePath

from judgekit.model.trace import Config, Outcome, TaskInfo, Trace
from judgekit.readers.conversation import Conversation
from judgekit.readers.format import Format, Location
from judgekit.readers.messages import add_message
from judgekit.readers.parts import flatten
from judgekit.readers.values import Record, integer, mapping, number, parsed, pick, present, records, text, without

_FENCED_COMMAND = re.compile(r"```(?:mswea_bash_command|bash)[ \t]*\n(.*?)\n```", re.DOTALL)
_RETURN_CODE = re.compile(r"<returncode>(-?\d+)</returncode>")


def _is_swe_agent(record: Record) -> bool:
    return "info" in record and not record.keys().isdisjoint(("history", "environment"))


def _is_mini(record: Record) -> bool:
    if "trajectory_format" in record:
        return str(record["trajectory_format"]).startswith("mini-swe-agent")
    # Early versions saved a bare list of messages; only the way results are wrapped gives them away.
    messages = record.get("messages") if record.keys() <= {"messages", "info", "instance_id"} else None
    return any(str(message.get("content")).startswith("<returncode>") for message in records(messages)[2:6])


def _read_swe_agent(record: Record, place: Location) -> Trace:
    conversation = Conversation()
    history = [message for message in record.pop("history", None) or () if not message.get("is_demo")]
    if any(message.get("tool_calls") for message in history):
        for message in history:
            add_message(conversation, message)
        last = conversation.steps[-1].tool
        if last and last.result is None and record["trajectory"]:
            conversation.answer(record["trajectory"][-1].get("observation"))
    else:
        for message in takewhile(lambda message: message.get("role") != "assistant", history):
            add_message(conversation, message)
        conversation.unread += [without(message, "role") for message in history]
        for turn in record["trajectory"]:
            conversation.say("assistant", text(turn.get("thought")))
            if command := (turn["action"] or "").strip():
                conversation.call("bash", {"command": command})
                conversation.answer(turn.get("observation"))
    model = mapping(parsed(record.pop("replay_config", None)), "agent", "model").get("name")
    # Each turn repeats its command, and its whole prompt with any demonstrations.
    record["trajectory"] = [without(turn, "action", "messages", "query") for turn in record["trajectory"]]
    return _trace(record, place, conversation, model)


def _read_mini(record: Record, place: Location) -> Trace:
    conversation = Conversation()
    messages = record["messages"]
    awaited = False
    for message in messages:
        role, content = message.get("role"), flatten(message.get("content"))[0]
        commands = _FENCED_COMMAND.findall(content) if role == "assistant" and not message.get("tool_calls") else []
        usage = mapping(message, "extra", "response").get("usage")
        if role == "exit":
            record["info"] = mapping(message, "extra") | present(**mapping(record, "info"))
            continue
        if role == "tool" or (awaited and role == "user"):
            code = _RETURN_CODE.search(content[:2000])
            error = f"exit code {code[1]}" if code and code[1] != "0" else None
            conversation.answer(content, message.get("tool_call_id"), error=error)
        elif len(commands) == 1 and message is not messages[-1]:
            add_message(conversation, {"role": role, "content": _FENCED_COMMAND.sub("", content).strip()})
            conversation.call("bash", {"command": commands[0]})
            conversation.stamp(len(conversation.steps) - 1, usage)
        else:
            for item in records(message.get("output")) or [message | {"usage": usage}]:
                add_message(conversation, item)
        awaited = len(commands) == 1
    return _trace(record, place, conversation, mapping(record, "info", "config", "model").get("model_name"))


def _trace(record: Record, place: Location, conversation: Conversation, model: object) -> Trace:
    info, used = mapping(record, "info"), mapping(record, "info", "model_stats")
    named_by_file = PurePath(place.stem).name if ".traj" in place.file else ""
    instance = text(record.get("instance_id")) or named_by_file
    trace = Trace(
        place.id,
        conversation.steps,
        task=TaskInfo(instance, key=instance or None),
        config=Config(text(model), harness_version=text(pick(info, "swe_agent_version", "mini_version"))),
        outcome=Outcome(
            output=text(info.get("submission") or None),
            # "Submitted" says that the agent stopped, not that its patch is right.
            stop_reason=text(info.get("exit_status")),
            cost_usd=number(used.get("instance_cost")) or None,
            input_tokens=integer(used.get("tokens_sent")) or None,
            output_tokens=integer(used.get("tokens_received")) or None,
        ),
    )
    return conversation.finish(trace)


FORMAT = Format("swe-agent", ("trajectory",), _is_swe_agent, _read_swe_agent)
MINI = Format("mini-swe-agent", ("messages",), _is_mini, _read_mini)
