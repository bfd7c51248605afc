"""The rows that Azure AI Evaluation writes: the data under `inputs.`, and what a target and evaluators made of it."""

from judgekit.readers.format import Format, Place
from judgekit.readers.formats import flat
from judgekit.readers.formats.rows import read_instead
from judgekit.readers.values import Record, mapping, present, without
from judgekit.records.trace import Trace

COLUMNS = tuple(f"inputs.{name}" for name in (*flat.INPUTS, *flat.OUTPUTS, "conversation", "messages"))


def read(record: Record, place: Place) -> Trace:
    given, made, scores, rest = {}, {}, {}, {}
    for key, value in without(record).items():
        side, _, name = key.partition(".")
        if side == "inputs":
            given[name] = value
        elif side != "outputs":
            rest[key] = value
        elif "." in name:
            scores[name] = value
        else:
            made[name] = value
    # A target's reply is the one that was evaluated, whatever the data held.
    if not made.keys().isdisjoint(flat.OUTPUTS):
        rest["metadata"] = {f"inputs.{name}": given.pop(name) for name in flat.OUTPUTS if name in given}
    row = rest | given | made | present(scores=scores)
    if "messages" in mapping(row, "conversation"):
        row |= row.pop("conversation")
    return read_instead(record, row, place)


FORMAT = Format("azure", COLUMNS, lambda record: True, read)
