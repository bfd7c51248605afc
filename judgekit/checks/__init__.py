"""Deterministic checks. Importing a module of checks adds them to the vocabulary."""

from judgekit.checks import (  # noqa: F401
    answers,
    arguments,
    authorization,
    coding,
    confirmation,
    effects,
    evidence,
    expected,
    logic,
    operations,
    ordering,
    outcome,
    ranks,
    rules,
    safety,
    tools,
)
from judgekit.checks.base import BUILT_IN, AnyCheck, Check
from judgekit.checks.custom import load_checks

__all__ = ["BUILT_IN", "AnyCheck", "Check", "load_checks"]
