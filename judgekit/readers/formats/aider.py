"""Aider's `.aider.chat.history.md`, as a `chat` record for each session. Its edits, commands and commits are calls."""

import re
from collections.abc import Iterator

from judgekit.readers.content import HARNESS
from judgekit.readers.values import Record, present

OPENING = b"# aider chat started at "
_SESSION = re.compile(r"^# aider chat started at (.*)$", re.MULTILINE)
# Aider ends its own lines with two spaces, which tells them from a reply's headings and quotations.
_OWN_LINES = re.compile(r"^(?:####(?P<user>(?: .*)?)  |>(?P<notice>(?: .*(?:\n(?!> |#### ).+)*?)?)  )$", re.MULTILINE)
_TRIMMED_LINES = re.compile(r"^(?:####(?P<user>(?: .*)?)|>(?P<notice>(?: .*)?))$", re.MULTILINE)
_CALLS = {
    "edit": re.compile(r"Applied edit to (?P<path>.+)"),
    "run": re.compile(r"Running (?P<command>.+)"),
    "commit": re.compile(r"Commit (?P<hash>[0-9a-f]{7,40}) (?P<message>.*)", re.DOTALL),
}
_MODEL = re.compile(r"(?:Main model|Models?): (\S+)")
_COST = re.compile(r"Cost: \$([\d.]+) (?:message|request)")
_COMMAND = re.compile(r"/(?!(?:ask|code|architect|help|context)\s+\S)[a-z-]+(?:\s|$)")
_THINKING = re.compile(r"(</?)thinking-content-[0-9a-f]+>")


def sessions(history: str) -> Iterator[tuple[int, Record]]:
    """Each with its line. One in which nothing was asked or answered is left out."""
    before, *pieces = _SESSION.split(history.replace("\r\n", "\n"))
    line = before.count("\n") + 1
    for started, body in zip(pieces[::2], pieces[1::2], strict=True):
        messages = _messages(body)
        if any(one["role"] != HARNESS for one in messages):
            notices = "\n".join(one["content"] for one in messages if one["role"] == HARNESS)
            costs, model = _COST.findall(notices), _MODEL.search(notices)
            cost = round(sum(map(float, costs)), 6) if costs else None
            yield line, present(started_at=started.strip(), model=model and model[1], cost_usd=cost, messages=messages)
        line += body.count("\n")


def _messages(body: str) -> list[Record]:
    messages: list[Record] = []
    end = 0
    # An editor may have trimmed the spaces.
    for own in (_OWN_LINES if "  \n" in body else _TRIMMED_LINES).finditer(body):
        _add_reply(messages, body[end : own.start()])
        role, said = ("user", own["user"]) if own["user"] is not None else (HARNESS, own["notice"])
        said, adjoins, end = said.removeprefix(" "), own.start() == end + 1, own.end()
        calls = [(name, found) for name, form in _CALLS.items() if role == HARNESS and (found := form.fullmatch(said))]
        reply = next((one for one in reversed(messages) if one["role"] != HARNESS), {})
        if calls and reply.get("role") == "assistant":
            reply["tool_calls"] += [{"name": name, "args": found.groupdict(), "result": said} for name, found in calls]
        elif messages and adjoins and messages[-1]["role"] == role:
            messages[-1]["content"] += f"\n{said}"
        else:
            messages.append({"role": role, "content": said})
    _add_reply(messages, body[end:])
    # A command such as /add or /exit is for Aider, and awaits no reply.
    for message in messages:
        if message["role"] == "user" and _COMMAND.match(message["content"]):
            message["role"] = HARNESS
    return messages


def _add_reply(messages: list[Record], said: str) -> None:
    if said.strip():
        messages.append({"role": "assistant", "content": _THINKING.sub(r"\1think>", said.strip()), "tool_calls": []})
