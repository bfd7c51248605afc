"""Grade AI-agent traces, and get a number you can defend."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from judgekit.errors import InputError, ToolError
from judgekit.version import __version__

if TYPE_CHECKING:
    from judgekit.bench.runner import run_scenarios
    from judgekit.calibrating import calibrate
    from judgekit.calibration import Calibration
    from judgekit.checks import Check
    from judgekit.decisions.compare import compare
    from judgekit.decisions.gate import gate
    from judgekit.decisions.monitor import monitor
    from judgekit.grades import Grade
    from judgekit.labels import read_labels
    from judgekit.pipeline import estimate, grade
    from judgekit.readers import read_traces
    from judgekit.reports import summarize
    from judgekit.rubric import Rubric
    from judgekit.runs import Run
    from judgekit.trace import Trace
    from judgekit.verdict import Verdict

# Each name is imported on first use, so that `import judgekit` and `judgekit --help` cost next to nothing.
_MODULES = {
    "Calibration": "calibration",
    "Check": "checks",
    "Grade": "grades",
    "Rubric": "rubric",
    "Run": "runs",
    "Trace": "trace",
    "Verdict": "verdict",
    "calibrate": "calibrating",
    "compare": "decisions.compare",
    "estimate": "pipeline",
    "gate": "decisions.gate",
    "grade": "pipeline",
    "monitor": "decisions.monitor",
    "read_labels": "labels",
    "read_traces": "readers",
    "run_scenarios": "bench.runner",
    "summarize": "reports",
}

__all__ = [
    "Calibration",
    "Check",
    "Grade",
    "InputError",
    "Rubric",
    "Run",
    "ToolError",
    "Trace",
    "Verdict",
    "__version__",
    "calibrate",
    "compare",
    "estimate",
    "gate",
    "grade",
    "monitor",
    "read_labels",
    "read_traces",
    "run_scenarios",
    "summarize",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'judgekit' has no attribute {name!r}")
    return getattr(import_module(f"judgekit.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
