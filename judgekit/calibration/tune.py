"""Turn disagreements with people into guidance for the judge, and keep only the gains that hold on other tasks."""

from collections import Counter
from pathlib import Path
from typing import Unpack

from msgspec import Struct

from judgekit.calibration.asking import Asker
from judgekit.calibration.candidates import FORMAT, LabelledTrace, Writer
from judgekit.calibration.rewriting import rewrite_rubric
from judgekit.errors import InputError
from judgekit.grading.options import LabelOptions, Settings, VendorOptions
from judgekit.judges.endpoints import parse_endpoint
from judgekit.judges.failures import RequestFailure
from judgekit.judges.jury import Jury
from judgekit.judges.prompts import Prompts
from judgekit.judges.replies import BadReply
from judgekit.judges.sender import RequestSkipped, Sender
from judgekit.labels.files import sources_of
from judgekit.model.run_files import CACHE, require_apart
from judgekit.model.usage import Usage
from judgekit.model.verdict import Verdict
from judgekit.redaction.redaction import Redactor
from judgekit.review.importing import add_labels
from judgekit.rubric import Criterion, Rubric
from judgekit.runs.results import Results
from judgekit.runs.run import Run
from judgekit.utils.aio import map_in_order, run_sync
from judgekit.utils.files import StrPath, stable_random
from judgekit.utils.keywords import expand_options

FALSE_GAIN = 0.05
"""The chance of adopting any change at all when none is a real gain."""


class TunedQuestion(Struct):
    """What came of tuning one question. Accuracies are on the held-out tasks."""

    adopted: bool
    reason: str
    held_out: int = 0
    accuracy_before: float | None = None
    accuracy_after: float | None = None
    p_value: float | None = None
    guidance: str | None = None
    """The best candidate, adopted or not."""


class Tuning(Struct):
    criteria: dict[str, TunedQuestion]
    diff: str
    written: str | None
    unanswered: int
    usage: Usage
    notes: list[str]


_Verdicts = dict[str, Verdict]
"""By trace id."""


class TuneOptions(VendorOptions, LabelOptions, total=False):
    """`labels` are added to the run first."""


@expand_options(Settings)
def tune(
    run: StrPath | Run,
    rubric: StrPath,
    writer: str | None = None,
    *,
    out: StrPath | None = None,
    **options: Unpack[TuneOptions],
) -> Tuning:
    """Write guidance for `rubric`'s questions from a run's labels. If any gain holds, the new rubric goes to `out`.

    `writer` is the model that proposes guidance: by default the judge.
    """
    run, settings, path = Run.load(run), Settings.of(options), Path(out or f"{Path(rubric).stem}.tuned.yaml")
    settings.require_judge("tune")
    require_apart(path, [rubric, *run.manifest.sources, *sources_of(settings.labels)])
    loaded = Rubric.load(rubric, settings.checks)
    endpoint = parse_endpoint(writer, settings.base_url) if writer else settings.endpoints[0]
    if settings.labels:
        add_labels(run, settings.labels, encoding=settings.encoding)
    with run.results() as state:
        redactor = settings.privacy(state.settings.privacy).redactor
        cases = _labelled_cases(state, loaded, redactor)
    prompts = Prompts(settings.prompts, loaded.context, redactor)

    async def work() -> Tuning:
        async with Jury.open(settings, prompts, run.path / CACHE) as jury:
            sender = Sender(endpoint, jury.shared, FORMAT)
            tuner = _Tuner(Asker(jury), Writer(sender, jury.cache, prompts, loaded.context), FALSE_GAIN / len(cases))
            try:
                results = {c.id: await tuner.improve(c, cases[c.id]) for c in loaded.criteria if c.id in cases}
            finally:
                await sender.close()
            better = [criterion for _, criterion in results.values() if criterion]
            diff = rewrite_rubric(rubric, better, path) if better else ""
            trials = {name: trial for name, (trial, _) in results.items()}
            notes = [jury.stopped] if jury.stopped else []
            return Tuning(trials, diff, str(path) if better else None, tuner.asker.unanswered, jury.usage, notes)

    with run.locked():
        return run_sync(work())


def _labelled_cases(run: Results, rubric: Rubric, redactor: Redactor) -> dict[str, list[LabelledTrace]]:
    asked = run.scoring.criteria
    same = {
        c.id
        for c in rubric.criteria
        if c.question and c.id in asked and asked[c.id].fingerprint == c.info().fingerprint
    }
    labelled = [
        (name, grade, verdict)
        for grade in run.grades()
        for name, verdict in grade.verdicts.items()
        if name in same
        and (grade.id, name) in run.answers
        and verdict.source == "human"
        and verdict.status in ("pass", "fail")
    ]
    traces = {trace.run_id: redactor.redact(trace) for trace in run.traces({grade.id for _, grade, _ in labelled})}
    if not traces:
        raise InputError(
            f"{run.path}: no stored trace has a label on a question of the rubric {rubric.name}. "
            "Give the rubric that graded this run, and add labels with --labels or `judgekit review import`."
        )
    cases: dict[str, list[LabelledTrace]] = {}
    given = run.answers
    for name, grade, verdict in labelled:
        note = " ".join(label.note for label in given.get((grade.id, name), ())).strip()
        items = tuple(item.status if item.source == "human" else None for item in verdict.items)
        case = LabelledTrace(traces[grade.id], grade.content_hash, verdict.status, note, items)
        cases.setdefault(name, []).append(case)
    return cases


