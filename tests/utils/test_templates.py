import pytest

from judgekit.errors import InputError, MissingData
from judgekit.utils import templates


def render(text, **values):
    return templates.compile(text, "here", values).render(**values)


def test_values_are_put_in_once_and_as_written():
    assert (
        render("{{ a }} {{ b }}", a="{{ b }} {% if %} <&>", b={"city": "北京"})
        == '{{ b }} {% if %} <&> {"city":"北京"}'
    )


def test_conditions_loops_and_filters():
    text = "{% for x in xs %}{{ loop.index }}{{ x | upper }}{% endfor %} {{ xs | join('+') }} {{ m.items }}"
    assert render(text + "{% if m.no is defined %}!{% endif %}", xs=["a", "b"], m={"items": 3}) == "1A2B a+b 3"


@pytest.mark.parametrize(
    "text",
    [
        "{{ a.__class__ }}",
        "{{ a.format(1) }}",
        "{{ a | attr('x') }}",
        "{{ lipsum }}",
        "{% include 'other.txt' %}",
        "{% extends 'other.txt' %}",
        "{% macro m() %}{% endmacro %}",
        "{% set b = a %}",
        "{{ 'x' * 9999999999 }}",
        "{{ 9 ** 9 ** 9 ** 9 }}",
        "{{ a | center(9999999999) }}",
        "{{ [a, a] | join }}",
        "{{ a | list | tojson | list | tojson }}",
        "{% for x in a %}{{ a | join }}{% endfor %}",
        "{% for x in a %}{% for y in a %}{% endfor %}{% endfor %}",
        pytest.param("{{ " + "(" * 5000 + "a" + ")" * 5000 + " }}", id="deep"),
    ],
)
def test_a_template_cannot_reach_out_or_grow(text):
    with pytest.raises(InputError, match=r"^here"):
        render(text, a="x")


@pytest.mark.parametrize("text", ["{{ a['__class__'] }}", "{{ a.upper }}", "{{ m.missing }}", "{{ many | join }}"])
def test_what_only_the_values_reveal_is_refused_on_rendering(text):
    with pytest.raises(MissingData):
        render(text, a="x", m={}, many=[0] * 1001)


def test_output_is_bounded(monkeypatch):
    monkeypatch.setattr(templates, "MAX_OUTPUT", 100)
    for text in ("{% for x in xs %}{{ xs }}{% endfor %}", "{{ xs | join('0123456789') | length }}"):
        with pytest.raises(MissingData, match="over 100"):
            render(text, xs=[0] * 20)
