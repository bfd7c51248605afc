"""Who speaks in a message, however its dialect says so."""

import string
import unicodedata
from difflib import get_close_matches
from functools import lru_cache

from judgekit.errors import InputError
from judgekit.model.trace import Role
from judgekit.readers.values import Record, mapping, pick, without

ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "customer"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "gpt", "bot", "chatbot", "gemini"), "assistant"),
}
TOOL_ROLES = ("tool", "function", "ipython", "observation", "function_response", "tool-response", "tool_response")
# What harnesses and APIs put among the messages, and that is neither said nor done by the agent.
NOTICES = {"info", "warning", "error", "compaction", "mcp_list_tools", "mcp_approval_response", "stopmessage"}
NOTICES |= {"memoryqueryevent", "userinputrequestedevent", "selectspeakerevent", "modelclientstreamingchunkevent"}
HARNESS = "harness_message"
NOTICES |= {HARNESS, "state_change"}
ANSWER_BY_CALL = "answer_by_call"
"""The role of a note that the arguments of the call with its `call_id` were taken as the agent's answer."""

# Where a program wrote the name of LangChain's class.
CLASSES = {f"{role}message": role for role in ("human", "ai", "system", "tool")}
_PADDING = string.punctuation + string.whitespace


@lru_cache(maxsize=256)
def spelling(speaker: str) -> str:
    """A role without case or punctuation. A typing error is refused: as an event, the message would go ungraded."""
    word = unicodedata.normalize("NFKC", speaker).lower().strip(_PADDING).removeprefix("messagerole.")
    word = CLASSES.get(word, word)
    if word.isalpha() and word not in ROLES and word not in TOOL_ROLES:
        for meant in get_close_matches(word, ("system", "user", "assistant", "tool"), 1, 0.75):
            raise InputError(f"a message has the unknown role {speaker!r}. Did you mean {meant!r}?")
    return word


def unwrap(message: Record) -> tuple[str, Record]:
    """Who speaks in a message with no `role`, and the message without its framework's wrapping."""
    if "lc" in message and isinstance(path := message.get("id"), list) and path:
        kind = str(path[-1]).removesuffix("Chunk").removesuffix("Message")
        return kind, mapping(message, "kwargs") or {"fields": without(message, "lc", "id", "type")}
    speaker = pick(message, "type", "from", "speaker", "sender", "source", "author")
    if not isinstance(speaker, str):
        raise InputError("a message does not say who speaks. Give it a `role`: system, user, assistant or tool.")
    return speaker, message["data"] if "content" in mapping(message, "data") else message
