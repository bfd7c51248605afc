"""Random samples of a run: drawing one, and telling which of its rows speak for the rest."""

from collections.abc import Callable, Collection, Iterator, Sequence
from math import sqrt
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from judgekit.metrics.columns import Codes, Flags, Floats, Keys, flags_at
from judgekit.metrics.tally import Tally
from judgekit.utils.files import fingerprint

SAMPLE = 50
"""About as many traces as an expert reads in an afternoon."""
WHOLE_TRACES = ""
"""Stands where a criterion's id would, for the outcome."""


class Sample(Struct, frozen=True, omit_defaults=True):
    """A random sample of one version of a run. The labels that answer it carry its id."""

    id: str
    kind: Literal["queue", "given"]
    """The queue's is drawn here, and read from the top. A given one is whatever labels came with --random-sample."""
    version: str
    population: int
    """It was drawn from the run's first so many traces. Any others were added later."""
    seed: str = ""
    keys: bytes = b""
    """The queue's traces in order, with those that have no question: another rubric may give them one."""
    weights: dict[str, dict[int, float]] = field(default_factory=dict)
    """Only where chances were unequal: by criterion and key, how many traces each stands for."""

    def holds(self, tally: Tally) -> bool:
        """Whether the run still has those very traces. People fix what they read, so another version draws afresh."""
        return self.population <= len(tally) and self.version == version_of(tally, self.population)

    def rows(self, tally: Tally) -> Codes:
        return tally.find(np.frombuffer(self.keys, "<u8"))


def version_of(tally: Tally, population: int | None = None) -> str:
    """A digest of the traces' ids and contents, in whatever order they came."""
    both = scrambled(tally.keys[:population] ^ scrambled(tally.contents[:population]))
    return f"{int(both.sum()):016x}"


def scrambled(keys: Keys) -> Keys:
    """As good as random, and the same for the same key: the finalizer of SplitMix64."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def given_sample(tally: Tally) -> Sample:
    version = version_of(tally)
    return Sample(fingerprint("given", version)[:8], "given", version, len(tally))


def draw_sample(tally: Tally, earlier: Sequence[Sample], asked: Flags, size: int) -> Sample:
    """The queue's sample, with at least `size` of the traces that people are `asked` about, if there are so many.

    Every trace has a random number, and the lowest come first. Traces that were added take their places by the same
    seed, so the sample of a run that has grown keeps as many of its answers as it fairly can.
    """
    version = version_of(tally)
    holding = [sample for sample in earlier if sample.kind == "queue" and sample.holds(tally)]
    last = max(holding, key=lambda sample: sample.population, default=None)
    seed = last.seed if last else version
    # Traces that `--sample` kept from the judge come last. They were chosen at random too.
    order = np.lexsort((scrambled(tally.keys ^ np.uint64(int(seed, 16))), ~tally.sampled))
    kept = last.rows(tally) if last and last.population == len(tally) else order[:0]
    order = np.concatenate([kept, order[~np.isin(order, kept)]])
    places = np.flatnonzero(asked[order])[:size]
    end = max(len(kept), int(places[-1]) + 1 if len(places) else 0)
    keys = tally.keys[order[:end]].astype("<u8").tobytes()
    if last and (last.population == len(tally) or last.keys == keys):
        return replace(last, version=version, population=len(tally), keys=keys)
    return Sample(fingerprint(seed, version)[:8], "queue", version, len(tally), seed, keys)


class Draw(NamedTuple):
    """The rows that were drawn, answered or not, and what they speak for."""

    rows: Codes
    population: int
    weight: Floats
    """Relative to each other."""
    by_task: bool = False
    """Whether the trials of a task may have been taken together."""


class Replies(NamedTuple):
    """How far people have come with one criterion, or with whole traces. Each has an entry for every row."""

    asked: Flags
    answered: Flags
    """If only with `unsure`."""
    known: Flags


def best_draw(
    tally: Tally, samples: Sequence[Sample], name: str, replies: Replies, answering: Callable[[Sample], Collection[int]]
) -> Draw | None:
    """Of the samples that hold, alone or together, the one that leaves least unknown.

    `answering` gives the rows whose labels were given in answer to a sample. The choice goes by counts alone, and
    never by what the labels say.
    """
    draws = [_drawn(tally, sample, name, replies, flags_at(answering(sample), len(tally))) for sample in samples]
    draws = [draw for draw in draws if replies.known[draw.rows].any()]

    def expected_width(draw: Draw) -> float:
        known = int(replies.known[draw.rows].sum())
        added = (replies.asked & ~replies.known)[draw.population :].sum() / replies.asked.sum()
        return float(1 - known / len(draw.rows) + added + 2 / sqrt(known))

    return min([*draws, *_unions(draws)], key=expected_width, default=None)


def _drawn(tally: Tally, sample: Sample, name: str, replies: Replies, in_answer: Flags) -> Draw:
    if sample.weights:
        weights = sample.weights.get(name, {})
        rows = tally.find(np.array(list(weights), np.uint64))
        usable = replies.asked[rows]
        return Draw(rows[usable], sample.population, np.array(list(weights.values()))[usable])
    if sample.kind == "given":
        rows = np.flatnonzero(in_answer & replies.asked)
        return Draw(rows, sample.population, np.ones(len(rows)), by_task=True)
    order = sample.rows(tally)
    order = order[replies.asked[order]]
    rows = order[: _reach(replies.answered[order], in_answer[order])]
    return Draw(rows, sample.population, np.ones(len(rows)))


def _reach(answered: Flags, in_answer: Flags) -> int:
    """How far down the queue's sample people have come. Rows above that count, and unanswered ones are unknown.

    That is the first gap after the last answer to this sample. A label that was given for another reason counts where
    it falls, but does not show that anyone came so far, unless such labels leave no gap in the whole sample.
    """
    worked_on = np.flatnonzero(answered & in_answer)
    reach = int(worked_on[-1]) + 1 if len(worked_on) else 0
    gaps = np.append(np.flatnonzero(~answered), len(answered))
    if reach or gaps[0] >= min(SAMPLE, len(answered)):
        return int(gaps[gaps >= reach][0])
    return 0


def _unions(draws: Sequence[Draw]) -> Iterator[Draw]:
    """Simple random samples are together one again, of the traces that they were all drawn from."""
    simple = [draw for draw in draws if (draw.weight == 1).all()]
    for population in {draw.population for draw in simple}:
        parts = [draw for draw in simple if draw.population >= population]
        rows = np.unique(np.concatenate([draw.rows for draw in parts]))
        rows = rows[rows < population]
        yield Draw(rows, population, np.ones(len(rows)), any(draw.by_task for draw in parts))
