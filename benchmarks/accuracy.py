"""How often a judge is wrong: with one plain question, with a starter rubric, and with rulings.

python -m benchmarks.accuracy --judge MODEL [--base-url URL] [--part tune] [--sets airline eva] [--ways plain starter]
python -m benchmarks.accuracy --offline FOLDER
python -m benchmarks.accuracy --bill
"""

import argparse
import shutil
from collections import Counter, defaultdict
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import judgekit as jk
from benchmarks.measure import row, table
from benchmarks.offline_judge import OfflineJudge
from benchmarks.outcomes import PARTS, SETS
from judgekit.model.label import Label
from judgekit.model.usage import Usage
from judgekit.stats import bounded_mean


def as_given(number, case):
    return case.passed, "" if case.passed else case.reason


def careless(number, case):
    """A note is its first six words, and one in three is not written."""
    return case.passed, "" if case.passed or number % 3 == 0 else " ".join(case.reason.lower().split()[:6])


def a_tenth_wrong(number, case):
    return (not case.passed, "") if number % 10 == 0 else as_given(number, case)


MOST_RULINGS = 50
TAUGHT = {
    "rulings-10": (10, as_given),
    "rulings-50": (50, as_given),
    "careless-50": (50, careless),
    "tenth-wrong-50": (50, a_tenth_wrong),
}
WAYS = ("plain", "starter", *TAUGHT)


class Judged(NamedTuple):
    group: str
    passed: bool
    outcome: str

    @property
    def is_wrong(self):
        """A trace that is left open counts as a mistake."""
        return self.outcome != ("pass" if self.passed else "fail")


def earlier_run(name, part, options):
    """What a team has before it labels: other traces, graded by the same judge with no rulings."""
    _, spare = SETS[name].split(part)
    return jk.grade([case.trace for case in spare[:MOST_RULINGS]], SETS[name].starter, **options)


def labelled(run, cases, ruling, folder):
    """A copy of a run, with a label on each of these cases."""
    ruled = {case.trace.run_id: ruling(number, case) for number, case in enumerate(cases, 1)}
    labels = [Label(name, "overall", "yes" if passed else "no", note=note) for name, (passed, note) in ruled.items()]
    copy = shutil.copytree(run.path, Path(folder, "earlier"))
    jk.import_labels(copy, labels)
    return copy


def judged(name, part, way, earlier, options):
    """Each measured trace's outcome by its id, and what they cost."""
    cases, spare = SETS[name].split(part)
    rubric = [{"id": "overall", "question": SETS[name].plain_question}] if way == "plain" else SETS[name].starter
    with TemporaryDirectory() as folder:
        if way in TAUGHT:
            most, ruling = TAUGHT[way]
            options = options | {"learn_from": labelled(earlier, spare[:most], ruling, folder)}
        run = jk.grade([case.trace for case in cases], rubric, **options)
    outcomes = {grade.id: grade.outcome for grade in run.grades()}
    found = {
        case.trace.run_id: Judged(f"{name}/{case.group}", case.passed, outcomes[case.trace.run_id]) for case in cases
    }
    return found, run.manifest.usage


def against(ours, plain):
    """The change in the share of mistakes on the same traces. Each group of traces counts once in its interval."""
    changes = defaultdict(list)
    for trace_id, one in ours.items():
        changes[one.group].append(one.is_wrong - plain[trace_id].is_wrong)
    weights = Counter()
    for group in changes.values():
        weights[sum(group) / len(group)] += len(group) * len(ours) / sum(len(g) ** 2 for g in changes.values())
    return bounded_mean(weights, -1, 1)


def show(name, way, ours, plain, usage):
    counts = Counter((one.passed, one.outcome) for one in ours.values())
    good = sum(one.passed for one in ours.values())
    change = ""
    if way != "plain" and ours.keys() <= plain.keys():
        points = against(ours, plain)
        mistakes = sum(plain[trace_id].is_wrong for trace_id in ours)
        change = f"{mistakes}; {100 * points.rate:+.0f} [{100 * points.low:+.0f}, {100 * points.high:+.0f}]"
    row(
        name,
        way,
        f"{sum(one.is_wrong for one in ours.values())} of {len(ours)}",
        change,
        f"{counts[False, 'fail']} of {len(ours) - good}",
        f"{counts[True, 'fail']} of {good}",
        sum(one.outcome not in ("pass", "fail") for one in ours.values()),
        f"{(usage.requests + usage.reused) / len(ours):.1f}",
        f"{usage.input_tokens / len(ours):,.0f}",
        "" if usage.unpriced else f"${1000 * usage.cost_usd / len(ours):.2f}",
    )


