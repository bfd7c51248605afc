"""The events of OpenHands before its SDK: actions, and the observations that they cause."""

from typing import Any

from judgekit.readers.content import HARNESS
from judgekit.readers.values import Record, integer, mapping, pick, present, records, text, without

_READ = ("action", "observation", "args", "extras", "content", "message", "tool_call_metadata", "llm_metrics")
_SOURCES = ("agent", "user", "environment")
_BOOKKEEPING = ("null", "change_agent_state", "agent_state_changed")
_CONTEXT = ("recall", "condensation", "condensation_request", "condense", "summarize")


def matches(event: Record) -> bool:
    if isinstance(event.get("observation"), str):
        return "content" in event and not event.keys().isdisjoint(("source", "extras"))
    if event.get("source") not in _SOURCES:
        return event.get("action") == "null"
    return "args" in event or (isinstance(event.get("action"), str) and "content" not in event)


def normalize(event: Record) -> list[Record]:
    kind, extras = pick(event, "action", "observation"), mapping(event, "extras")
    if extras.get("agent_state") == "error":
        return [{"role": "error", "content": extras.get("reason") or "the agent stopped with an error"}]
    if not isinstance(kind, str) or event.keys().isdisjoint(("args", "observation")):
        return [event | {"role": "unknown_event"}]
    if kind in _BOOKKEEPING:
        return []
    if kind in _CONTEXT:
        return [{"role": HARNESS, "content": event.get("content") or event.get("message") or kind}]
    normalized = _action(kind, event) if isinstance(event.get("action"), str) else _observation(kind, event)
    return [without(event, *_READ) | normalized]


def _action(kind: str, event: Record) -> Record:
    args, asked = mapping(event, "args"), mapping(event, "tool_call_metadata")
    response = mapping(asked, "model_response")
    said = {"role": "assistant" if event.get("source") == "agent" else "user"}
    said |= present(model=response.get("model"), usage=response.get("usage"), reply_id=response.get("id"))
    if kind == "system":
        return {"role": "system", "content": args.get("content"), "tools": args.get("tools")}
    if kind == "message":
        images = [{"type": "image", "url": url} for url in args.get("image_urls") or ()]
        content = pick(args, "content") or event.get("message")
        return said | {"content": [content, *images] if images else content}
    if kind in ("finish", "reject"):
        answer = args.get("final_thought") or mapping(args, "outputs").get("content") or args.get("thought")
        return said | {"content": answer or text(args.get("outputs") or None) or event.get("message")}
    # The action's own arguments are the harness's version of what the model wrote.
    written = _written_arguments(response, asked.get("tool_call_id"))
    own = args if kind == "think" else without(args, "thought")
    call = {"id": event.get("id"), "name": asked.get("function_name") or kind, "args": written or own}
    return said | {"content": None if kind == "think" else args.get("thought"), "tool_calls": [call]}


def _written_arguments(response: Record, call_id: Any) -> Any:
    for choice in records(response.get("choices")):
        for call in records(mapping(choice, "message").get("tool_calls")):
            if call.get("id") == call_id:
                return mapping(call, "function").get("arguments")
    return None


def _observation(kind: str, event: Record) -> Record:
    extras, content = mapping(event, "extras"), event.get("content")
    if kind == "error" and event.get("cause") is None:
        return {"role": "error", "content": content}
    # -1 is a command that is still running.
    exit_code = integer(pick(mapping(extras, "metadata") or extras, "exit_code")) or 0
    failed = kind in ("error", "user_rejected") or exit_code > 0 or extras.get("error") is True
    return {"role": "tool", "content": content, "call_id": event.get("cause"), "is_error": failed}
