"""Grade one trace where it is made, with no run around it."""

import asyncio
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
from judgekit.utils.aio import run_sync
from judgekit.utils.keywords import expand_options


class InlineOptions(VendorOptions, LearningOptions, total=False):
    """Those of `grade_one`."""


@expand_options(Settings)
def grade_one(trace: Trace | Any, rubric: AnyRubric = "agent", **options: Unpack[InlineOptions]) -> Grade:
    """The verdicts and the outcome of one trace: a Trace, a dict in any format that judgekit reads, or messages.

    Nothing is written, unless you name a `cache`. Here `timeout` bounds all the judging, retries included.
    """
    settings = Settings.of(options)
    checked, grader = _checked(trace, rubric, settings)
    graded = run_sync(_judged(checked, grader, settings)) if checked.questions else checked.grade
    return msgspec.json.decode(graded, type=Grade)


@expand_options(Settings)
async def agrade_one(trace: Trace | Any, rubric: AnyRubric = "agent", **options: Unpack[InlineOptions]) -> Grade:
    """`grade_one` for an event loop, which goes on meanwhile. An async judge runs on that loop."""
    settings = Settings.of(options)
    checked, grader = await asyncio.to_thread(_checked, trace, rubric, settings)
    graded = await _judged(checked, grader, settings) if checked.questions else checked.grade
    return msgspec.json.decode(graded, type=Grade)


def _checked(trace: Trace | Any, rubric: AnyRubric, settings: Settings) -> tuple[Checked, Grader]:
    found = [trace] if isinstance(trace, Trace) else list(traces_in([trace], settings))
    if len(found) != 1:
        raise InputError(f"grade_one takes one trace, and this holds {len(found)}. Use grade.")
    loaded = Rubric.load(rubric, settings.checks)
    grader = Grader(loaded, settings.privacy(Privacy()), has_judge=bool(settings.endpoints))
    checked = grader.check(found[0])
    if runs := settings.teaching_runs:
        checked = Teacher(runs, loaded, grader.privacy.redactor, settings.context_window).teach(checked)
    if checked.questions:
        from judgekit.judges.sender import load_libraries

        load_libraries(settings)
    return checked, grader


async def _judged(checked: Checked, grader: Grader, settings: Settings) -> bytes:
    from judgekit.judges.jury import Jury
    from judgekit.judges.prompts import Prompts

    prompts = Prompts(settings.prompts, grader.rubric.context, grader.privacy.redactor)
    async with Jury.open(settings, prompts, None) as jury:
        if settings.timeout:
            jury.shared.deadline = asyncio.get_running_loop().time() + settings.timeout
        return await checked.judged(jury, grader.scoring)
