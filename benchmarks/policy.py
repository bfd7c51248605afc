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
BY_HAND = Path(__file__).parents[1] / "examples/airline.yaml"


def failed_by_checks(traces, rubric):
    """The ids of the traces that each deciding check fails."""
    run = jk.grade(traces, rubric, checks_only=True)
    grades = list(run.grades())
    deciding = [name for name in run.scoring.criteria if run.scoring.counts(name) and name != "solved"]
    return {name: {grade.id for grade in grades if grade.verdicts[name].status == "fail"} for name in deciding}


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
    ours = failed_by_checks(traces, rubric)
    ours["Any"] = set().union(*ours.values())
    table("Drafted check", "Fails", "Of those, with full reward")
    for check, failed in ours.items():
        row(check, len(failed), len(failed & rewarded))
    if name == "airline":
        theirs = failed_by_checks(traces, BY_HAND)
        theirs["Any"] = set().union(*theirs.values())
        table("Check in airline.yaml", "Fails", "Of those, a drafted check fails")
        for check, failed in theirs.items():
            row(check, len(failed), len(failed & ours["Any"]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    who = parser.add_mutually_exclusive_group(required=True)
    who.add_argument("--judge")
    who.add_argument("--offline", type=Path, help="write prompts here, and read answers*.jsonl from here")
    parser.add_argument("--base-url")
    parser.add_argument("--keep", type=Path, help="a folder for the drafted rubrics")
    given = parser.parse_args()
    with (
        OfflineJudge(given.offline) if given.offline else nullcontext() as offline,
        tempfile.TemporaryDirectory() as temporary,
    ):
        options = {"judge": given.judge or "offline", "base_url": offline.url if offline else given.base_url}
        for name in POLICIES:
            measure(name, Path(given.keep or temporary, f"{name}.yaml"), options)
            if offline and (waiting := offline.write_unanswered(given.offline / name, containing="<clauses>")):
                print(f"\n{waiting} prompts on the {name} policy wait for answers in {given.offline}.")


if __name__ == "__main__":
    main()