class _Tuner:
    def __init__(self, asker: Asker, writer: Writer, level: float) -> None:
        self.asker, self._writer, self._level = asker, writer, level

    async def improve(self, criterion: Criterion, cases: list[LabelledTrace]) -> tuple[TunedQuestion, Criterion | None]:
        held_out = [case for case in cases if stable_random(f"tune {case.trace.task.id}") < 0.5]
        training = [case for case in cases if stable_random(f"tune {case.trace.task.id}") >= 0.5]
        now = await self._judge(criterion, training)
        mistakes = [case for case in training if case.trace.run_id in now and not _right(case, now)]
        if not mistakes or not held_out:
            return TunedQuestion(False, "no disagreement to learn from" if held_out else "too few labelled tasks"), None
        try:
            candidates = await self._writer.candidates(criterion, mistakes, now)
        except (RequestFailure, RequestSkipped, BadReply) as problem:
            self.asker.unanswered += 1
            return TunedQuestion(False, f"no guidance came: {problem}"), None
        # Only the best candidate meets the held-out tasks, so that trying many cannot make luck look like a gain.
        scored = [(await self._training_gain(candidate, training, now), candidate) for candidate in candidates]
        if not scored:
            return TunedQuestion(False, "no usable guidance came"), None
        gain, best = max(scored, key=lambda pair: pair[0])
        if gain <= 0:
            return TunedQuestion(False, "no candidate did better on the training tasks", guidance=best.guidance), None
        trial = self._test(held_out, await self._judge(criterion, held_out), await self._judge(best, held_out))
        trial.guidance = best.guidance
        used = sorted({*criterion.tuned_on.split(), *(case.content_hash for case in cases)})
        adopted = best.model_copy(update={"tuned_on": " ".join(used)}) if trial.adopted else None
        return trial, adopted

    async def _judge(self, criterion: Criterion, cases: list[LabelledTrace]) -> _Verdicts:
        verdicts: _Verdicts = {}

        async def one(case: LabelledTrace) -> _Verdicts:
            given = (await self.asker.ask(case.trace, [criterion])).verdicts
            return {case.trace.run_id: given[criterion.id]} if given else {}

        await map_in_order(cases, one, verdicts.update, self.asker.jury.width)
        return verdicts

    async def _training_gain(self, candidate: Criterion, training: list[LabelledTrace], now: _Verdicts) -> int:
        verdicts = await self._judge(candidate, training)
        return sum(_right(case, verdicts) - _right(case, now) for case in training)

    def _test(self, cases: list[LabelledTrace], before: _Verdicts, after: _Verdicts) -> TunedQuestion:
        """A sign test over tasks, and no loss in balanced accuracy: leaning to the commoner answer is no gain."""
        from scipy.stats import binomtest

        cases = [case for case in cases if case.trace.run_id in before and case.trace.run_id in after]
        if not cases:
            return TunedQuestion(False, "the judge answered on no held-out task")
        gains: Counter[str] = Counter()
        for case in cases:
            gains[case.trace.task.id] += _right(case, after) - _right(case, before)
        better, worse = sum(gain > 0 for gain in gains.values()), sum(gain < 0 for gain in gains.values())
        p_value = float(binomtest(better, better + worse, alternative="greater").pvalue) if better else 1.0
        by_label = [[case for case in cases if case.label == status] for status in ("pass", "fail")]
        balanced = all(by_label) and sum(_accuracy(kind, after) - _accuracy(kind, before) for kind in by_label) > 0
        reason = f"better on {better} held-out tasks and worse on {worse}"
        if p_value > self._level:
            reason += ", which may be luck"
        elif not balanced:
            reason += ", but only by leaning to the commoner label"
        adopted = p_value <= self._level and balanced
        return TunedQuestion(adopted, reason, len(cases), _accuracy(cases, before), _accuracy(cases, after), p_value)


def _right(case: LabelledTrace, verdicts: _Verdicts) -> bool:
    verdict = verdicts.get(case.trace.run_id)
    return verdict is not None and verdict.status == case.label


def _accuracy(cases: list[LabelledTrace], verdicts: _Verdicts) -> float:
    return sum(_right(case, verdicts) for case in cases) / len(cases)
