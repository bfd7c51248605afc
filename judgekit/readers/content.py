"""What a message is made of, in any vendor's spelling: its role, text, images and tool definitions."""

import string
import unicodedata
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from judgekit.errors import InputError
from judgekit.model.media import is_image, text_in
from judgekit.model.trace import Role
from judgekit.readers.attachments import FILES, IMAGES, kind_of, read_attachment
from judgekit.readers.values import Record, mapping, parsed, pick, records, text, without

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

_VERCEL_OUTPUTS = ("json", "text", "content", "error-json", "error-text")
_SCHEMAS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema")
_TEXTS = ("text", "input_text", "output_text", "summary_text", "refusal")
# Parts that only cite, attach or mark something.
_INERT = ("source", "source-url", "source-document", "search_result", "container_upload", "step-start", "compaction")
# Gemini and Bedrock name a part by its key.
_INERT_KEYS = {*IMAGES, *FILES, "json", "cachePoint", "guardContent", "citationsContent", "fileData", "file_data"}
_INERT_KEYS |= {"thought", "thoughtSignature", "thought_signature"}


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


def is_known(part: Any) -> bool:
    """Whether `flatten` keeps all that matters of a part."""
    if not isinstance(part, dict):
        return not isinstance(part, list)
    if (kind := part.get("type")) is not None:
        return kind in (*_TEXTS, *IMAGES, *FILES, *_INERT, "data") or str(kind).startswith("data-")
    return isinstance(pick(part, "text", "content"), str) or without(part).keys() <= _INERT_KEYS


def tool_content(result: Any) -> tuple[Any, list[str]]:
    """A tool's result and its images. Content blocks become text; the tool's own data stays as it is."""
    if isinstance(result, list):
        if result and all(map(_is_content, result)):
            return flatten(result)
        return [without(item, "encrypted_content") if isinstance(item, dict) else item for item in result], []
    if isinstance(result, dict) and result.get("type") == "computer_screenshot":
        return flatten(result)
    if isinstance(result, dict) and result.keys() == {"type", "value"} and result["type"] in _VERCEL_OUTPUTS:
        return tool_content(result["value"]) if result["type"] == "content" else (result["value"], [])
    return result, []


def _is_content(part: Any) -> bool:
    """Whether a member of a result is a content block, as opposed to the tool's own data."""
    kind = mapping(part).get("type")
    if kind in ("text", "input_text", "output_text", *IMAGES) or mapping(part).keys() == {"text"}:
        return True
    # A listing of a folder has the type `file` too.
    return kind in ("input_file", "input_audio") or (kind == "document" and "type" in mapping(part, "source"))


def flatten(content: Any) -> tuple[str, list[str]]:
    """The text and attachments of a string, a part or a list of parts."""
    texts, images = [], []
    for part in content if isinstance(content, list) else [content]:
        if not isinstance(part, dict):
            texts.append(text(part))
        elif kind := kind_of(part):
            words, url = read_attachment(part, kind)
            if url and (written := text_in(url)) is not None:
                words, url = written, None
            texts.append(words or (f"({kind})" if url and not is_image(url) else None))
            images += [url] if url else []
        else:
            said = pick(part, "text", "content", "refusal")
            # With content capture off, a part is left with nothing but its type.
            texts.append(text(part if said is None and without(part, "type") else said))
    return "\n".join(filter(None, texts)), images


def _in_lower_case(schema: Any) -> Any:
    """Gemini writes OpenAPI's types in capitals, and `nullable` for one that may be null."""
    if not isinstance(schema, dict):
        return [_in_lower_case(item) for item in schema] if isinstance(schema, list) else schema
    spelt = {key: _in_lower_case(value) for key, value in schema.items()}
    if isinstance(kind := schema.get("type"), str):
        spelt["type"] = [kind.lower(), "null"] if schema.get("nullable") else kind.lower()
    return spelt


def read_tools(definitions: Any) -> Record:
    """The fields of a Config that describe its tools, from their names or from any vendor's definitions."""
    definitions = parsed(definitions)
    if not isinstance(definitions, list):
        return {}
    names = [name for name in definitions if isinstance(name, str)]
    schemas, descriptions = {}, {}
    for entry in records(definitions):
        for tool in records(pick(entry, "function_declarations", "functionDeclarations")) or [entry]:
            tool = mapping(tool, "function") or mapping(tool, "custom") or tool
            if name := text(pick(tool, "name", "type")):
                names.append(name)
                if description := text(tool.get("description")):
                    descriptions[name] = description
                if schema := mapping(parsed(pick(tool, *_SCHEMAS))):
                    schemas[name] = _in_lower_case(schema) if schema.get("type") == "OBJECT" else schema
    return {
        "tools": list(dict.fromkeys(names)),
        "tool_schemas": schemas or None,
        "tool_descriptions": descriptions or None,
    }