def bill(folder, model="anthropic/claude-sonnet-4-6", pass_rate=0.7):
    """What `--dry-run` says of `support` on the airline traces, as it is and if all its other questions decided."""
    cases, spare = SETS["airline"].split("test")
    traces, starter = [case.trace for case in cases], jk.Rubric.load("support")
    deciding = [one.model_copy(update={"explains": None}) for one in starter.criteria if one.id != "overall"]
    rulings = labelled(earlier_run("airline", "test", {}), spare, as_given, folder)
    ways = {
        "Five questions decide": (starter.model_copy(update={"criteria": tuple(deciding)}), {}),
        "Plain question": ([{"id": "overall", "question": SETS["airline"].plain_question}], {}),
        "Starter": (starter, {}),
        "Starter, with 50 rulings": (starter, {"learn_from": rulings}),
    }
    table(f"At a {pass_rate:.0%} pass rate", "Requests a trace", f"For 1,000 traces, by {model}", "With no cache")
    for name, (rubric, options) in ways.items():
        plan = jk.estimate(traces, rubric, judge=model, **options)
        requests, cached, uncached = (
            (getattr(plan, field) + (1 - pass_rate) * getattr(plan.explaining, field, 0)) / len(traces)
            for field in ("requests", "cost_usd", "cost_uncached_usd")
        )
        row(name, f"{requests:.1f}", f"${1000 * cached:.0f}", f"${1000 * uncached:.0f}")


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    who = parser.add_mutually_exclusive_group(required=True)
    who.add_argument("--judge")
    who.add_argument("--bill", action="store_true", help="only price the ways, with no request")
    who.add_argument("--offline", type=Path, help="write prompts here, and read answers*.jsonl from here")
    parser.add_argument("--base-url")
    parser.add_argument("--cache", help="a file of replies, so that a second run pays only for what has changed")
    parser.add_argument("--part", choices=PARTS, default="test", help="change wording by the tune part alone")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    given = parser.parse_args(argv)
    if given.bill:
        with TemporaryDirectory() as folder:
            return bill(folder)

    titles = ("Mistakes", "Plain question's; change in points", "Failures caught", "False alarms", "Open")
    table("Set", "Way", *titles, "Requests a trace", "Input tokens a trace", "For 1,000")
    totals, usages, waiting = defaultdict(dict), defaultdict(Usage), 0
    with OfflineJudge(given.offline) if given.offline else nullcontext() as offline:
        options = {"judge": given.judge, "base_url": given.base_url, "cache": given.cache, "allow_same_vendor": True}
        if offline:
            options |= {"judge": "offline", "base_url": offline.url, "cache": None}

        def unanswered(name, way):
            # The questions that only explain change no outcome, so nobody need answer them.
            deciding = f"Question: {SETS[name].plain_question[:22]}"
            return offline.write_unanswered(given.offline / given.part / way / name, deciding) if offline else 0

        for name in given.sets:
            ways = sorted(given.ways, key=WAYS.index)
            earlier = earlier_run(name, given.part, options) if TAUGHT.keys() & ways else None
            if due := unanswered(name, "earlier"):
                waiting += due
                ways = [way for way in ways if way not in TAUGHT]
            for way in ways:
                found, usage = judged(name, given.part, way, earlier, options)
                if due := unanswered(name, way):
                    waiting += due
                    continue
                totals[way] |= found
                usages[way].add(usage)
                show(name, way, found, totals["plain"], usage)
    for way, found in totals.items():
        if found:
            show("All", way, found, totals["plain"], usages[way])
    if waiting:
        print(f"\n{waiting} prompts in {given.offline / given.part} wait for answers.")
    return None


if __name__ == "__main__":
    main()
