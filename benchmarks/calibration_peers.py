"""The peers' 95% intervals for the draws on standard input. calibration.py runs this in their environment."""

import json
import sys

import numpy as np
from judgy import estimate_success_rate
from ppi_py import ppi_mean_ci
from truescore.correct import ppi_estimate

job = json.load(sys.stdin)
truth, said = np.array(job["truth"], dtype=int), np.array(job["said"], dtype=int)
np.random.seed(0)
intervals = {"judgy": [], "ppi-python": [], "truescore": []}
for drawn in job["draws"]:
    labelled = truth[drawn], said[drawn], np.delete(said, drawn)
    intervals["judgy"].append(estimate_success_rate(*labelled, bootstrap_iterations=2000)[1:])
    intervals["ppi-python"].append([end.item() for end in ppi_mean_ci(*(1.0 * x for x in labelled), alpha=0.05)])
    estimate = ppi_estimate(said, truth[drawn], drawn)
    intervals["truescore"].append([estimate.low, estimate.high])
json.dump(intervals, sys.stdout)
