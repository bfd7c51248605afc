"""The examples in docs/harness.md."""

from judgekit.harness.runner import run_scenarios
from tests.support.benching import write
from tests.test_docs import blocks

*SCENARIOS, CONTRACT = blocks("docs/harness.md", "yaml")
HARNESS, FROM_PYTHON = blocks("docs/harness.md", "python")

SHOP = """
    order = {"status": "paid", "total": 40}

    def get_order(order_id, principal):
        return order if principal["tenant"] == "acme" else None

    def refund(order_id, amount):
        assert amount > 0
        order["status"] = "refunded"
"""


def test_the_harness_passes_the_scenarios(tmp_path):
    files = [write(tmp_path / f"{number}.yaml", scenario) for number, scenario in enumerate(SCENARIOS)]
    run = run_scenarios(files, write(tmp_path / "agent.py", HARNESS), trials=1, concurrency=1)
    assert [grade.outcome for grade in run.grades()] == ["pass"] * 3


def test_the_contract(tmp_path):
    [grade] = run_scenarios(write(tmp_path / "c.yaml", CONTRACT), tools=write(tmp_path / "shop.py", SHOP)).grades()
    assert [verdict.status for verdict in grade.verdicts.values()] == ["pass"] * 5


def test_running_from_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scenarios").mkdir()
    write(tmp_path / "scenarios/cancel.yaml", SCENARIOS[1])
    write(tmp_path / "agent.py", "from judgekit.harness.reference import run")
    exec(FROM_PYTHON, names := {})
    assert {grade.outcome for grade in names["run"].grades()} == {"pass"}
