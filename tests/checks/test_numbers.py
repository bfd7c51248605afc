import time
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgekit.checks.text.numbers import numbers
from judgekit.checks.text.typography import plain, unmarked
from judgekit.rubric import Criterion
from tests.support.made_traces import status

CHECKS = ["answer_equals", "answer_contains", "answer_close_to"]
PIECES = [
    *"0159,.-−/^ e%$()[]{}万十点²½k\n*_'",
    "one ",
    "half ",
    " million",
    " point ",
    "\\frac",
    "分之",
    "```",
    " and a ",
]
awkward = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


def graded(check, answer, reference):
    return status(check, outcome={"output": answer}, task={"reference": reference})


@given(st.integers(-(10**30), 10**30), st.sampled_from(["", ",", "\u202f", "{,}", "\\,", "'"]), st.sampled_from("-−–"))
def test_an_integer_is_itself_and_not_its_neighbour(number, separator, minus):
    written = f"{number:,}".replace(",", separator).replace("-", minus)
    for check in CHECKS:
        assert graded(check, written, number) == "pass"
        assert graded(check, written, number + 1) == "fail"
        assert graded(check, written, -number) == ("fail" if number else "pass")


@given(st.integers(1, 9999), st.integers(1, 9999), st.sampled_from(["%d/%d", r"$\frac{%d}{%d}$", "It is %d / %d."]))
def test_a_fraction_is_one_number(above, below, form):
    assert [number.value for number in numbers(unmarked(plain(form % (above, below))))] == [Fraction(above, below)]


@given(awkward, awkward)
def test_no_text_breaks_a_check(answer, reference):
    assert "error" not in [graded(check, answer, reference) for check in CHECKS]


@given(awkward)
def test_no_answer_fails_against_itself(answer):
    assert "fail" not in [graded(check, answer, answer) for check in CHECKS]


@pytest.mark.parametrize("piece", ["9", "9^", "1,", "one ", "万", "\\boxed{", "```"])
@pytest.mark.parametrize("size", [20_000, 1_000_000])
def test_a_huge_answer_is_quick(piece, size):
    start = time.process_time()
    assert {graded(check, piece * (size // len(piece)), "42") for check in CHECKS} <= {"fail", "unsure"}
    assert time.process_time() - start < 30


def test_a_huge_answer_can_still_pass():
    filler = "word " * 100_000
    assert graded("answer_contains", f"{filler}Paris {filler}", "paris") == "pass"
    assert graded("answer_contains", filler, "Paris") == "fail"
    assert graded("answer_close_to", f"{filler}42", "42") == "pass"


def test_a_number_in_a_rubric_keeps_its_spelling():
    assert repr(Criterion(id="c", check={"answer_close_to": 42}).check.spelling()) == "{'answer_close_to': 42.0}"
