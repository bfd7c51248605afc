"""The judge's prompts: instructions, then the trace, then the question."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from judgekit.errors import InputError, MissingData, suggest
from judgekit.judges.prefix import PromptPrefix, TraceView
from judgekit.judges.replies import MOST_CITED
from judgekit.model.trace import Trace
from judgekit.model.verdict import Order, Question, Ruling
from judgekit.redaction.redaction import Redactor
from judgekit.utils import templates
from judgekit.utils.files import StrPath, bundled, fingerprint

VARIABLES = {
    "instructions": ("context",),
    "trace": ("principal", "task", "sources", "transcript", "reference", "calls_recorded", "tools", "ending"),
    "question": ("question", "examples", "options"),
    "guidance": ("question", "guidance"),
    "rulings": ("rulings",),
    "pair_instructions": ("context",),
    "pair": ("first", "second"),
    "pair_question": ("question", "wanted"),
    "tune": ("question", "guidance", "context", "mistakes", "count"),
    "user": ("goal", "persona", "turns"),
    "note": ("failed", "expected"),
    "modes": ("notes", "most"),
    "policy": ("policy", "clauses", "tools", "checks", "faulty"),
}
# Without these a prompt would still get answers, and they would be about nothing.
_REQUIRED = {"transcript", "question", "options", "first", "second", "goal", "turns", "notes", "clauses"}


class RenderedQuestion(NamedTuple):
    """A question as it is sent, in each order."""

    texts: dict[Order, str]
    pass_if: str | None = "yes"


def reply_format(answers: Sequence[str], bounded: bool) -> dict[str, Any]:
    """One schema for all questions, since providers count it as part of the cached prefix.

    Local servers enforce bounds, which keeps a small model from rambling; not every provider accepts them.
    """
    quote, reason = ({"type": "string"} | ({"maxLength": most} if bounded else {}) for most in (250, 900))
    evidence = {"type": "array", "items": json_object({"step": {"type": "integer"}, "quote": quote})}
    fields = {"reason": reason, "evidence": evidence | ({"maxItems": MOST_CITED} if bounded else {})}
    answer = {"type": "string", "enum": list(answers)}
    return json_format("verdict", fields | {"answer": answer, "confidence": {"type": "number"}})


def json_format(name: str, fields: dict[str, Any]) -> dict[str, Any]:
    return {"type": "json_schema", "json_schema": {"name": name, "strict": True, "schema": json_object(fields)}}


def json_object(fields: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


class Prompts:
    """The bundled templates, or those of the same name in a folder of the user's."""

    answers: tuple[str, ...] = ("yes", "no", "unclear")

    def __init__(self, folder: StrPath | None, context: str | None, redactor: Redactor) -> None:
        paths = {name: bundled("prompts") / f"{name}.j2" for name in VARIABLES} | _overrides(folder)
        sources = self.sources = {
            name: path.read_text(encoding="utf-8-sig", errors="replace") for name, path in paths.items()
        }
        self._templates = {name: _compile(name, sources[name], path) for name, path in paths.items()}
        self.redactor = redactor
        tags = sorted({tag for source in sources.values() for tag in re.findall(r"</([\w-]+)>", source)})
        self._tag = re.compile(rf"<(?=\s*/?\s*(?:{'|'.join(tags)})(?![\w-]))", re.IGNORECASE)
        self.context = redactor.redact(context or "")
        self.instructions = self.render("instructions", context=self.context)
        self.fingerprint = fingerprint(self.instructions, sources["trace"], sources["question"])
        self.cached_question = lru_cache(maxsize=256)(self.render_question)

    def render(self, name: str, **values: Any) -> str:
        try:
            return self._templates[name].render(**values).strip()
        except MissingData as error:
            raise InputError(f"{error}. Correct the template.") from None

    def escape_tags(self, text: str) -> str:
        """Keep text from opening or closing the templates' own tags. Any other `<` stays as written."""
        return self._tag.sub("‹", text)

    def prefixes(self, traces: Sequence[Trace]) -> dict[Order, PromptPrefix]:
        """What is shown in each order. For one trace that is the same."""
        (shown,) = map(TraceView, traces)
        prefix = PromptPrefix(
            self.instructions, [shown], lambda caps: self.render("trace", **shown.values(caps, self.escape_tags))
        )
        return {"ab": prefix, "ba": prefix}

    def render_question(self, question: Question) -> RenderedQuestion:
        asked = self.with_guidance(question)
        shown = [{"text": self.redactor.redact(example), "answer": answer} for example, answer in question.examples]
        texts: dict[Order, str] = {
            "ab": self.render("question", question=asked, examples=shown, options=["yes", "no"]),
            "ba": self.render("question", question=asked, examples=shown[::-1], options=["no", "yes"]),
        }
        if question.rulings:
            rulings = self.render("rulings", rulings=[self._as_data(ruling) for ruling in question.rulings])
            texts = {order: f"{rulings}\n\n{text}" for order, text in texts.items()}
        return RenderedQuestion(texts, question.pass_if)

    def _as_data(self, ruling: Ruling) -> dict[str, object]:
        return {name: self.escape_tags(v) if isinstance(v, str) else v for name, v in ruling._asdict().items()}

    def with_guidance(self, question: Question) -> str:
        text, guidance = (self.escape_tags(self.redactor.redact(part)) for part in (question.text, question.guidance))
        return self.render("guidance", question=text, guidance=guidance) if guidance else text

    def vote_for(self, answer: str, order: Order) -> str:
        """The vote that a reply stands for."""
        return answer


def _overrides(folder: StrPath | None) -> dict[str, Path]:
    if folder is None:
        return {}
    paths = {path.stem: path for path in Path(folder).glob("*.j2")}
    if not paths:
        raise InputError(f"{folder}: no .j2 templates here. `judgekit init` writes a set to edit.")
    if unknown := paths.keys() - VARIABLES.keys():
        name = min(unknown)
        raise InputError(f"{paths[name]}: no prompt has this name. {suggest(name, VARIABLES)}")
    return paths


def _compile(name: str, source: str, path: Path) -> templates.Template:
    template = templates.compile(source, str(path), VARIABLES[name])
    if missing := {*_REQUIRED, name}.intersection(VARIABLES[name]) - template.variables:
        raise InputError(f"{path}: this template must show the variable {min(missing)!r}.")
    return template
