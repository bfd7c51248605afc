"""Time the summary and report.html of a large run, and the page in Chromium.

    python benchmarks/report.py [TRACES] [COUNT]

The traces are repeated under new ids, four trials to a task, and graded by the default rubric with no judge.
Times are CPU time: of this process, then of the page's main thread.
"""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import cycle, islice

from msgspec.structs import replace
from playwright.sync_api import sync_playwright

import judgekit as jk
from judgekit.reports import summarize, write_report

PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


@contextmanager
def timed(what: str, clock: Callable[[], float]) -> Iterator[None]:
    start = clock()
    yield
    print(f"{what:14}{clock() - start:6.2f} s")


def main(source: str = "examples/traces.jsonl", count: str = "100000") -> None:
    traces = islice(cycle(jk.read_traces(source)), int(count))
    run = jk.grade(replace(t, run_id=f"r{n}", task=replace(t.task, id=f"t{n // 4}")) for n, t in enumerate(traces))
    with timed("summary", time.process_time):
        summary = summarize(run)
    with timed("report.html", time.process_time):
        path = write_report(run, summary)
    print(f"{'size':14}{path.stat().st_size / 1e6:6.2f} MB")

    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def busy() -> float:
            page.evaluate(PAINTED)
            return next(
                m["value"] for m in tools.send("Performance.getMetrics")["metrics"] if m["name"] == "TaskDuration"
            )

        page.goto(path.as_uri())
        print(f"{'open':14}{busy():6.2f} s")
        for view in "slices", "review", "traces":
            with timed(view, busy):
                page.click(f"nav a[href='#{view}']")
        with timed("search", busy):
            page.fill("[type=search]", "refund")


if __name__ == "__main__":
    main(*sys.argv[1:])
