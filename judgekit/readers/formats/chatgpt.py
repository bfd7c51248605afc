"""`conversations.json` in ChatGPT's data export. Of each tree of messages, the branch last shown is read."""

from typing import Any

from judgekit.model.trace import Step, Trace
from judgekit.readers.content import HARNESS, flatten
from judgekit.readers.conversation import Conversation
from judgekit.readers.fields import build_trace
from judgekit.readers.format import Format, Location
from judgekit.readers.values import Record, branch, iso, mapping, pick, present, records, text, without

_CONTEXTS = ("user_editable_context", "model_editable_context")
_REASONING = ("thoughts", "reasoning_recap")
_SPOKEN = ("text", "multimodal_text", "code")


def matches(record: Record) -> bool:
    return any("parent" in mapping(node) or "children" in mapping(node) for node in mapping(record, "mapping").values())


def read(record: Record, place: Location) -> Trace:
    conversation = Conversation()
    nodes = record.pop("mapping")
    if sum(not node.get("parent") for node in nodes.values()) > 1:
        conversation.doubts.append("a tree of messages with several roots")
    for node in branch(nodes, record.get("current_node"), "parent"):
        if message := node["message"]:
            start = len(conversation.steps)
            _add(conversation, message)
            conversation.stamp(start, timestamp=iso(message.get("create_time")))
    row = present(
        id=pick(record, "conversation_id", "id"),
        started_at=record.get("create_time"),
        title=record.get("title"),
        model=None if conversation.models else record.get("default_model_slug"),
    )
    return build_trace(row, conversation, place)


def _add(conversation: Conversation, message: Record) -> None:
    author, content, about = (mapping(message, key) for key in ("author", "content", "metadata"))
    role, kind, recipient = author.get("role"), content.get("content_type"), message.get("recipient") or "all"
    said, files = flatten(_parts(content))
    if kind in _CONTEXTS:
        conversation.say("system", "\n".join(filter(None, map(text, without(content, "content_type").values()))))
    elif role == "tool":
        _add_result(conversation, text(author.get("name")) or "", said, files, failed=kind == "system_error")
    elif role == "assistant" and (recipient != "all" or (kind == "code" and "recipient" not in message)):
        conversation.call(message.get("recipient"), said)
    elif kind in _REASONING or message.get("channel") == "analysis":
        conversation.think(said)
        conversation.silent_at = len(conversation.steps)
    elif role in ("system", "user", "assistant") and kind in _SPOKEN:
        # An image is both a part and an attachment.
        others = [one for one in records(about.get("attachments")) if "image" not in str(one.get("mime_type"))]
        named, links = flatten([{"type": "file", "url": pick(one, "name", "id")} for one in others])
        conversation.say(role, "\n".join(filter(None, (said, named))), files + links)
    else:
        conversation.note(text(kind) or "message", said)
        conversation.doubts.append("a message of an unknown role or type")
    if role == "assistant" and isinstance(about.get("model_slug"), str):
        conversation.models.append(about["model_slug"])


def _add_result(conversation: Conversation, name: str, said: str, files: list[str], failed: bool) -> None:
    """A tool may reply in several messages, or speak with no call, as when it hands over an uploaded file."""
    last = next((step for step in reversed(conversation.steps) if step.tool or step.role == "user"), Step("event"))
    if last.tool and (not name or name.split(".")[0] == last.tool.name.split(".")[0]):
        result = "\n".join(filter(None, (last.tool.result, said)))
        conversation.complete(last, result, failed or last.tool.error, [*(last.images or ()), *files])
    elif said or files:
        conversation.steps.append(Step("event", event=HARNESS, content=f"{name}: {said}", images=files or None))


def _parts(content: Record) -> list[Any]:
    if "thoughts" in content:
        return [pick(thought, "content", "summary") for thought in records(content["thoughts"])]
    return list(map(_part, content.get("parts") or [pick(content, "text", "result", "content")]))


def _part(part: Any) -> Any:
    kind = str(mapping(part).get("content_type"))
    if kind == "image_asset_pointer":
        return {"type": "image", "url": part.get("asset_pointer")}
    # In a spoken conversation, each recording comes with a part that has its transcript.
    return None if "audio" in kind and kind.endswith("asset_pointer") else part


FORMAT = Format("chatgpt", ("mapping",), matches, read)
