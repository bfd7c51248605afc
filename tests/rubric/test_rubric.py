import pickle
import re
import subprocess
import sys

import pytest

from judgekit.errors import InputError, MissingData
from judgekit.grading.traces import grade
from judgekit.rubric import Criterion, Rubric
from tests.conftest import ROOT
from tests.support.made_traces import say, trace, user


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "mine.yaml").write_text(text, "utf-8")
        return Rubric.load(tmp_path / "mine.yaml")

    return load


@pytest.mark.parametrize(
    "text",
    [
        "id: a\nquestion: Good?",
        "- id: a\n  question: Good?",
        "criteria:\n- {id: a, question: 'Good?', pass_if: Yes}",
        "criteria: {a: 'Good?'}",
        "criteria: {a: {question: 'Good?'}}",
    ],
)
def test_the_smallest_rubric(load, text):
    assert load(text) == Rubric(name="mine", criteria=[Criterion(id="a", question="Good?")])


@pytest.mark.parametrize("text", re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/rubrics.md").read_text("utf-8"), re.S))
def test_the_documented_rubrics_grade_pickle_and_can_be_written_out(load, text, tmp_path):
    rubric = load(text)
    run = grade(ROOT / "examples/traces.jsonl", rubric, out=tmp_path / "run")
    assert {v.status for one in run.grades() for v in one.verdicts.values()} <= {"pass", "fail", "na", "skipped"}
    assert pickle.loads(pickle.dumps(rubric)) == rubric
    assert load(rubric.model_dump_json(exclude_defaults=True)).scoring() == rubric.scoring()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("qestion: x", "Did you mean 'question'"),
        ("check: caled", "Did you mean 'called'"),
        ("check: loop_detected", "Did you mean 'no_loops'"),
        ("check: my.module:Check", "--checks"),
        ("check: {not: {max_cost: {usdd: 1}}}", "Did you mean 'usd'"),
        ("check: {called_before: {first: a}}", "needs the option 'then'. For example: {called_before: {first:"),
        ("check: {contains: a}", "Did you mean 'answer_contains'"),
        ("check: called issue_refund", "Did you mean 'called'? For example: {called:"),
        ("check: {max: 3, called: a}", "'max' stands beside the check called. Options go inside it"),
        ("check: {answer_contains: Hello, world}", "a comma ends it"),
        ("examples: [{text: Hello, world, answer: yes}]", "a comma ends it"),
        ("called: a", "Put it under `check:`"),
        ("question: Is it {reference}?", "Write {{ reference }}"),
        ("question: {{ input }} answered?", "Quote the whole text"),
        ('check: {answer_matches: "\\d"}', "single quotes"),
        ("check: {never_called: *_all}", "starts with *"),
        ("check: {max_cost: -1}", "greater than or equal to 0"),
        ("check: {called: [a, b]}", "`all:` or `any:`"),
        ("check: {called: a, max_steps: 2}", "`all:` or `any:`"),
        ("check: {has: referense}", "Did you mean 'reference'"),
        ("check: {expected_calls: {mode: inorder}}", "Did you mean 'in_order'"),
        ("check: {field: {name: cost}}", "Add one of"),
        ("check: {answer_contains: ''}", "empty"),
        ("check: {answer_matches: '('}", "not a regular expression"),
        ("check: {answer_matches: '((a{999}){999}){999}'}", "repeats are too large"),
        ("check: {answer_matches: '" + "(" * 30 + "a" + ")+" * 30 + "'}", "repeats are too large"),
        ("check: {answer_schema: {$ref: 'other.json'}}", "only inside the schema"),
        ("question: Is it {{ expectd }}?", "unknown variable 'expectd'. Did you mean 'expected'"),
        ("question: Is it {{ answer?", "the question"),
        ("judge: gpt-4o", "--judge"),
        ("base_url: somewhere", "send your traces and keys anywhere"),
        ("pass_if: maybe", "pass_if cannot be 'maybe'"),
        ("weight: .nan", "finite"),
    ],
)
def test_a_mistake_is_named_with_its_line(load, line, message):
    with pytest.raises(InputError, match=rf"mine.yaml:4: .*{re.escape(message)}"):
        load(f"criteria:\n  - {{id: fine, question: Good}}\n  - id: a\n    {line}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("criteria: []", ":1: criteria is empty"),
        ("judge: x\ncriteria: []", ":1: a rubric cannot set 'judge'"),
        ("criteria:\n  a: Good?\n  b:\n    check: caled", ":4: unknown check 'caled'[^\n]*$"),
        ("- Is it polite?", ":1: a criterion needs a name"),
        ("- id: a", ":1: 'a' needs a `check` or a `question`"),
        ("- {id: a, question: x}\n- {id: a, question: y}", ":2: the id 'a' is used twice"),
        ("id: a\nquestion: x\ndimension: safty", ":3: unknown dimension 'safty'. Did you mean 'safety'"),
        ("dimensions:\n  outcom: 0.5\nid: a\nquestion: x", ":2: no criterion is in .* Did you mean 'outcome'"),
        ("id: a\ncheck: no_loops\npass_if: no", ":3: pass_if is for questions"),
    ],
)
def test_an_inconsistent_rubric_is_refused(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_a_schema_cannot_read_a_file(load, tmp_path):
    (tmp_path / "any.json").write_text("{}")
    with pytest.raises(InputError, match="only inside the schema"):
        load(f"id: a\ncheck: {{answer_schema: {{$ref: '{(tmp_path / 'any.json').as_uri()}'}}}}")


def test_narrowing_a_criterion_changes_its_scope_but_keeps_its_labels():
    limits = [{}, {"when": {"called": "a"}}, {"when": {"called": "b"}}, {"tasks": ["t"]}]
    infos = [Criterion(id="a", question="Good?", **limit).info() for limit in limits]
    assert len({info.scope for info in infos}) == 4
    assert len({info.fingerprint for info in infos}) == 1


def test_an_unknown_name_suggests_a_starter():
    with pytest.raises(InputError, match="Did you mean 'support'"):
        Rubric.load("suport")


def test_questions_are_filled_in_from_the_trace():
    criterion = Criterion(id="a", question="{{ input }}|{{ output }}|{{ expected }}|{{ metadata.plan }}")
    steps = [user("{{ answer }}"), say("北京")]
    assert (
        criterion.ask(trace(*steps, task={"reference": 0}, metadata={"plan": "pro"})).text == "{{ answer }}|北京|0|pro"
    )
    with pytest.raises(MissingData, match="expected"):
        criterion.ask(trace(*steps, metadata={"plan": "pro"}))


def test_a_fingerprint_follows_what_is_asked_and_not_how_it_is_spelt_or_weighed():
    def mark(**keys):
        return Criterion(id="a", **keys).info().fingerprint

    assert (
        mark(check={"max_cost": 1}) == mark(check={"max_cost": {"usd": 1.0}}, weight=2) != mark(check={"max_cost": 2})
    )
    assert mark(question="A?") != mark(question="B?") != mark(question="B?", pass_if="no")


def test_plain_questions_and_checks_load_no_heavy_library():
    code = "import sys; from judgekit.rubric import Rubric; Rubric.load('support'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"jinja2", "jsonschema_rs", "numpy", "scipy"}.intersection(loaded)


def test_tasks_limit_a_criterion(load):
    (criterion,) = load("id: a\nquestion: x\ntasks: [7, other]").criteria
    assert criterion.applies_to(trace(task={"id": "7"}))
    assert not criterion.applies_to(trace(task={"id": "8"}))
