"""Grade AI-agent traces, and get a number you can defend."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from judgekit.errors import InputError, ToolError
from judgekit.version import __version__

if TYPE_CHECKING:
    from judgekit.bench.agents.runner import run_agent as run_agent
    from judgekit.bench.agents.task import Task as Task
    from judgekit.bench.replay import replay as replay
    from judgekit.bench.runner import run_scenarios as run_scenarios
    from judgekit.bench.shadow import replay_all as replay_all
    from judgekit.calibration import Calibration as Calibration
    from judgekit.checks import Check as Check
    from judgekit.decisions.compare import compare as compare
    from judgekit.decisions.gate import gate as gate
    from judgekit.decisions.monitor import monitor as monitor
    from judgekit.grading.inline import grade_one as grade_one
    from judgekit.grading.traces import estimate as estimate
    from judgekit.grading.traces import grade as grade
    from judgekit.judging.endpoints import Judge as Judge
    from judgekit.pairwise.preference import prefer as prefer
    from judgekit.readers import convert as convert
    from judgekit.readers import read_traces as read_traces
    from judgekit.records.grade import Grade as Grade
    from judgekit.records.label import Label as Label
    from judgekit.records.trace import Step as Step
    from judgekit.records.trace import ToolCall as ToolCall
    from judgekit.records.trace import Trace as Trace
    from judgekit.records.verdict import Verdict as Verdict
    from judgekit.reports import summarize as summarize
    from judgekit.review.export import export_review as export_review
    from judgekit.review.label_files import read_labels as read_labels
    from judgekit.review.publishing import carry_labels as carry_labels
    from judgekit.review.publishing import import_labels as import_labels
    from judgekit.rubric import Rubric as Rubric
    from judgekit.runs.run import Run as Run
    from judgekit.vetting.calibrate import calibrate as calibrate
    from judgekit.vetting.probe import probe as probe
    from judgekit.vetting.tune import tune as tune

# Each name is imported on first use, so that `import judgekit` and `judgekit --help` cost next to nothing.
_MODULES = {
    "Calibration": "calibration",
    "Check": "checks",
    "Grade": "records.grade",
    "Judge": "judging.endpoints",
    "Label": "records.label",
    "Rubric": "rubric",
    "Run": "runs.run",
    "Step": "records.trace",
    "Task": "bench.agents.task",
    "ToolCall": "records.trace",
    "Trace": "records.trace",
    "Verdict": "records.verdict",
    "calibrate": "vetting.calibrate",
    "carry_labels": "review.publishing",
    "compare": "decisions.compare",
    "convert": "readers",
    "estimate": "grading.traces",
    "export_review": "review.export",
    "gate": "decisions.gate",
    "grade": "grading.traces",
    "grade_one": "grading.inline",
    "import_labels": "review.publishing",
    "monitor": "decisions.monitor",
    "prefer": "pairwise.preference",
    "probe": "vetting.probe",
    "read_labels": "review.label_files",
    "read_traces": "readers",
    "replay": "bench.replay",
    "replay_all": "bench.shadow",
    "run_agent": "bench.agents.runner",
    "run_scenarios": "bench.runner",
    "summarize": "reports",
    "tune": "vetting.tune",
}

__all__ = ["InputError", "ToolError", "__version__"]
__all__ += _MODULES


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'judgekit' has no attribute {name!r}")
    return getattr(import_module(f"judgekit.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
