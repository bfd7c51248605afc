"""Grade one trace where it is made, with no run around it."""

from typing import Any, Unpack

import msgspec

from judgekit.errors import InputError
from judgekit.grading.grader import Checked, Grader
from judgekit.grading.options import LearningOptions, Settings, VendorOptions
from judgekit.grading.rulings import Teacher
from judgekit.grading.traces import traces_in
from judgekit.model.grade import Grade
from judgekit.model.trace import Trace
from judgekit.redaction.settings import Privacy
from judgekit.rubric import AnyRubric, Rubric
from judgekit.utils.keywords import expand_options


class InlineOptions(VendorOptions, LearningOptions, total=False):
    """Those of `grade_one`."""


@expand_options(Settings)
def grade_one(trace: Trace | Any, rubric: AnyRubric = "agent", **options: Unpack[InlineOptions]) -> Grade:
    """The verdicts and the outcome of one trace: a Trace, a dict in any format that judgekit reads, or messages.

    Nothing is written, unless you name a `cache`.
    """
    settings = Settings.of(options)
    found = [trace] if isinstance(trace, Trace) else list(traces_in([trace], settings))
    if len(found) != 1:
        raise InputError(f"grade_one takes one trace, and this holds {len(found)}. Use grade.")
    loaded = Rubric.load(rubric, settings.checks)
    grader = Grader(loaded, settings.privacy(Privacy()), has_judge=bool(settings.endpoints))
    checked = grader.check(found[0])
    if runs := settings.teaching_runs:
        checked = Teacher(runs, loaded, grader.privacy.redactor, settings.context_window).teach(checked)
    return msgspec.json.decode(_judged(checked, grader, settings) if checked.questions else checked.grade, type=Grade)


def _judged(checked: Checked, grader: Grader, settings: Settings) -> bytes:
    from judgekit.judges.jury import Jury
    from judgekit.judges.prompts import Prompts
    from judgekit.utils.aio import run_sync

    async def ask() -> bytes:
        async with Jury.open(settings, prompts, None) as jury:
            return await checked.judged(jury, grader.scoring)

    prompts = Prompts(settings.prompts, grader.rubric.context, grader.privacy.redactor)
    return run_sync(ask())
