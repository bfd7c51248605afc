"""Runs made of a real judge's recorded verdicts, whose queues are answered with people's real labels."""

import random
from functools import cache
from statistics import fmean

from judgekit.calibration.verdict_files import read_verdicts
from judgekit.labels.files import read_labels
from judgekit.model.label import by_item, reference
from judgekit.model.verdict import Vote
from judgekit.model.votes import combine
from judgekit.review.importing import add_labels
from judgekit.utils.files import fingerprint
from tests.support.reviewing import answers, queued, traces_of
from tests.support.stored_runs import question, store_run

SETS = {
    "politeness": ("politeness", "gpt-4o"),
    "nq301, GPT-4": ("nq301", "gpt-4"),
    "nq301, BEM": ("nq301", "BEM"),
    "nq301, three judges": ("nq301", "gpt-4", "BEM", "text-davinci-003"),
    "DevAI": ("devai", "agent-as-a-judge"),
    "HANNA": ("hanna", "Beluga-13B"),
    "LLM-Rubric": ("llm-rubric",),
}


class Recorded:
    """The items on which every criterion has a verdict and a majority label."""

    def __init__(self, folder, judges):
        (verdicts,) = folder.glob("judge.csv*")
        tables, labels = read_verdicts(verdicts, judges), by_item(read_labels(folder / "human.csv"))
        self.criteria = list(tables)
        self.truth = {item: status == "pass" for item, own in labels.items() if (status := reference(own)) != "unsure"}
        self.verdicts = {(i, name): _verdict(v.votes) for name, own in tables.items() for i, v in own.verdicts.items()}
        known = self.truth.keys() & self.verdicts.keys()
        self.ids = sorted({item for item, _ in known if all((item, name) in known for name in self.criteria)})

    def draw(self, seed, traces=500):
        return random.Random(seed).sample(self.ids, min(traces, len(self.ids)))

    def rate(self, ids, criteria):
        return fmean(all(self.truth[item, name] for name in criteria) for item in ids)

    def afternoon(self, folder, ids, task_of, read=50):
        """Store a run, and answer the first `read` traces of its default queue.

        The sample goes by the traces' contents, so other names for the tasks give another draw.
        """
        rows = (
            {"id": i, "task_id": task_of(i), "content_hash": fingerprint(i, task_of(i))}
            | {name: self.verdicts[i, name] for name in self.criteria}
            for i in ids
        )
        run = store_run(folder, dict.fromkeys(self.criteria, question()), rows)
        add_labels(run)
        opened = set(traces_of(queued(run))[:read])
        own = [row for row in queued(run) if row.trace_id in opened]
        return add_labels(run, answers(own, lambda row: "yes" if self.truth[row.trace_id, row.criterion] else "no"))


def _verdict(votes):
    """As a judge would have replied, with its probability as its confidence."""

    def replied(vote):
        chance = vote.probability
        confidence = chance if chance is None or vote.answer == "yes" else 1 - chance
        return Vote(vote.judge, vote.order, vote.answer or "unclear", confidence)

    return combine(list(map(replied, votes)), "yes")


@cache
def recorded(labels, name):
    folder, *judges = SETS[name]
    return Recorded(labels / folder, judges)
