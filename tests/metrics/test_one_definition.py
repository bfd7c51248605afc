"""A figure is the same wherever it is shown."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import judgekit as jk
from judgekit.decisions.policy import Policy
from judgekit.metrics.rates import spread
from judgekit.model.grade import Facts
from judgekit.model.verdict import Vote
from judgekit.model.votes import combine
from tests.support.made_traces import status
from tests.support.stored_runs import check, question, store_run


@given(st.lists(st.floats(0, 1e6), min_size=1, max_size=200))
def test_a_percentile_is_the_nearest_rank(values):
    found = spread(np.array([*values, np.nan]))
    assert [found.p50, found.p95] == np.percentile(values, [50, 95], method="inverted_cdf").tolist()


def test_latency_in_the_summary_the_gate_and_the_monitor(tmp_path):
    run = store_run(
        tmp_path, {"ok": check()}, [{"ok": "pass", "facts": Facts(wall_time_s=s)} for s in [5] * 18 + [100]]
    )
    assert jk.summarize(run).operations["wall_time_s"].p95 == jk.monitor(run).periods[0].p95_latency_s == 100
    limited = jk.gate(run, policy=Policy(operations={"max_p95_latency_s": 30})).parts["operations"]
    assert (limited.status, limited.reasons) == ("block", ["Latency p95 is 100.0 s, over 30.0 s."])


@pytest.mark.parametrize("seed", range(6))
def test_rates_and_pass_hat_k_in_the_summary_and_the_monitor(tmp_path, seed):
    random = np.random.default_rng(seed)
    rows = [
        {"ok": str(random.choice(["pass", "fail", "unsure"], p=[0.6, 0.38, 0.02])), "task_id": f"task{task}"}
        | {"facts": Facts(model=model), "sampled": bool(task % 2)}
        for task in range(8)
        for model in "ab"
        for _ in range(random.integers(2 - seed % 2, 5))
    ]
    run = store_run(tmp_path, {"ok": check()}, rows)
    summary, (period,) = jk.summarize(run), jk.monitor(run).periods
    assert period.pass_hat_k == pytest.approx(summary.pass_hat_k.get("2"))
    assert (period.success.rate, period.success.low) == pytest.approx((summary.raw.rate, summary.raw.low))


def test_order_agreement_in_the_summary_and_in_calibration(tmp_path):
    def verdict(*answers):
        orders = ["ab"] * 3 + ["ba"] * 3
        votes = [Vote("j", order, a, error=None if a else "down") for order, a in zip(orders, answers, strict=True)]
        return combine(votes, "yes")

    steady, wavering = verdict(*["yes"] * 6), verdict("no", "yes", "yes", "yes", "yes", "yes")
    flipped, outage = verdict("yes", "yes", "yes", "no", "no", "yes"), verdict("yes", "yes", "yes", None, None, None)
    run = store_run(tmp_path, {"ok": question()}, [{"ok": v} for v in (steady, wavering, flipped, outage)])
    agree = jk.summarize(run).judging.orders_agree
    assert (agree.count, agree.of) == (2, 3)
    assert jk.calibrate(run, [jk.Label("t0", "ok", "yes")]).criteria["ok"].order_consistency == 2 / 3


@pytest.mark.parametrize(("reward", "expected"), [(1, "pass"), (0.5, "fail"), (2, "unsure"), (-1, "unsure")])
def test_a_reward_off_the_scale_is_neither_success_nor_failure(reward, expected):
    assert status("recorded_success", outcome={"reward": reward}) == expected
