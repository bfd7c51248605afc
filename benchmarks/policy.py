"""`discover --policy` on tau-bench's two policies: what the drafted checks fail, beside examples/airline.yaml.

python -m benchmarks.policy --judge MODEL [--base-url URL]
python -m benchmarks.policy --offline FOLDER
"""

import argparse
import tempfile
from contextlib import nullcontext
from pathlib import Path

import judgekit as jk
from benchmarks.inputs import TAU, TRACES
from benchmarks.measure import row, table
from benchmarks.offline_judge import OfflineJudge
from benchmarks.outcomes import without_outcome

POLICIES = {"airline": TAU, "retail": TRACES / "agentrx/tau_dataset_full.json.gz"}
EXAMPLE = Path(__file__).parents[1] / "examples/airline.yaml"


def by_check(traces, rubric, status):
    """The ids of the traces that get this status from each deciding check, and from any."""
    run = jk.grade(traces, rubric, checks_only=True)
    grades = list(run.grades())
    deciding = [name for name in run.scoring.criteria if run.scoring.counts(name) and name != "solved"]
    found = {name: {grade.id for grade in grades if grade.verdicts[name].status == status} for name in deciding}
    return found | {"Any": set().union(*found.values())}


def measure(name, rubric, options):
    """Rewards are hidden from the drafting and from the trial of the checks."""
    rewarded = {trace.run_id for trace in jk.read_traces(POLICIES[name]) if trace.outcome.success}
    traces = list(map(without_outcome, jk.read_traces(POLICIES[name])))
    found = jk.discover(traces, rubric, policy=TRACES / f"tau-bench/{name}-policy.md", limit=2, **options)
    if not found.has_criteria:
        return
    drafted, clauses = found.policy.criteria, found.policy.clauses
    print(
        f"\n{name}: {sum(not clause.left for clause in clauses)} of {len(clauses)} clauses are covered, by "
        f"{sum(bool(one.tried) for one in drafted)} checks and {sum(not one.tried for one in drafted)} questions. "
        f"{sum(bool(one.dropped) for one in drafted)} checks were dropped."
    )
    fails, unsure = (by_check(traces, rubric, status) for status in ("fail", "unsure"))
    table("Drafted check", "Fails", "Of those, with full reward", "Leaves to the judge")
    for check, failed in fails.items():
        row(check, len(failed), len(failed & rewarded), len(unsure[check]))
    if name == "airline":
        table("Check in airline.yaml", "Fails", "A drafted check fails", "Or leaves to the judge")
        for check, failed in by_check(traces, EXAMPLE, "fail").items():
            row(check, len(failed), len(failed & fails["Any"]), len(failed & unsure["Any"] - fails["Any"]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    who = parser.add_mutually_exclusive_group(required=True)
    who.add_argument("--judge")
    who.add_argument("--offline", type=Path, help="write prompts here, and read answers*.jsonl from here")
    parser.add_argument("--base-url")
    parser.add_argument("--keep", type=Path, help="a folder for the drafted rubrics")
    given = parser.parse_args()
    judge = OfflineJudge(given.offline) if given.offline else nullcontext()
    with judge as offline, tempfile.TemporaryDirectory() as temporary:
        options = {"judge": given.judge or "offline", "base_url": offline.url if offline else given.base_url}
        for name in POLICIES:
            measure(name, Path(given.keep or temporary, f"{name}.yaml"), options)
            if offline and (waiting := offline.write_unanswered(given.offline / name, containing="<clauses>")):
                print(f"\n{waiting} prompts on the {name} policy wait for answers in {given.offline}.")


if __name__ == "__main__":
    main()
