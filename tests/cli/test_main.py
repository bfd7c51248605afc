import pytest

from judgekit import __version__
from judgekit.cli import COMMANDS


def test_the_help_lists_every_command_and_loads_no_library(cli):
    result = cli("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert all(f"  {name} " in result.stdout for name in COMMANDS)
    assert "judgekit.cli" in result.stderr
    assert not [name for name in ("typer", "pydantic", "rich", "msgspec") if name in result.stderr]
    assert cli("--version").stdout == f"judgekit {__version__}\n"


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [(["grde"], "grade"), (["grade", "absent.jsonl"], "absent.jsonl"), (["gate", "."], "not a run folder")],
)
def test_a_mistake_is_exit_2_with_a_remedy(cli, tmp_path, arguments, remedy):
    result = cli(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert remedy in result.stderr
    assert "Traceback" not in result.stderr
    assert not list(tmp_path.iterdir())


def test_an_empty_column_is_refused_in_words(cli):
    result = cli("convert", "traces.csv", "--column", "")
    assert result.returncode == 2
    assert "Write FIELD=NAME" in result.stderr
