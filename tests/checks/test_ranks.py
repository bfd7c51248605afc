import random

import pytest
from sklearn.metrics import ndcg_score

from tests.support.made_traces import call, status, verdict

WANTED = {"expected_sources": ["a", "b"]}


def listed(*ids):
    return [{"id": name, "text": "Some text."} for name in ids]


def test_ndcg_agrees_with_scikit_learn():
    chance = random.Random(0)
    for _ in range(50):
        order, k = chance.sample("abcdefgh", 8), chance.randint(1, 8)
        found = verdict({"ndcg": {"k": k}}, task=WANTED | {"context": listed(*order)})
        assert found.score == pytest.approx(ndcg_score([[name in "ab" for name in order]], [range(8, 0, -1)], k=k))


@pytest.mark.parametrize(("order", "score"), [("axb", 1), ("xyba", 1 / 3), ("xy", 0)])
def test_the_reciprocal_rank_of_context_or_of_what_a_search_returned(order, score):
    assert verdict("mrr", task=WANTED | {"context": listed(*order)}).score == pytest.approx(score)
    found = verdict("{mrr: 0.3}", call("search", result={"results": listed(*order)}), task=WANTED)
    assert (found.score, found.status) == (pytest.approx(score), "pass" if score else "fail")


def test_a_source_that_comes_twice_gains_once():
    assert verdict("ndcg", task=WANTED | {"context": listed("a", "a")}).score == pytest.approx(0.6131, abs=1e-4)


@pytest.mark.parametrize("context", [None, ["Some text.", "More text."], "[a] Some text. [b] More."])
def test_what_has_no_ranks_is_unsure(context):
    assert status("mrr", task=WANTED | {"context": context}) == "unsure"
