"""A policy's text, and its division into clauses. Code divides it, so that a model cannot pass over a part unseen."""

import codecs
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from judgekit.errors import InputError
from judgekit.model.modes import Clause
from judgekit.model.trace import Trace
from judgekit.utils.files import StrPath

SYSTEM = "system"
"""As `--policy`: the traces' own system prompt."""
_MOST_BYTES = 100_000
_LONGEST_CLAUSE = 600
_HEADING = re.compile(r"#{1,6}\s|[-=*_|:\s]+$|</?[\w-]+>$")
_OPENS_ITEM = re.compile(r"(?:[-*+•–]|\(?\d+(?:\.\d+)*[.)]|\d+(?:\.\d+)+|\(?[a-z]\))\s|\|")
_ENDS_SENTENCE = re.compile(r"[.!?:;。！？：；]\W*$")
_BETWEEN_SENTENCES = re.compile(r"(?<=[.!?])\s+(?=[A-Z])|(?<=[。！？])")


def read_policy(path: StrPath, encoding: str | None) -> str:
    try:
        with Path(path).open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        remedy = f"Give a text file, or `{SYSTEM}` for the traces' own system prompt."
        raise InputError(f"{path}: {error.strerror}. {remedy}") from None
    if data.startswith((b"%PDF", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"{\\rtf")):
        raise InputError(f"{path}: a policy must be plain text or Markdown. Save it as .txt or .md.")
    if len(data) > _MOST_BYTES:
        raise InputError(f"{path}: over {_MOST_BYTES:,} bytes. The judge reads it with every trace, so give a part.")
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else encoding or "UTF-8"
    try:
        text = data.decode(encoding)
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        remedy = "Save it as UTF-8, or name its encoding, as in --encoding cp1252."
        raise InputError(f"{path}: the text's encoding is not {encoding}. {remedy}")
    if not clauses_of(text := "\n".join(text.removeprefix("\ufeff").splitlines())):
        raise InputError(f"{path}: the policy is empty.")
    return text


def system_prompt(trace: Trace) -> str:
    return "\n\n".join(step.content for step in trace.steps if step.role == "system" and step.content)


def commonest_system_prompt(traces: Iterable[Trace]) -> str:
    prompts = Counter(filter(clauses_of, map(system_prompt, traces)))
    if not prompts:
        raise InputError("the traces record no system prompt. Give --policy a file.")
    return prompts.most_common(1)[0][0]


def clauses_of(policy: str) -> list[Clause]:
    """Each paragraph, list item and table row. One that is long gives a clause for each sentence."""
    clauses = []
    for line, text in _blocks(policy):
        parts = _BETWEEN_SENTENCES.split(text) if len(text) > _LONGEST_CLAUSE else [text]
        clauses += [Clause(line, part) for part in parts if part]
    return clauses


def _blocks(policy: str) -> Iterator[tuple[int, str]]:
    """Lines that were wrapped in mid-sentence are joined."""
    start, block = 0, ""
    for number, line in enumerate([*map(str.strip, policy.splitlines()), ""], 1):
        is_break = not line or _HEADING.match(line)
        if block and (is_break or _OPENS_ITEM.match(line) or _ENDS_SENTENCE.search(block)):
            yield start, block
            block = ""
        if not is_break:
            start, block = (start, f"{block} {line}") if block else (number, re.sub(r"^[-*+•–]\s+", "", line))
