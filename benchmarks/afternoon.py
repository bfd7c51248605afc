"""What the first traces of the default review queue buy, on public labels.

    python -m benchmarks.afternoon rates [--read 50] [--peers PYTHON] | compare

PYTHON belongs to an environment of its own, with judgy, ppi-python and truescore installed.
"""

import argparse
import json
import subprocess
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import combinations
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from scipy.stats import hypergeom

from benchmarks.measure import DATA
from judgekit.decisions.compare import compare as compare_runs
from judgekit.stats import plain_wilson
from tests.support.public_runs import SETS, recorded
from tests.support.stored_runs import stored_labels


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


@cache
def width_alone(rate, read, traces):
    """The mean width of Wilson's interval from `read` random traces and no judge, allowing for the run's size."""
    intervals = (plain_wilson(passes / read, read / (1 - read / traces)) for passes in range(read + 1))
    chances = hypergeom.pmf(range(read + 1), traces, round(rate * traces), read)
    return float(chances @ [found.high - found.low for found in intervals])


def one_afternoon(options, name, seed):
    data = recorded(options.data, name)
    ids = data.draw(seed)
    with TemporaryDirectory() as folder:
        run, _, _, calibration = data.afternoon(Path(folder), ids, lambda item: f"{seed} {item}", options.read)
        read = {label.id for label in stored_labels(run)}
    results = []
    for criterion, found in calibration.criteria.items():
        rate, estimate = data.rate(ids, [criterion]), found.corrected
        for_peers = {
            "truth": [data.truth[item, criterion] for item in ids],
            "said": [data.verdicts[item, criterion].status == "pass" for item in ids],
            "drawn": [place for place, item in enumerate(ids) if item in read],
        }
        useful = found.good_for in ("sharpening", "deciding")
        alone = width_alone(rate, min(50, options.read), len(ids))
        results.append((rate, alone, (estimate.low, estimate.high), useful, for_peers))
    return results


def rates(options):
    row("Data", "Method", "Coverage", "Width", "Of labels alone", "Judge found useful")
    for name in SETS:
        with ProcessPoolExecutor() as pool:
            draws = pool.map(partial(one_afternoon, options, name), range(options.draws))
            truths, alone, ours, useful, for_peers = zip(*(one for draw in draws for one in draw), strict=True)
        row(name, "labels alone", "", f"{fmean(alone):.3f}", "1.00", "")
        intervals = {"judgekit": ours}
        if options.peers:
            script = Path(__file__).with_name("calibration_peers.py")
            intervals |= json.loads(
                subprocess.check_output([options.peers, script], input=json.dumps(for_peers).encode())
            )
        for method, found in intervals.items():
            covered = fmean(low <= rate <= high for (low, high), rate in zip(found, truths, strict=True))
            width, verdict = fmean(high - low for low, high in found), f"{fmean(useful):.1%}" * (method == "judgekit")
            row(name, method, f"{covered:.1%}", f"{width:.3f}", f"{width / fmean(alone):.2f}", verdict)


def one_comparison(options, agents, seed):
    data, runs, rates = recorded(options.data, "DevAI"), [], []
    with TemporaryDirectory() as folder:
        for agent in agents:
            ids = [item for item in data.ids if item.startswith(agent)]
            runs.append(data.afternoon(Path(folder, agent), ids, lambda i: f"{seed} {i.partition(':')[2]}").run)
            rates.append(data.rate(ids, data.criteria))
        found = compare_runs(*runs).difference
    return found.low <= rates[1] - rates[0] <= found.high, found.high - found.low


def compare(options):
    row("Agents", "Coverage", "Width")
    for agents in combinations(("GPT-Pilot", "MetaGPT", "OpenHands"), 2):
        with ProcessPoolExecutor() as pool:
            covered, widths = zip(
                *pool.map(partial(one_comparison, options, agents), range(options.draws)), strict=True
            )
        row(" and ".join(agents), f"{fmean(covered):.1%}", f"{fmean(widths):.3f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rates, compare)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--read", type=int, default=50)
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--data", type=Path, default=DATA / "labels")
    options = parser.parse_args()
    parts[options.part](options)
