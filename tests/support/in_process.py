"""The command line, without the cost of starting Python."""

import shlex

from judgekit.cli import build_cli


def exit_status(line):
    try:
        return build_cli()(shlex.split(line, comments=True)[1:])
    except SystemExit as ended:
        return ended.code
