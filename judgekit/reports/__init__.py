"""What a run has to say: its summary, and that summary for a terminal, a browser and other tools."""

from judgekit.reports.page import write_report
from judgekit.reports.records import Summary
from judgekit.reports.summary import summarize

__all__ = ["Summary", "summarize", "write_report"]
