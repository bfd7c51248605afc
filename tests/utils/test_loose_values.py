import pytest

from judgekit.utils.loose_values import as_numbers, compare


def test_a_minus_stands_on_either_side_of_the_currency():
    assert as_numbers("-5", "-$5", "$-5", "$ -1,200.50") == [-5, -5, -5, -1200.5]


@pytest.mark.parametrize("text", ["--5", "-$-5", "- -1.5"])
def test_two_minus_signs_spell_no_number(text):
    assert as_numbers(text) == [text]
    assert compare(text, text, "eq")
