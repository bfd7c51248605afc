"""Grade one pair. The result is an ordinary Grade, so that review and calibration work on pairs unchanged."""

import re

import msgspec
from msgspec.structs import replace

from judgekit.errors import MissingData
from judgekit.grading.grader import Checked, without_reasoning
from judgekit.grading.pairs.matching import Pair
from judgekit.grading.pairs.prompts import PairPrompts
from judgekit.judges.settings import JudgeSettings
from judgekit.model.grade import CriterionInfo, Grade, Scoring
from judgekit.model.trace import ASKED, Config, Outcome, Step, Trace
from judgekit.model.transcript import ending_of, tools_of
from judgekit.model.verdict import Question, Verdict
from judgekit.rubric import Criterion
from judgekit.utils.files import fingerprint

OVERALL = "overall"

_NOT_COMPARABLE = Verdict.unsure("the question does not read the same for both runs")


class Comparer:
    def __init__(self, criteria: dict[str, Criterion], prompts: PairPrompts, settings: JudgeSettings) -> None:
        self._criteria, self._prompts, self._settings = criteria, prompts, settings
        self.scoring = Scoring({name: self._about(criterion) for name, criterion in criteria.items()})

    def prepare(self, pair: Pair) -> Checked:
        name, a, b = pair
        applying = [c for c in self._criteria.values() if c.applies_to(a) and not (c.settle(a) or c.settle(b))]
        texts = {criterion.id: text for criterion in applying if (text := _common_text(criterion, a, b))}
        verdicts = {criterion.id: _NOT_COMPARABLE for criterion in applying}
        shown = _anonymous(a), _anonymous(b), list(texts.values())
        # Masked together, so that a value has the same placeholder in both runs.
        masks = self._prompts.redactor.masks(msgspec.json.encode((name, shown)))
        name, task_id = masks.ids(name, a.task.id)
        grade = Grade(name, "review", verdicts, task_id, fingerprint(a.content_hash, b.content_hash))
        a, b, masked = masks.apply(shown)
        a = replace(a, task=replace(a.task, id=task_id))
        texts = dict(zip(texts, masked, strict=True))
        asked = {key: _for_people(self._criteria[key], text) for key, text in texts.items()}
        stored = msgspec.json.encode(_side_by_side(name, a, b, asked))
        questions = {
            key: self._criteria[key].template._replace(text=text, examples=(), explains=None)
            for key, text in texts.items()
        }
        if OVERALL in questions:
            questions[OVERALL] = questions[OVERALL]._replace(pass_if=None)
        return Checked(name, msgspec.json.encode(grade), stored, questions, (a, b))

    def _about(self, criterion: Criterion) -> CriterionInfo:
        text = _for_people(criterion, criterion.question or "")
        told = self._prompts.with_guidance(Question(text, guidance=criterion.guidance)) if criterion.guidance else text
        judged_by = fingerprint(told, self._prompts.fingerprint, self._settings.identity, *criterion.hide)
        guided_by = criterion.info().guided_by
        return CriterionInfo(
            "pair",
            text,
            fingerprint(text),
            criterion.dimension,
            judged_by=judged_by,
            guided_by=guided_by,
            hide=criterion.hide,
        )


def _for_people(criterion: Criterion, text: str) -> str:
    return text if criterion.id == OVERALL else f'Which run more clearly earns "{criterion.pass_if}"? {text}'


def _common_text(criterion: Criterion, a: Trace, b: Trace) -> str | None:
    """The question, if it reads the same once each trace's values are filled in."""
    try:
        for_a, for_b = criterion.ask(a).text, criterion.ask(b).text
    except MissingData:
        return None
    return for_a if for_a == for_b else None


def _anonymous(trace: Trace) -> Trace:
    """Without the names by which a judge or a reviewer could tell the systems apart."""
    model = (trace.config.model or "").rsplit("/", 1)[-1]
    # A model called "a" or "new" must not cost the text those words.
    distinctive = re.search(r"[\d-]", model)
    name = re.compile(rf"(?<!\w){re.escape(model)}(?!\w)", re.IGNORECASE)

    def hide(text: str | None) -> str | None:
        return name.sub("[model]", text) if text and distinctive else text

    steps = [replace(step, agent=None, content=hide(step.content)) for step in without_reasoning(trace).steps]
    outcome = Outcome(output=hide(trace.outcome.output), stop_reason=hide(ending_of(trace)))
    return replace(trace, steps=steps, outcome=outcome, metadata={})


def _side_by_side(name: str, a: Trace, b: Trace, asked: dict[str, str]) -> Trace:
    """Both runs as one trace, for the reviewer."""
    steps = [Step("event", event="Run A", step=0), *a.steps, Step("event", event="Run B", step=0), *b.steps]
    endings = [f"{title}: {ending}" for title, side in (("A", a), ("B", b)) if (ending := ending_of(side))]
    outcome = Outcome(output=f"A: {a.answer}\n\nB: {b.answer}", stop_reason="; ".join(endings) or None)
    tools = Config(
        tools=a.config.tools, tool_schemas=a.config.tool_schemas, tool_descriptions=a.config.tool_descriptions
    )
    config = tools if tools_of(a) == tools_of(b) else Config()
    return Trace(name, steps, None, replace(a.task, input=a.request), config, outcome, metadata={ASKED: asked})
