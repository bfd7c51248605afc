"""Thresholds and cascades, replayed on public labels, and the time that a large file takes.

python -m benchmarks.calibration thresholds | cascades | speed
"""

import argparse
import random
import resource
import subprocess
import sys
from functools import cache
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks.afternoon import row
from benchmarks.measure import DATA
from tests.support.replayed_labels import Replay

CASCADES = [
    ("nq301", "BEM", "gpt-4", 600, 0.15),
    ("nq301", "text-davinci-003", "gpt-4", 600, 0.15),
    ("nq301", "BEM", "gpt-4", 600, 0.2),
    ("llmbar", "PaLM2/Metrics_Reference", "GPT-4/Metrics_Reference", 200, 0.15),
    ("llmbar", "PaLM2/Metrics_Reference", "GPT-4/Metrics_Reference", 200, 0.2),
    ("llmbar", None, "GPT-4/Metrics_Reference", 200, 0.15),
]


def thresholds(options):
    row("Data", "Labels", "Max error", "Certified", "Accepted", "Bound broken")
    for source, labels, bound in (("politeness", 600, 0.2), ("nq301", 300, 0.15), ("nq301", 600, 0.1)):
        replay = Replay(options.data / source)
        errors = [replay.errors(replay.calibrate(replay.draw(labels, seed), bound)) for seed in range(options.draws)]
        row(source, labels, bound, f"{fmean(map(bool, errors)):.0%}", *outcome(errors, replay, bound))


def outcome(errors, replay, bound):
    broken = fmean(bool(wrong) and fmean(wrong) > bound for wrong in errors)
    return f"{fmean(map(len, errors)) / len(replay.truth):.0%}", f"{broken:.1%}"


def cascades(options):
    row("Data", "Judges", "Labels", "Max error", "Strong calls saved", "Accepted", "Broken", "Strong alone accepts")
    load = cache(lambda source, *judges: Replay(options.data / source, judges))
    for source, cheap, strong, labels, bound in CASCADES:
        both, alone = load(source, *filter(None, (cheap, strong))), load(source, strong)
        saved, errors, baseline = [], [], []
        for seed in range(options.draws):
            fitted = both.calibrate(both.draw(labels, seed), bound)
            reach = zip(fitted.cascade.asked, both.votes[0], strict=True) if fitted.cascade else ()
            saved.append(1 - fmean([share for share, vote in reach if vote.judge == strong] or [1]))
            fitted.routing = fitted.cascade or fitted.routing
            errors.append(both.errors(fitted))
            baseline.append(alone.errors(alone.calibrate(alone.draw(labels, seed), bound)))
        judges = f"{cheap}, then {strong}" if cheap else f"{strong}, second order in doubt"
        results = *outcome(errors, both, bound), outcome(baseline, alone, bound)[0]
        row(source, judges, labels, bound, f"{fmean(saved):.0%}", *results)


def speed(_):
    draw = random.Random(0)
    with TemporaryDirectory() as folder:
        verdicts, labels = ["id,criterion,judge,order,verdict,probability"], ["id,criterion,annotator,label"]
        for criterion in range(200):
            for item in range(2000):
                chance = draw.betavariate(0.5, 0.3)
                verdicts.append(f"t{item},c{criterion},judge,,{'yes' if chance > 0.4 else 'no'},{chance:.6f}")
                if item < 300:
                    labels.append(f"t{item},c{criterion},gold,{'yes' if draw.random() < chance else 'no'}")
        for name, lines in (("judge.csv", verdicts), ("human.csv", labels)):
            Path(folder, name).write_text("\n".join(lines))
        command = "-m judgekit calibrate --verdicts judge.csv --labels human.csv --random-sample --json"
        subprocess.run([sys.executable, *command.split()], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"400,000 verdicts, 60,000 labels: {used.ru_utime + used.ru_stime:.1f} CPU s, {used.ru_maxrss >> 10} MB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (thresholds, cascades, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--data", type=Path, default=DATA / "labels")
    options = parser.parse_args()
    parts[options.part](options)
