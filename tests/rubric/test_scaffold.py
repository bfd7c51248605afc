"""`judgekit init` and `judgekit checks`."""

import json

import jsonschema_rs
import pytest
from ruamel.yaml import YAML

from judgekit.checks.listing import list_checks
from judgekit.rubric import Rubric, starter_rubrics
from judgekit.rubric.scaffold import init, rubric_schema
from judgekit.utils.files import bundled

read = YAML(typ="safe").load


@pytest.fixture(scope="module")
def schema():
    return jsonschema_rs.validator_for(rubric_schema(), offline=True)


def test_init_writes_a_rubric_that_loads_and_every_prompt(cli, tmp_path):
    assert cli("init", "--rubric", "rag").returncode == 0
    assert Rubric.load(tmp_path / "rubric.yaml") == Rubric.load("rag")
    assert {path.name for path in (tmp_path / "prompts").iterdir()} == {p.name for p in bundled("prompts").iterdir()}


def test_init_never_overwrites(tmp_path):
    (tmp_path / "rubric.yaml").write_text("mine")
    assert [path.name for path, new in init(tmp_path).items() if not new] == ["rubric.yaml"]
    assert (tmp_path / "rubric.yaml").read_text() == "mine"


def test_the_schema_accepts_the_starters_and_every_documented_check(schema):
    for path in starter_rubrics().values():
        schema.validate(read(path))
    for entry in list_checks():
        schema.validate({"id": "a", "check": read(entry.example)})


@pytest.mark.parametrize("check", ["caled", "called", {"max_cost": {"usdd": 1}}, {"not": {"max_steps": "many"}}])
def test_the_schema_catches_mistakes(schema, check):
    assert not schema.is_valid({"criteria": [{"id": "a", "check": check}]})


def test_checks_lists_options(cli):
    assert "called_before  first, then, same?" in cli("checks").stdout
    assert json.loads(cli("checks", "max_cost", "--json").stdout)[0]["options"] == ["usd"]
