"""report.html: one file that opens offline."""

from html import escape
from pathlib import Path

import msgspec

from judgekit.files import StrPath, replacing
from judgekit.reports.records import Summary
from judgekit.reports.summary import summarize
from judgekit.runs import Run


def write_report(run: Run | StrPath, summary: Summary | None = None) -> Path:
    """Write RUN/report.html. Give the run's summary if it is at hand, to save a pass over the grades."""
    run = Run.load(run)
    text = msgspec.json.format(msgspec.json.encode(summary or summarize(run))).decode()
    path = run.path / "report.html"
    with replacing(path) as file:
        file.write(f'<!doctype html><meta charset="utf-8"><pre>{escape(text)}</pre>'.encode())
    return path
