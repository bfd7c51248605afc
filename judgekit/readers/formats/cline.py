"""Cline and its forks: a task's `api_conversation_history.json` or `ui_messages.json`, and the SDK's sessions."""

import re
from collections.abc import Iterator
from typing import Any

from judgekit.model.trace import Trace
from judgekit.readers.content import HARNESS, flatten
from judgekit.readers.conversation import Conversation
from judgekit.readers.fields import build_trace
from judgekit.readers.format import Format, Location, LogFormat
from judgekit.readers.messages import add_message
from judgekit.readers.values import Record, iso, mapping, number, parsed, pick, present, records, text, total, without
from judgekit.utils.loose_values import as_list

_SAYS = {"attempt_completion": "result", "plan_mode_respond": "response", "ask_followup_question": "question"}
"""The tools by which the agent speaks to the user, each with the argument that holds the words."""
_DELEGATES = ("use_subagents", "spawn_agent", "newTask", "subagent")
# Any tag with an underscore, on a line of its own, since forks and later versions have other tools.
_CALL = re.compile(r"^[ \t]*<((?!task_progress)[a-z]+(?:_[a-z]+)+|condense)>(.*?)</\1>", re.MULTILINE | re.DOTALL)
_ARGUMENT = re.compile(r"<(\w+)>\n?(.*?)\n?</\1>", re.DOTALL)
_RESULT = re.compile(r"\[\w+[^\n]*\] Result:\s*")
_USERS_WORDS = re.compile(r"<(task|feedback|answer|user_message|user_input)(?: [^>]*)?>\s*(.*?)\s*</\1>", re.DOTALL)
_CONTEXT = ("<environment_details>", "# task_progress", "# TODO LIST", "# Todo List")
_FAILURES = ("The tool execution failed", "The user denied this operation")
_OF_THE_SCREEN = ("checkpoint_created", "checkpoint_saved", "task_progress", "api_req_finished", "deleted_api_reqs")


def _opens_a_task(message: Record) -> bool:
    content = message.get("content")
    if not (isinstance(content, list) and message.get("role") == "user"):
        return False
    texts = [str(part.get("text")) for part in records(content)]
    return len(texts) > 1 and texts[0].startswith(("<task>", "<user_message>")) and texts[-1].startswith(_CONTEXT)


def _is_shown(line: Record) -> bool:
    return line.get("type") == "task_started" or (line.get("type") in ("say", "ask") and line["type"] in line)


def _read_task(lines: list[Record], place: Location) -> Trace:
    messages = list(_from_the_screen(lines)) if _is_shown(lines[0]) else lines[:]
    lines.clear()
    return _read({"messages": messages}, place)


def _read(record: Record, place: Location) -> Trace:
    conversation, messages = Conversation(), record.pop("messages")
    conversation.say("system", text(record.pop("system_prompt", None)))
    for message in messages:
        start = len(conversation.steps)
        if message.get("role") == "assistant":
            add_message(conversation, {"role": "assistant", "content": list(_reply_parts(message.get("content")))})
        elif message.get("role") == "user":
            _add_from_user(conversation, as_list(message.get("content")))
        elif message.keys() != {"metrics"}:
            add_message(conversation, without(message, "ts"))
        conversation.unread.append(without(message, "role", "content"))
        conversation.stamp(start, timestamp=iso(message.get("ts")))
        if model := text(pick(mapping(message, "modelInfo"), "modelId", "id")):
            conversation.models.append(model)
    if any(step.tool and step.tool.name in _DELEGATES for step in conversation.calls):
        conversation.doubts.append("a subagent whose calls are in another session")
    used = [mapping(one, "metrics") | mapping(one, "metrics", "tokens") for one in messages]
    row = present(
        id=record.pop("sessionId", None),
        started_at=messages[0].get("ts") if messages else None,
        input_tokens=total([_sent(one) for one in used]),
        output_tokens=total([number(pick(one, "completion", "outputTokens", "tokensOut")) for one in used]),
        cost_usd=total([number(one.get("cost")) for one in used]),
    )
    return build_trace(row | record, conversation, place)


def _sent(used: Record) -> Any:
    """Only the SDK's `inputTokens` includes the cache."""
    keys = ("prompt", "cached", "tokensIn", "cacheReads", "cacheWrites", "inputTokens")
    return total([number(used.get(key)) for key in keys])


def _reply_parts(content: Any) -> Iterator[Any]:
    for part in _with_written_calls(content):
        if (name := mapping(part).get("name")) in _SAYS:
            yield {"type": "text", "text": text(mapping(part, "input").get(_SAYS[name])) or ""}
        else:
            yield part


