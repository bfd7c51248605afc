"""Events of Google's Agent Development Kit: Gemini's content, with an author and actions round it."""

from judgekit.readers.shapes import search
from judgekit.readers.values import Record, in_snake_case, mapping, pick, present, without

_MARKS = ("invocation_id", "invocationId", "actions")


def matches(event: Record) -> bool:
    if not isinstance(event.get("author"), str):
        return False
    return "parts" in mapping(event, "content") or (not event.get("content") and not event.keys().isdisjoint(_MARKS))


def normalize(event: Record) -> list[Record]:
    event = in_snake_case(event)
    # A streamed piece, which a later event repeats in full.
    if event.get("partial") is True:
        return []
    about = without(event, "content", "author") | present(model=event.get("model_version"))
    normalized = []
    if parts := mapping(event, "content").get("parts"):
        # Tools' results come in the user's role too, but never by the user.
        role = "user" if event["author"] == "user" else "assistant"
        normalized.append(about | {"role": role, "parts": parts, "agent": event["author"]})
    elif event.get("content") or search(about):
        normalized.append(event | {"role": "unknown_event"})
    if change := in_snake_case(mapping(event, "actions")).get("state_delta"):
        normalized.append({"role": "state_change", "state": change})
    if error := pick(event, "error_message", "error_code"):
        normalized.append({"role": "error", "content": error})
    return normalized
