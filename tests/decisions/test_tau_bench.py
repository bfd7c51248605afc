import gzip
import json

import pytest

from judgekit.decisions.compare import compare
from judgekit.decisions.gate import gate
from judgekit.grading.traces import grade


@pytest.fixture(scope="module")
def halves(shared_data, tmp_path_factory):
    """Trials 0-1, trials 2-3, and trials 2-3 with every other success turned into a failure."""
    records = json.loads(gzip.decompress((shared_data / "traces/tau-bench/gpt-4o-airline.json.gz").read_bytes()))

    def graded(half):
        folder = tmp_path_factory.mktemp("tau")
        (folder / "traces.json").write_text(json.dumps(half))
        return grade(folder / "traces.json", checks_only=True, out=folder / "run")

    late = [record for record in records if record["trial"] >= 2]
    runs = [graded([record for record in records if record["trial"] < 2]), graded(late)]
    for record in [record for record in late if record["reward"]][::2]:
        record["reward"] = 0.0
    return *runs, graded(late)


def test_two_halves_of_one_agents_trials_are_inconclusive(halves):
    early, late, _ = halves
    result = compare(early, late)
    assert (result.verdict, result.tasks) == ("inconclusive", 50)
    assert (result.base, result.new) == pytest.approx((0.43, 0.41))
    assert gate(late, early).decision == gate(early, late).decision == "not_enough_evidence"


def test_a_real_drop_is_found_and_blocked(halves):
    early, _, damaged = halves
    result = gate(damaged, early)
    assert (result.comparison.verdict, result.decision, result.parts["utility"].status) == ("worse", "block", "block")
