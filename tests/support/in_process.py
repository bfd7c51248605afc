"""The command line, without the cost of starting Python."""

import shlex

from typer.testing import CliRunner

from judgekit.cli import build_app


def exit_status(line):
    return CliRunner().invoke(build_app(), shlex.split(line, comments=True)[1:], catch_exceptions=False).exit_code
