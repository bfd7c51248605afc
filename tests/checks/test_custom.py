import re

import pytest

from judgekit.errors import InputError
from judgekit.rubric import Rubric
from tests.conftest import ROOT
from tests.support.made_traces import say, trace

DOCUMENTED = re.search(r"```python\n(.*?)```", (ROOT / "docs/rubrics.md").read_text("utf-8"), re.DOTALL)[1]


def load(tmp_path, source):
    (tmp_path / "mine.py").write_text(source)
    (tmp_path / "r.yaml").write_text("id: short\ncheck: {not: {max_words: 2}}")
    return Rubric.load(tmp_path / "r.yaml", checks=[tmp_path / "mine.py"])


def test_the_documented_check_works(tmp_path):
    rubric = load(tmp_path, DOCUMENTED)
    assert rubric.criteria[0].info().text == "This does not hold: [The answer has at most 2 words.]"
    assert rubric.criteria[0].settle(trace(say("a b c"))).status == "pass"


def test_a_files_checks_are_known_only_where_it_is_named(tmp_path):
    load(tmp_path, DOCUMENTED)
    with pytest.raises(InputError, match="unknown check 'max_words'"):
        Rubric.load(tmp_path / "r.yaml")


def test_a_check_that_raises_gives_an_error_even_under_not(tmp_path):
    rubric = load(tmp_path, DOCUMENTED.replace("len(trace.answer.split())", "1 / 0"))
    found = rubric.criteria[0].settle(trace(say("a")))
    assert (found.status, found.reason) == ("error", "max_words raised ZeroDivisionError: division by zero")


@pytest.mark.parametrize(
    ("source", "message"),
    [("def (", "SyntaxError"), ("x = 1", "defines no checks"), (DOCUMENTED.replace("MaxWords", "Called"), "already")],
)
def test_a_bad_file_is_explained(tmp_path, source, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, source)