def _with_written_calls(content: Any) -> Iterator[Any]:
    """A model without function calling writes its calls as XML."""
    for part in as_list(content):
        said = part if isinstance(part, str) else part.get("text") if part.get("type") == "text" else None
        if said is None:
            yield part
            continue
        before, *rest = _CALL.split(said)
        yield {"type": "text", "text": before.strip()}
        for name, inside, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            yield {"type": "tool_use", "name": name, "input": dict(_ARGUMENT.findall(inside))}
            yield {"type": "text", "text": after.strip()}


def _add_from_user(conversation: Conversation, parts: list[Any]) -> None:
    """In the user's name come the user's words, the results of calls, and what Cline adds of its own."""
    results: list[Record] = []
    said: list[Any] = []
    for part in parts:
        words = part if isinstance(part, str) else part.get("text") or ""
        if mapping(part).get("type") == "tool_result":
            results.append({"id": part.get("tool_use_id"), "parts": as_list(part.get("content"))} | part)
        elif _RESULT.match(words):
            results.append({"parts": [words]})
        elif not words.lstrip().startswith(_CONTEXT):
            (results[-1]["parts"] if results else said).append(part)
    for result in results:
        _add_result(conversation, result)
    words, files = flatten(said)
    if words.startswith(("[ERROR]", "[TASK RESUMPTION]")):
        conversation.note(HARNESS, words)
        words = "\n".join(found for _, found in _USERS_WORDS.findall(words))
    conversation.say("user", _USERS_WORDS.sub(r"\2", words), files)


def _add_result(conversation: Conversation, result: Record) -> None:
    is_text = all(isinstance(part, str) or "type" in mapping(part) for part in result["parts"])
    words, files = flatten(result["parts"]) if is_text else (text(result["parts"]) or "", [])
    header = _RESULT.match(words)
    words = words[header.end() :] if header else words
    # The tools by which the agent speaks were read as its words, so their results have no call.
    is_a_reply = not conversation.awaits_result or bool(header and header[0][1:].startswith(tuple(_SAYS)))
    if not is_a_reply:
        error = result.get("is_error") or words.startswith(_FAILURES)
        conversation.answer(words, result.get("id"), None, error, files)
    if is_a_reply or words.startswith("The user "):
        reply = "\n".join(found for _, found in _USERS_WORDS.findall(words))
        conversation.say("user", reply, files if is_a_reply else None)
        if words and is_a_reply and not reply:
            conversation.note(HARNESS, words)


def _from_the_screen(lines: list[Record]) -> Iterator[Record]:
    """What the user was shown, as messages. A command's output is an event, and other results are absent."""
    shown = [line for line in lines if "ts" in line and not line.get("partial")]
    for at, line in enumerate(shown):
        kind, said = line[line["type"]], line.get("text") or ""
        details, about = mapping(parsed(said)), present(ts=line["ts"], modelInfo=line.get("modelInfo"))
        if kind in ("task", "user_feedback") or (kind == "text" and at == 0):
            images = [{"type": "image", "url": url} for url in line.get("images") or ()]
            yield about | {"role": "user", "content": [said, *images]}
        elif kind in ("text", "completion_result", "followup", "plan_mode_respond") and said:
            yield about | {"role": "assistant", "content": pick(details, "question", "response") or said}
        elif kind == "reasoning":
            yield {"type": "reasoning", "text": said}
        elif kind in ("tool", "command", "use_mcp_server", "browser_action_launch", "browser_action", *_DELEGATES):
            name, args = pick(details, "tool", "toolName") or kind, without(details, "tool") or {kind: said}
            yield about | {"type": "function_call", "name": name, "arguments": args.get("arguments", args)}
        elif kind == "api_req_started":
            yield {"metrics": details}
        elif said and kind not in _OF_THE_SCREEN:
            yield {"role": HARNESS, "content": f"{kind}: {said}"}


def _is_session(record: Record) -> bool:
    if record.get("agent") in ("lead", "subagent", "teammate") and "version" in record:
        return True
    messages = record["messages"]
    return isinstance(messages, list) and bool(messages) and _opens_a_task(mapping(messages[0]))


FORMAT = LogFormat(
    "cline",
    ("role", "say", "ask", "taskId"),
    lambda line: _opens_a_task(line) or _is_shown(line),
    _read_task,
    lambda line: "",
    opens=lambda line: line.get("type") == "task_started",
)
SESSION = Format("cline-session", ("messages",), _is_session, _read)
