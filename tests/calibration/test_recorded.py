import csv
import json

import pytest

from judgekit import InputError
from judgekit.calibration.calibrate import calibrate_verdicts

HEADER = "id,criterion,judge,order,verdict,probability\n"


@pytest.fixture
def files(tmp_path):
    """300 verdicts, of which the unsure third are coin flips, and labels for half."""
    verdicts, labels = [HEADER], ["id,criterion,annotator,label\n"]
    for n in range(300):
        answer, chance = [("yes", 0.98), ("no", 0.03), ("yes", 0.55)][n % 3]
        verdicts.append(f"t{n},polite,gpt,,{answer},{chance}\n")
        labels += [f"t{n},polite,gold,{'no' if n % 6 == 2 else answer}\n"] * (n < 150)
    (tmp_path / "judge.csv").write_text("".join(verdicts))
    (tmp_path / "human.csv").write_text("".join(labels))
    return tmp_path / "judge.csv", tmp_path / "human.csv"


def test_the_command_prints_json_and_writes_decisions(cli, files, tmp_path):
    options = "--random-sample", "--decisions", "routes.csv", "--json"
    done = cli("calibrate", "--verdicts", files[0], "--labels", files[1], *options)
    polite = json.loads(done.stdout)["criteria"]["polite"]
    assert [polite[name] for name in ("n", "accuracy", "tpr", "tnr")] == pytest.approx([150, 5 / 6, 1, 2 / 3])
    assert polite["corrected"]["low"] < 0.5 < polite["corrected"]["high"]
    rows = list(csv.DictReader((tmp_path / "routes.csv").read_text("utf-8").splitlines()))
    assert list(rows[0]) == ["id", "criterion", "verdict", "probability", "route"]
    routes = [(row["verdict"], row["route"]) for row in rows]
    assert routes == [("yes", "accept"), ("no", "accept"), ("yes", "review")] * 100


def test_the_order_and_spelling_of_the_file_do_not_matter(files):
    clean = calibrate_verdicts(*files, random_sample=True).criteria["polite"]
    header, *rows = files[0].read_text().replace(",", ";").replace(".", ",").replace("yes", " Yes").splitlines()
    rows[0] = rows[0].replace("polite", "POLITE ")
    files[0].write_text("\r\n".join(["Judge export", header.upper(), *rows[::-1]]), "utf-8-sig")
    saved = calibrate_verdicts(*files, random_sample=True).criteria["polite"]
    assert (saved.kappa, saved.corrected.low) == pytest.approx((clean.kappa, clean.corrected.low))
    assert saved.certified.threshold == pytest.approx(clean.certified.threshold)


def test_labels_that_are_not_said_to_be_random_measure_agreement_only(files):
    calibration = calibrate_verdicts(*files)
    assert "--random-sample corrects the rate" in calibration.notes[0]
    polite = calibration.criteria["polite"]
    assert (polite.n, polite.corrected, polite.routing, calibration.corrected) == (150, None, None, None)
    assert "corrected" not in calibration.printed() | calibration.printed()["criteria"]["polite"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("t1,polite,gpt,,yesterday,", r"judge.csv:2: 'yesterday' is not a verdict"),
        ("t1,polite,gpt,,yes,85", r"judge.csv:2: '85' is not a probability"),
        ("t1,polite,gpt,,yes,inf", r"judge.csv:2: 'inf' is not a probability"),
        ("t1,polite,gpt,first,yes,", r"judge.csv:2: 'first' is not an order"),
        (",polite,gpt,,yes,", r"judge.csv:2: this verdict lacks an id"),
        ("t1,polite,gpt,,yes,\nt1,polite,gpt,,no,", r"judge.csv:3: gpt already has another verdict on t1"),
        ("t1,polite,gpt,,yes,\nt2,polite,gpt,,a,", r"both yes/no and a/b"),
        ("t1,polite,gpt,,a,", r"human.csv:3: polite is answered a, b or tie"),
        ("other,polite,gpt,,yes,", r"No .* label matches a verdict"),
        ("", r"holds no verdicts"),
    ],
)
def test_bad_verdicts_are_named(files, rows, message):
    files[0].write_text(HEADER + rows)
    with pytest.raises(InputError, match=message):
        calibrate_verdicts(*files)


def test_bad_options_are_named(files):
    with pytest.raises(InputError, match="Did you mean 'gpt'"):
        calibrate_verdicts(*files, judges=["gtp"])
    with pytest.raises(InputError, match="--max-error is 10"):
        calibrate_verdicts(*files, max_error=10)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Give one of"),
        ("--verdicts judge.csv", "--verdicts needs --labels"),
        ("--verdicts judge.csv --labels human.csv --decisions human.csv", "would overwrite an input"),
    ],
)
def test_misuse_exits_with_2(cli, files, arguments, message):
    done = cli("calibrate", *arguments.split())
    assert done.returncode == 2
    assert message in done.stderr
