"""Runs, calibrations, comparisons and decisions as HTML, for Jupyter and its kin."""

import io

from rich.console import Console, Group, RenderableType
from rich.text import Text

from judgekit.decisions.compare import Comparison
from judgekit.decisions.gate import Gate
from judgekit.decisions.terminal import render_comparison, render_gate
from judgekit.model.calibration import Calibration
from judgekit.model.grade import Grade
from judgekit.model.modes import Discovery
from judgekit.reports import Summary, calibration_text, mode_text, summarize, terminal
from judgekit.runs.run import Run

_FRAME = '<pre style="font-family: Menlo, Consolas, monospace; line-height: 1.4; overflow-x: auto">{code}</pre>'


Shown = Run | Summary | Grade | Calibration | Comparison | Gate | Discovery


def html(result: Shown) -> str:
    console = Console(
        file=io.StringIO(), record=True, markup=False, highlight=False, emoji=False, width=110, force_jupyter=False
    )
    console.print(_drawn(result))
    return console.export_html(inline_styles=True, code_format=_FRAME)


def _drawn(result: Shown) -> RenderableType:
    match result:
        case Run():
            return terminal.render(summarize(result))
        case Summary():
            return terminal.render(result)
        case Grade():
            return terminal.render_grade(result)
        case Calibration():
            return calibration_text.render(result)
        case Comparison():
            return Group(render_comparison(result), *(Text(warning, "yellow") for warning in result.warnings))
        case Discovery():
            return mode_text.render(result)
        case Gate():
            return render_gate(result)
