"""Grade AI-agent traces, and get a number you can defend."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from judgekit.errors import InputError, ToolError
from judgekit.utils.notebooks import ShownInNotebooks
from judgekit.version import __version__

if TYPE_CHECKING:
    from judgekit.calibration.calibrate import calibrate as calibrate
    from judgekit.calibration.probe import probe as probe
    from judgekit.calibration.tune import tune as tune
    from judgekit.checks import Check as Check
    from judgekit.decisions.compare import compare as compare
    from judgekit.decisions.gate import gate as gate
    from judgekit.decisions.monitor import monitor as monitor
    from judgekit.failure_modes.discover import discover as discover
    from judgekit.grading.inline import grade_one as grade_one
    from judgekit.grading.pairs.preference import prefer as prefer
    from judgekit.grading.traces import estimate as estimate
    from judgekit.grading.traces import grade as grade
    from judgekit.harness.replay import replay as replay
    from judgekit.harness.runner import run_scenarios as run_scenarios
    from judgekit.harness.shadow import replay_all as replay_all
    from judgekit.judges.endpoints import Judge as Judge
    from judgekit.labels.files import read_labels as read_labels
    from judgekit.model.calibration import Calibration as Calibration
    from judgekit.model.grade import Grade as Grade
    from judgekit.model.label import Label as Label
    from judgekit.model.trace import Step as Step
    from judgekit.model.trace import ToolCall as ToolCall
    from judgekit.model.trace import Trace as Trace
    from judgekit.model.verdict import Verdict as Verdict
    from judgekit.readers import convert as convert
    from judgekit.readers import read_traces as read_traces
    from judgekit.reports import summarize as summarize
    from judgekit.review.export import export_review as export_review
    from judgekit.review.importing import carry_labels as carry_labels
    from judgekit.review.importing import import_labels as import_labels
    from judgekit.rubric import Rubric as Rubric
    from judgekit.runner.regressions import export_tasks as export_tasks
    from judgekit.runner.runner import run_agent as run_agent
    from judgekit.runner.task import Task as Task
    from judgekit.runs.run import Run as Run

# Each name is imported on first use, so that `import judgekit` and `judgekit --help` cost next to nothing.
_MODULES = {
    "Calibration": "model.calibration",
    "Check": "checks",
    "Grade": "model.grade",
    "Judge": "judges.endpoints",
    "Label": "model.label",
    "Rubric": "rubric",
    "Run": "runs.run",
    "Step": "model.trace",
    "Task": "runner.task",
    "ToolCall": "model.trace",
    "Trace": "model.trace",
    "Verdict": "model.verdict",
    "calibrate": "calibration.calibrate",
    "carry_labels": "review.importing",
    "compare": "decisions.compare",
    "convert": "readers",
    "estimate": "grading.traces",
    "export_review": "review.export",
    "export_tasks": "runner.regressions",
    "gate": "decisions.gate",
    "grade": "grading.traces",
    "grade_one": "grading.inline",
    "import_labels": "review.importing",
    "monitor": "decisions.monitor",
    "prefer": "grading.pairs.preference",
    "probe": "calibration.probe",
    "read_labels": "labels.files",
    "read_traces": "readers",
    "replay": "harness.replay",
    "discover": "failure_modes.discover",
    "replay_all": "harness.shadow",
    "run_agent": "runner.runner",
    "run_scenarios": "harness.runner",
    "summarize": "reports",
    "tune": "calibration.tune",
}

__all__ = ["InputError", "ToolError", "__version__"]
__all__ += _MODULES


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'judgekit' has no attribute {name!r}")
    return getattr(import_module(f"judgekit.{_MODULES[name]}"), name)


def _to_html(result: Any) -> str:
    from judgekit.notebook import html

    return html(result)


ShownInNotebooks.to_html = _to_html


def __dir__() -> list[str]:
    return __all__
