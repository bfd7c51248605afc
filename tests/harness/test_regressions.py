"""`judgekit tasks`: a failure in production becomes a task."""

from pathlib import Path

import pytest

import judgekit as jk
from judgekit.runner.rows import read_rows
from tests.support.folders import run_command

pytestmark = pytest.mark.usefixtures("here")

RIGHT = {"id": "right", "check": "answer_contains"}
FORMULA = '=HYPERLINK("x"), or\nnot?'


@pytest.fixture
def production():
    def turn(role, content):
        return {"role": role, "content": content}

    talk = [turn("user", "Refund A17."), turn("assistant", "Why?"), turn("user", "It broke."), turn("assistant", "No.")]
    rows = [
        {"id": "fine", "input": "Hello?", "output": "hi", "reference": "hi"},
        {"id": "talk", "messages": talk, "reference": "refunded"},
        {"id": "odd", "input": FORMULA, "output": "no", "reference": "007"},
        {"id": "again", "input": FORMULA, "output": "no!", "reference": "007"},
    ]
    return jk.grade(rows, RIGHT, out="production")


@pytest.mark.parametrize("table", ["tasks.csv", "tasks.jsonl"])
def test_failing_traces_are_played_as_they_were_asked(production, table):
    assert [jk.export_tasks(production, table)[:2] for _ in range(2)] == [(2, 1), (0, 3)]
    run = jk.run_agent(table, lambda task: "refunded 007", RIGHT)
    asked = {trace.task.id: [step.content for step in trace.steps if step.role == "user"] for trace in run.traces()}
    assert asked == {"talk": ["Refund A17.", "It broke."], "odd": [FORMULA]}
    assert {grade.outcome for grade in run.grades()} == {"pass"}


def test_a_request_is_no_formula_in_the_table(production):
    assert run_command("tasks production") == 0
    assert '"=HYPERLINK' not in Path("tasks.csv").read_text()


@pytest.mark.parametrize(
    "text",
    [
        "id,input,reference\ntalk,Where is B2?,shipped\n",
        "Question;Expected;Plan\r\nWhere is B2?;shipped;gold",
        "Our tasks\n\nInput\tReference\nWhere is B2?\tshipped\n\n",
    ],
)
def test_a_table_keeps_its_rows_and_its_own_names_for_columns(production, text):
    Path("tasks.csv").write_text(text, newline="")
    before = read_rows("tasks.csv", None, None)
    jk.export_tasks(production, "tasks.csv")
    after = read_rows("tasks.csv", None, None)
    assert after[:1] == before
    assert [(row.task.input, row.task.reference) for row in after[1:]] == [
        ("Refund A17.", "refunded"),
        (FORMULA, "007"),
    ]
    assert len({row.task.id for row in after}) == 3
