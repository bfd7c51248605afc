"""The manual's references are generated, and its examples run. `python -m tests.test_docs` rewrites the former."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from judgekit import grade, import_labels, read_traces
from judgekit.checks.listing import list_checks, markdown
from judgekit.cli import build_cli
from tests.support.in_process import exit_status
from tests.support.judge_server import JudgeServer, Reply

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *ROOT.glob("[be]*/README.md"), *sorted((ROOT / "docs").glob("*.md"))]

COMMANDS_HEAD = """# Commands

Results go to standard output, and progress and warnings to standard error. In Python, a flag is a keyword of the same
name, such as `max_cost=5`, and `help` lists each function's own. An option that the command cannot use is refused.
This page is generated from the commands.

| Exit | Meaning |
|---|---|
| 0 | The command did its work, whatever the scores. For `gate`: release |
| 1 | `gate`: block. `monitor`: an alert |
| 2 | Bad input or set-up |
| 3 | Incomplete: unreadable records, judge errors, a spent budget or a pending batch. For `gate`: not enough evidence |
| 130 | Interrupted. Run the same command to resume |
"""


def commands(group=None, path="judgekit"):
    for name, command in (group or build_cli()).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def command_reference():
    def described(parameter):
        flag = parameter.param_type_name == "option"
        takes = "" if flag and parameter.is_flag else parameter.metavar or parameter.name.upper()
        spelling = f"{', '.join(parameter.opts) if flag else ''} {takes}".strip()
        default = f" Default: {parameter.default}." if parameter.default else ""
        return f"| `{spelling}` | {parameter.help or ''}{default} |"

    sections = [COMMANDS_HEAD]
    for name, command in commands():
        rows = [re.sub(r"(?<=\w)\|(?=\w)", r"\\|", described(parameter)) for parameter in command.params]
        sections.append(f"## {name}\n\n{' '.join(command.help.split())}\n\n| | |\n|---|---|\n" + "\n".join(rows) + "\n")
    return "\n".join(sections)


REFERENCES = {"commands.md": command_reference, "checks.md": lambda: markdown(list_checks())}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("name", REFERENCES)
def test_the_references_are_current(name):
    assert (ROOT / "docs" / name).read_text(encoding="utf-8") == REFERENCES[name](), "run python -m tests.test_docs"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_use_real_flags(page):
    text = page.read_text(encoding="utf-8")
    assert [link for link in re.findall(r"\]\((?!http|#)([^)#]+)", text) if not (page.parent / link).exists()] == []
    for name, command in commands():
        known = {flag for parameter in command.params for flag in parameter.opts}
        for line in re.findall(rf"{name} ([^`#\n|&]*)", text):
            assert set(re.findall(r"(?<!\S)--[\w-]+", line)) <= known, f"{name} {line}"


@pytest.fixture
def clone(tmp_path):
    """A folder like a clone's, where Anthropic's address is a judge on loopback."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for name in ("traces.jsonl", "new.jsonl"):
        shutil.copy(ROOT / "examples/traces.jsonl", tmp_path / name)
    with JudgeServer(lambda asked: "no" if len(asked.record) % 5 == 0 else "yes") as server:
        yield {"ANTHROPIC_API_BASE": server.root, "ANTHROPIC_API_KEY": "unused"}


@pytest.mark.parametrize("page", ["calibration", "cost", "decisions", "discover", "judges", "providers", "reports"])
def test_the_shell_examples(clone, tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    for name in ("old", "today", "tomorrow"):
        shutil.copy("traces.jsonl", f"{name}.jsonl")
    shutil.copy(ROOT / "rubrics/support.yaml", "support.yaml")
    ids = [trace.run_id for trace in read_traces("traces.jsonl")]
    for name, columns in [("labels", "label"), ("human", "label"), ("judge", "verdict")]:
        rows = [f"{i},overall,{'no' if n % 4 else 'yes'},qwen3\n" for n, i in enumerate(ids)]
        Path(f"{name}.csv").write_text(f"id,criterion,{columns},judge\n" + "".join(rows))

    def script(asked):
        if "<disagreement>" in asked.prompt:
            return Reply('{"guidance": ["It is so."]}')
        return "tie" if "<first_run>" in asked.prompt else "no"

    with JudgeServer(script) as server:
        for run in ("today", "support", "traces", "last-week"):
            grade("traces.jsonl", "support", judge=f"qwen3@{server.url}", out=f"runs/{run}")
        for run in ("support", "last-week"):
            import_labels(f"runs/{run}", "labels.csv")
        for line in "".join(blocks(f"docs/{page}.md", "sh")).splitlines():
            # Every judge that the page names becomes the one on loopback.
            line = line.replace("--base-url http://localhost:8080/v1", "")
            line += " --allow-same-vendor" if "--judge openai/" in line else ""
            assert exit_status(re.sub(r"--judge (?:\S+/)?(\S+)", rf"--judge \1@{server.url}", line)) == 0, line


@pytest.mark.parametrize(
    ("page", "printed"),
    [("README.md", "Estimate(rate="), ("docs/judges.md", "always says yes"), ("docs/python.md", "right_reason")],
)
def test_the_python_examples(clone, tmp_path, page, printed):
    ids = re.findall(r'"run_id": ?"(.*?)"', (tmp_path / "traces.jsonl").read_text(encoding="utf-8"))
    (tmp_path / "labels.csv").write_text("id,overall\n" + "".join(f"{name},yes\n" for name in ids))
    command = [sys.executable, "-c", *blocks(page, "python")]
    result = subprocess.run(command, cwd=tmp_path, env=os.environ | clone, capture_output=True, text=True)
    assert printed in result.stdout, result.stderr


if __name__ == "__main__":
    for name, write in REFERENCES.items():
        (ROOT / "docs" / name).write_text(write(), encoding="utf-8")
