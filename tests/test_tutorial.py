"""docs/tutorial.md runs as it is printed, and prints what it shows."""

import csv
import re
import shlex
import shutil
from zlib import crc32

from tests.support.judge_server import JudgeServer
from tests.test_docs import ROOT, blocks

PAGE = "docs/tutorial.md"
NOTE = "a weekday is a date too"


def fallible_judge(asked):
    """It overlooks one invented date in five until it is shown the note, and imagines one in 25 other replies."""
    luck = crc32(re.search(r"order A\d+", asked.record)[0].encode())
    sees_it = luck % 5 != 0 or NOTE in asked.question
    return "yes" if (sees_it if "Thursday" in asked.record else luck % 25 == 0) else "no"


def label_the_sample(sheet):
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        if row["part"].startswith("sample"):
            row["label"], row["note"] = ("yes", NOTE) if "Thursday" in row["answer"] else ("no", "")
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(rows)


def test_the_tutorial(cli, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "shop.yaml").write_text(*blocks(PAGE, "yaml"))
    printed = ""
    with JudgeServer(fallible_judge) as server:
        env = {"ANTHROPIC_API_BASE": server.root, "ANTHROPIC_API_KEY": "unused", "COLUMNS": "120"}
        for commands, shown in zip(blocks(PAGE, "sh"), blocks(PAGE, "text"), strict=True):
            for line in re.findall(r"^[^#\n].*", commands, re.MULTILINE):
                program, *arguments = shlex.split(line)
                if program == "export":
                    env.update([arguments[0].split("=")])
                    continue
                if arguments[0] == "review":
                    label_the_sample(tmp_path / arguments[-1] / "review.csv")
                result = cli(*arguments, env=env)
                assert result.returncode == 0, result.stderr
                printed += result.stdout
            assert [line for line in shown.splitlines() if line != "…" and line not in result.stdout] == [], commands
    assert [line for line in blocks("README.md", "text")[0].splitlines() if line not in printed] == [], printed
