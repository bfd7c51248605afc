"""Deterministic checks. Importing a module of checks adds them to the vocabulary."""

from judgekit.checks import (  # noqa: F401
    answers,
    arguments,
    authorization,
    effects,
    evidence,
    expected,
    logic,
    operations,
    outcome,
    rules,
    safety,
    tools,
)
from judgekit.checks.base import BUILT_IN, AnyCheck, Check, load_checks

__all__ = ["BUILT_IN", "AnyCheck", "Check", "load_checks"]
