"""How commands speak: results on stdout, progress and warnings on stderr."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NoReturn, TypeVar

if TYPE_CHECKING:
    from rich.console import RenderableType

    from judgekit.calibration.probe import ProbeReport
    from judgekit.calibration.tune import Tuning
    from judgekit.decisions.gate import Gate
    from judgekit.judges.dry_run import Plan
    from judgekit.review.publishing import Published

JudgeTest = TypeVar("JudgeTest", "ProbeReport", "Tuning")

BLOCKED = 1
BAD_INPUT = 2
INCOMPLETE = 3
EXIT_STATUS = {"release": 0, "block": BLOCKED, "not_enough_evidence": INCOMPLETE}


def show(*renderables: "RenderableType") -> None:
    """Print a result. Markup is off, so that text from a trace stays text."""
    from rich.console import Console

    width = None if sys.stdout.isatty() else 120
    console = Console(markup=False, highlight=False, emoji=False, width=width)
    with console.capture() as captured:
        for renderable in renderables:
            console.print(renderable, soft_wrap=isinstance(renderable, str))
    # Tables pad their last column.
    print(re.sub(r"(?m)(?<! ) +$", "", captured.get()), end="", flush=True)


def show_json(result: object) -> None:
    import msgspec

    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(result)) + b"\n")
    sys.stdout.buffer.flush()


def complain(message: str) -> None:
    print(message, file=sys.stderr)


@contextmanager
def progress_bar(what: str, count: Callable[[], int] | None = None) -> Iterator[Callable[[], object] | None]:
    """Yields a function to call for each finished item; None off a terminal. `count` runs in the background."""
    if not sys.stderr.isatty():
        yield None
        return
    from threading import Thread

    from rich import progress
    from rich.console import Console

    columns = what, progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(what, total=None)

        def set_total() -> None:
            # The work itself reports whatever is wrong with the input.
            with suppress(Exception):
                bar.update(task, total=count() if count else None)

        Thread(target=set_total, daemon=True).start()
        yield lambda: bar.advance(task)


def show_run(
    published: "Published",
    as_json: bool,
    result: object = None,
    before: Iterable[str] = (),
    after: Iterable["RenderableType"] = (),
) -> None:
    """Print a run's summary, or `result` as JSON, and exit with 3 if the run is incomplete."""
    summary = published.summary
    for note in (*published.update.notes, *(summary.problems if as_json else ())):
        complain(note)
    if as_json:
        show_json(result or summary)
    else:
        from judgekit.reports import terminal

        show(*before, terminal.render(summary), *after)
    if summary.incomplete:
        sys.exit(INCOMPLETE)


def show_decision(result: "Gate", as_json: bool, after: str = "") -> NoReturn:
    from judgekit.decisions.terminal import render_gate

    if as_json:
        show_json(result)
    else:
        show(render_gate(result), *(["", after] if after else []))
    sys.exit(EXIT_STATUS[result.decision])


def show_judge_test(result: JudgeTest, as_json: bool, show_findings: Callable[[JudgeTest], None]) -> None:
    """Print what `probe` or `tune` found and what it cost, and exit with 3 if it is incomplete."""
    for note in result.notes:
        complain(note)
    if as_json:
        show_json(result)
    else:
        from judgekit.reports import wording

        show_findings(result)
        show(f"Judge  {wording.spent(result.usage)}")
    if result.unanswered or result.notes:
        sys.exit(INCOMPLETE)


def show_plan(plan: "Plan", as_json: bool) -> None:
    from judgekit.reports.wording import dollars

    if as_json:
        return show_json(plan)
    price = "unknown; give --price IN OUT, in dollars per million tokens"
    if plan.cost_usd is not None:
        likely, low, high, uncached = (
            dollars(cost or 0)
            for cost in (plan.cost_usd, plan.cost_low_usd, plan.cost_high_usd, plan.cost_uncached_usd)
        )
        price = f"about {likely} ({low} to {high})"
        if (plan.cost_uncached_usd or 0) > 1.05 * plan.cost_usd:
            price += f", or about {uncached} if the provider caches nothing"
    cascade = "These are the first votes. --cascade asks again in doubt, at worst for every vote.\n"
    failures = ""
    if most := plan.explaining:
        cost = "" if most.cost_usd is None else f" and about {dollars(most.cost_usd)}"
        failures = f"Failures  explaining them adds at most {most.requests:,} requests{cost}, if every trace fails\n"
    return show(
        f"Requests  {plan.requests:,}, besides {plan.reused:,} replies already stored\n"
        f"Tokens    about {plan.input_tokens:,} in and {plan.output_tokens:,} out\n"
        f"Price     {price}\n{failures}"
        f"{cascade if plan.first_votes_only else ''}Nothing was sent."
    )
