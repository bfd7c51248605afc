"""The peers' 95% intervals for the draws on standard input. afternoon.py runs this in their environment."""

import json
import sys

import numpy as np
from judgy import estimate_success_rate
from ppi_py import ppi_mean_ci
from truescore.correct import ppi_estimate

np.random.seed(0)
intervals = {"judgy": [], "ppi-python": [], "truescore": []}
for draw in json.load(sys.stdin):
    truth, said, drawn = (np.array(draw[name], dtype=int) for name in ("truth", "said", "drawn"))
    labelled = truth[drawn], said[drawn], np.delete(said, drawn)
    try:
        intervals["judgy"].append(estimate_success_rate(*labelled, bootstrap_iterations=2000)[1:])
    except (ValueError, RuntimeError):
        # It refuses a judge that looks no better than chance.
        intervals["judgy"].append([0, 1])
    intervals["ppi-python"].append([end.item() for end in ppi_mean_ci(*(1.0 * x for x in labelled), alpha=0.05)])
    estimate = ppi_estimate(said, truth[drawn], drawn)
    intervals["truescore"].append([estimate.low, estimate.high])
json.dump(intervals, sys.stdout)
