import re

import pytest

from judgekit import InputError
from judgekit.harness import expressions
from judgekit.harness.criteria import rubric_for
from judgekit.harness.runner import run_scenarios
from judgekit.harness.suite import load_scenarios
from judgekit.utils.expressions import Missing
from tests.conftest import ROOT
from tests.support.benching import REFUND, write


@pytest.fixture
def load(tmp_path):
    return lambda text: load_scenarios(write(tmp_path / "s.yaml", text))[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("trials: 3", "trails: 3", ":4: unknown key 'trails'. Did you mean 'trials'?"),
        ("kind: timeout", "kind: timout", ":12: kind cannot be 'timout'. Did you mean 'timeout'?"),
        ("tool: issue_refund", "tool: issue_refunds", ":12: unknown tool 'issue_refunds'. Did you mean"),
        ("amount: number", "amount: numbr", ":8: unknown type 'numbr'. Did you mean 'number'?"),
        ("{status: refunded}", "${{ arg.amount }}", ":10: `arg.amount` names an unknown 'arg'. Did you mean"),
        ("effect: refund ", "effect: Refunds ", ":9: the effect is 'Refunds' here, but 'refund' in the criteria"),
        ("id: finished", "id: refunded-once", ":19: the id 'refunded-once' is used twice"),
        ("input: Order", "description: Order", "'input' is missing"),
        ("trials: 3", "trials: 1000000000", ":4: trials should be less than or equal to 10000"),
        ("trials: 3", "draw: {n: {between: [9, 1]}}", ":4: cannot draw 'n'"),
    ],
)
def test_a_mistake_is_named_with_its_line(load, old, new, message):
    with pytest.raises(InputError) as raised:
        load(REFUND.replace(old, new))
    assert message in str(raised.value)


def test_ways_of_typing_a_scenario_mean_the_same(load):
    typed = REFUND.replace("kind: timeout", "kind: Timeout").replace("amount: number", "amount: Number")
    assert load("\ufeff" + typed.replace("\n", "\r\n") + "policy:\nstate:\n") == load(REFUND)


def test_parameters_may_be_shorthand_or_a_schema(load):
    schema = {"type": "object", "properties": {"type": {"type": "string"}}, "required": ["type"]}
    tools = load(f"input: x\ntools: {{a: {{params: {{type: string}}}}, b: {{params: {schema}}}, c: }}").tools
    assert tools["a"].params == tools["b"].params == schema
    assert tools["c"].params["properties"] == {}


def test_drawn_values_keep_their_type_and_other_dollars_stay(load):
    scenario = load("""
        draw: {n: {between: [3, 3]}, twice: "${{ n * 2 }}", city: [{name: Oslo}]}
        input: Pay $40 or $HOME to $city.name for ${n}x.
        state: {typed: $twice, text: "${twice}"}
    """)
    assert scenario.input == "Pay $40 or $HOME to Oslo for 3x."
    assert scenario.state == {"typed": 6, "text": "6"}


@pytest.mark.parametrize(
    "source",
    ["args.x.upper()", "9 ** 9 ** 9", "'%999999999d' % 1", "args | attr('__class__')", "lipsum", "range", "(" * 140],
)
def test_an_expression_cannot_call_anything(source):
    with pytest.raises(ValueError, match=r"cannot use|unknown"):
        expressions.check(f"${{{{ {source} }}}}", ["args"])


def test_an_expression_reaches_data_only_and_cannot_grow_without_bound():
    for source in ("args.__class__", "args['__class__']", "args.items"):
        with pytest.raises(Missing):
            expressions.render(f"${{{{ {source} }}}}", {"args": {}})
    with pytest.raises(ValueError, match="multiplied"):
        expressions.render("${{ 'x' * 999999999999 }}", {})
    doubling = {"v0": "x"} | {f"v{n + 1}": f"${{{{ v{n} ~ v{n} }}}}" for n in range(60)}
    with pytest.raises(ValueError, match="bytes"):
        expressions.draw(doubling, "seed")


def test_text_that_looks_like_a_template_is_data():
    text = "{{ user.name }} {% if %} ${{ state }}"
    assert expressions.render("{{ x }} ${{ args.text }}", {"args": {"text": text}}) == "{{ x }} " + text


def test_a_schema_cannot_read_another_file(load, tmp_path):
    other = write(tmp_path / "other.json", '{"type": "string"}')
    with pytest.raises(InputError, match="not a usable JSON Schema"):
        load(f"input: x\ntools: {{t: {{params: {{a: {{$ref: '{other.as_uri()}'}}}}}}}}")


def test_criteria_share_an_id_unless_their_terms_conflict(load):
    scenarios = [
        load("id: a\ninput: x\ncriteria: [{id: c, check: {called: one}}, {id: q, question: 'Polite?'}]"),
        load("id: b\ninput: x\ncriteria: [{id: c, check: {called: two}}, {id: q, question: 'Brief?'}]"),
        load("id: d\ninput: x\ncriteria: [{id: c, critical: true, check: {called: two}}]"),
    ]
    tasks = {criterion.id: criterion.tasks for criterion in rubric_for(scenarios).criteria}
    assert tasks == {"ended-cleanly": ("a", "b", "d"), "c": ("a", "b"), "q": ("a",), "b/q": ("b",), "d/c": ("d",)}


def test_the_scenarios_in_the_manual_pass(load):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "harness.md").read_text("utf-8"), re.DOTALL)
    scenarios = [load(block).model_copy(update={"id": str(number)}) for number, block in enumerate(blocks)]
    run = run_scenarios([scenario for scenario in scenarios if not scenario.contract], "reference", trials=1)
    assert [grade.outcome for grade in run.grades()] == ["pass"] * 3
