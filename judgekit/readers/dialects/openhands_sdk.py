"""The events of the OpenHands SDK, each of which names its class in `kind`."""

from judgekit.readers.content import HARNESS, flatten
from judgekit.readers.values import Record, integer, mapping, pick, present, without

_BOOKKEEPING = ("ConversationStateUpdateEvent", "StreamingDeltaEvent", "TokenEvent", "LLMCompletionLogEvent")
_OF_THE_HARNESS = ("Condensation", "Pause", "Interrupt", "HookExecution", "SecurityAnalysis")


def matches(event: Record) -> bool:
    return "source" in event and str(event.get("kind")).endswith(("Event", "Observation", "Condensation", "Request"))


def normalize(event: Record) -> list[Record]:
    kind, about = event["kind"], present(timestamp=event.get("timestamp"), reply_id=event.get("llm_response_id"))
    if kind in _BOOKKEEPING or mapping(event, "observation").get("kind") == "FinishObservation":
        return []
    if kind == "SystemPromptEvent":
        tools = [{"name": tool.get("title")} | tool for tool in map(mapping, event.get("tools") or ())]
        return [{"role": "system", "content": flatten(event.get("system_prompt"))[0], "tools": tools}]
    if kind == "MessageEvent":
        return [about | event["llm_message"]]
    if kind == "ActionEvent":
        return [about | _action(event)]
    if "tool_call_id" in event and kind != "ACPToolCallEvent":
        return [_observation(event)]
    if kind == "ConversationErrorEvent":
        return [{"role": "error", "content": pick(event, "detail", "code")}]
    if kind.startswith(_OF_THE_HARNESS):
        return [{"role": HARNESS, "content": event.get("summary") or kind}]
    return [event | {"role": kind}]


def _action(event: Record) -> Record:
    action = mapping(event, "action")
    said = {"role": "assistant", "reasoning": event.get("reasoning_content")}
    if action.get("kind") == "FinishAction":
        return said | {"content": action.get("message")}
    call = event.get("tool_call") or {"name": event.get("tool_name"), "args": without(action, "kind")}
    return said | {
        "content": flatten(event.get("thought"))[0],
        "tool_calls": [{"id": event.get("tool_call_id")} | call],
    }


def _observation(event: Record) -> Record:
    seen = mapping(event, "observation")
    content = pick(seen, "content", "output") if seen else pick(event, "error", "rejection_reason")
    failed = not seen or seen.get("is_error") or seen.get("error") or (integer(seen.get("exit_code")) or 0) > 0
    if event["kind"] == "UserRejectObservation":
        content = f"Rejected by the user: {content}"
    return {
        "role": "tool",
        "content": content or without(seen, "kind"),
        "call_id": event["tool_call_id"],
        "is_error": bool(failed),
    }
