"""The public functions explain themselves, and use or refuse every option."""

import inspect
import pydoc
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

import judgekit as jk
from judgekit.grading.options import GradeOptions, Settings
from tests.support.folders import run_command, write_traces
from tests.support.judged import chats

FUNCTIONS = [name for name in jk.__all__ if inspect.isfunction(getattr(jk, name))]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_help_shows_every_keyword_with_its_type(name):
    function = getattr(jk, name)
    parameters = inspect.signature(function).parameters.values()
    assert not [p.name for p in parameters if p.kind is p.VAR_KEYWORD or p.annotation is p.empty]
    assert not [p.name for p in parameters if p.name not in pydoc.render_doc(function)]


def test_each_option_has_a_default():
    assert GradeOptions.__annotations__.keys() == {field.name for field in fields(Settings)} - {"dry_run"}


def test_mypy_checks_the_keywords(tmp_path):
    pytest.importorskip("mypy")
    lines = [
        "import judgekit as jk",
        "jk.grade('t', votes=3)",
        "jk.grade('t', votes='3')",
        "jk.prefer('a', 'b', sample=0.1)",
    ]
    (tmp_path / "user.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "mypy", tmp_path / "user.py"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])
    assert re.findall(r"user.py:(\d): error", result.stdout) == ["3", "4"]


@pytest.mark.parametrize(
    ("call", "problem"),
    [
        (lambda: jk.prefer("a", "b", sample=0.05), "no option 'sample'"),
        (lambda: jk.probe("a", out="run"), "no option 'out'"),
        (lambda: jk.tune("run", "r.yaml", batch=True), "no option 'batch'"),
        (lambda: jk.grade("a", dry_run=True), "no option 'dry_run'"),
        (lambda: jk.grade(chats(1), workers=2), "yet to be read"),
        (lambda: jk.grade(chats(1), format="chat"), "yet to be read"),
    ],
)
def test_a_keyword_that_would_be_ignored_is_refused(call, problem):
    with pytest.raises((TypeError, jk.InputError), match=problem):
        call()


@pytest.mark.parametrize(
    "line",
    [
        *("calibrate run --panel", "calibrate run --votes 1", "calibrate run --redact-personal"),
        *("calibrate run --random-sample", "review export run --all --budget 5", "grade t.jsonl --panel"),
        *("grade t.jsonl --base-url http://127.0.0.1:1", "grade t.jsonl --checks-only --sample 0.5"),
    ],
)
def test_a_flag_that_would_be_ignored_is_refused(here, line):
    jk.grade(write_traces("t.jsonl"), out="run")
    assert re.findall(r"--[\w-]+", line)[-1] in run_command(line)
