"""The examples in docs/reports.md run as written."""

import shlex

from judgekit.grading.traces import grade
from tests.test_docs import ROOT, blocks


def test_the_examples_write_what_the_page_says(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = grade(ROOT / "examples/traces.jsonl", "support", checks_only=True, out="runs/traces")
    exec(*blocks("docs/reports.md", "python"), {})
    for line in "".join(blocks("docs/reports.md", "sh")).splitlines():
        result = cli(*shlex.split(line, comments=True)[1:])
        assert result.returncode == 0, result.stderr
    assert {"report.html", "report.md", "junit.xml"} <= {path.name for path in run.path.iterdir()}
