"""Time the summary and the pages of a large run, in Chromium.

    python -m benchmarks.report [TRACES] [COUNT] [--run RUN]

The traces are repeated under new ids, four trials to a task, and graded by the default rubric with no judge. A view's
time is by the clock, from the click or the address until its content is there. The viewer has just been started.
"""

import argparse
import shutil
import time
from contextlib import contextmanager
from itertools import cycle, islice

from msgspec.structs import replace
from playwright.sync_api import sync_playwright

import judgekit as jk
from judgekit.reports import summarize, write_report
from tests.support.viewing import viewing


@contextmanager
def timed(what, clock=time.perf_counter):
    start = clock()
    yield
    print(f"{what:28}{clock() - start:6.2f} s", flush=True)


def browse(page, address, last):
    def show(what, view, drawn):
        with timed(what):
            page.goto(f"{address}#{view}")
            page.wait_for_selector(drawn)

    show("overview", "overview", ".headline")
    show("traces", "traces", ".items a")
    show("the last trace", f"traces?id={last}", f".detail h2:has-text('{last}'), .detail [role=alert]")
    show("a filter", "traces?outcome=fail", ".items a")
    show("a search", "traces?text=refund", ".items a")
    with timed("a search to the end"):
        page.goto(f"{address}#traces?text=no-such-words")
        page.wait_for_selector(".list > small:text-is('0 traces')")
    show("side by side", "side?id=r0", ".sides, [role=alert]")
    show("slices", "slices", "h1:text-is('Slices')")
    show("who is answering", "review", "[name=annotator]")
    page.fill("[name=annotator]", "reader")
    with timed("labelling"):
        page.keyboard.press("Enter")
        page.wait_for_selector(".ballot")
    # The first press only warns that this trace is unanswered.
    page.keyboard.press("Enter")
    with timed("the next trace"):
        page.keyboard.press("Enter")
        page.wait_for_selector(".bar h1:has-text('Trace 2')")


def main(options):
    if not (run := options.run and jk.Run.load(options.run)):
        traces = enumerate(islice(cycle(jk.read_traces(options.traces)), options.count))
        run = jk.grade(replace(t, run_id=f"r{n}", task=replace(t.task, id=f"t{n // 4}")) for n, t in traces)
    with timed("summary, CPU", time.process_time):
        last = f"r{summarize(run).traces - 1}"
    with timed("writing report.html, CPU", time.process_time):
        path = write_report(run)
    print(f"report.html, {path.stat().st_size / 1e6:.1f} MB")

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        browse(browser.new_page(), path.as_uri(), last)
        print("judgekit view")
        page = browser.new_page()
        with viewing(run.path) as viewer:
            browse(page, viewer.page(run.path.name).removesuffix("#"), last)
            with timed("the gate"):
                page.goto(viewer.page(run.path.name, "compare"))
                page.wait_for_selector("text=Release decision")
            with timed("trends"):
                page.goto(f"{viewer.url}trends")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="?", default="examples/traces.jsonl")
    parser.add_argument("count", nargs="?", type=int, default=100_000)
    parser.add_argument("--run", help="Time one that this made before.")
    main(parser.parse_args())
