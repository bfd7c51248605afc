import json
import random

import pytest

from judgekit import Calibration, InputError, Rubric, grade
from judgekit.calibration.tune import tune
from judgekit.model.label import Label
from tests.support.folders import run_command
from tests.support.judge_server import JudgeServer, Reply
from tests.support.judged import chat

RUBRIC = "# Our support desk.\ncriteria:\n  - id: solved  # keep\n    question: Was it solved?\n"
BETTER = "A promise to look into it does not count."
KINDS = ["fixed", "refused", "promised"]
TRACES = [chat(f"t{n}", f"Case {n} was {KINDS[n % 3]}.") for n in range(90)]
LABELS = [Label(f"t{n}", "solved", "no" if n % 3 else "yes") for n in range(90)]


def proposing(*proposals):
    return Reply(json.dumps({"analysis": "", "guidance": proposals}))


@pytest.fixture
def tuned(tmp_path):
    (tmp_path / "rubric.yaml").write_text(RUBRIC)
    with JudgeServer() as server:
        judge = {"judge": "qwen3", "base_url": server.url}

        def run(script, folder="run", labels=LABELS):
            server.script = script
            graded = grade(TRACES, tmp_path / "rubric.yaml", out=tmp_path / folder, **judge)
            return tune(graded, tmp_path / "rubric.yaml", labels=labels, out=tmp_path / "new.yaml", **judge)

        run.judge, run.server = judge, server
        yield run


def literal(asked):
    if "<disagreement>" in asked.prompt:
        return proposing("Was it handled?", BETTER, "Does {{ metadata.labels }} say so?")
    return "no" if "refused" in asked.record or ("promised" in asked.record and BETTER in asked.question) else "yes"


def test_a_real_gain_is_adopted_and_its_labels_cannot_certify_it(tuned, tmp_path):
    tuning = tuned(literal)
    trial = tuning.criteria["solved"]
    assert (trial.adopted, trial.accuracy_after) == (True, 1)
    assert trial.accuracy_before < 0.8
    assert f"+    guidance: {BETTER}" in tuning.diff
    assert (tmp_path / "rubric.yaml").read_text() == RUBRIC
    assert "# Our support desk." in (tmp_path / "new.yaml").read_text()
    assert Rubric.load(tmp_path / "new.yaml").criteria[0].guidance == BETTER

    run = grade(TRACES, tmp_path / "new.yaml", out=tmp_path / "run", max_error=0.2, **tuned.judge)
    measured = Calibration.load(run.path).criteria["solved"]
    assert (measured.labels, measured.n, measured.certified) == (90, 0, None)


def test_held_out_runs_are_never_shown_to_the_writer(tuned):
    trial = tuned(literal).criteria["solved"]
    (written,) = [asked for asked in tuned.server.requests if "<disagreement>" in asked.prompt]
    tried_all_on = {asked.record for asked in tuned.server.requests if "Was it handled?" in asked.question}
    assert len(tried_all_on) == 90 - trial.held_out
    shown = [trace.answer for trace in TRACES if trace.answer in written.prompt]
    assert shown
    assert all(any(answer in record for record in tried_all_on) for answer in shown)


def test_a_declined_candidate_is_shown(tuned, here, capsys):
    trial = tuned(lambda asked: proposing(BETTER) if "<disagreement>" in asked.prompt else "yes").criteria["solved"]
    assert (trial.adopted, trial.guidance) == (False, BETTER)
    run_command(f"tune run -r rubric.yaml --judge qwen3 --base-url {tuned.server.url}")
    printed = capsys.readouterr().out
    assert BETTER in printed
    assert "--learn-from" in printed


@pytest.mark.parametrize("seed", range(3))
def test_noise_is_rejected(tuned, tmp_path, seed):
    def script(asked):
        if "<disagreement>" in asked.prompt:
            return proposing("One?", "Two?", "Three?")
        right = (
            random.Random(
                f"{seed}{asked.record}{asked.question.split('?')[1:2] if 'How to' in asked.question else ''}"
            ).random()
            < 0.75
        )
        return "yes" if right == ("fixed" in asked.record) else "no"

    tuning = tuned(script)
    assert (tuning.criteria["solved"].adopted, tuning.written) == (False, None)
    assert not (tmp_path / "new.yaml").exists()


def test_leaning_to_the_commoner_label_is_no_gain(tuned):
    def script(asked):
        if "<disagreement>" in asked.prompt:
            return proposing("Was it perfect?")
        return "no" if "perfect" in asked.question else "yes"

    # Nine labels in ten are no, so always answering no wins the sign test, and only balanced accuracy objects.
    mostly_no = [Label(f"t{n}", "solved", "no" if n % 10 else "yes") for n in range(90)]
    trial = tuned(script, labels=mostly_no).criteria["solved"]
    assert trial.p_value < 0.001
    assert not trial.adopted
    assert "commoner label" in trial.reason


def test_a_run_without_labels_is_told_so():
    with pytest.raises(InputError, match="label"):
        tune(grade(TRACES[:2], "agent"), "agent", judge="qwen3")


def test_the_command(tuned, cli):
    tuned(literal)
    result = cli("tune", "run", "-r", "rubric.yaml", "--judge", "qwen3", "--base-url", tuned.server.url)
    assert "solved: adopted" in result.stdout
    assert "Wrote rubric.tuned.yaml" in result.stdout
    assert "0 requests" in result.stdout
