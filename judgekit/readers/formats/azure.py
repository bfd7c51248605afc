"""Azure AI Evaluation's conversations and results. A row with a `query` and a `response` is a `chat` or `flat` one."""

from judgekit.model.trace import Trace
from judgekit.readers.format import Format, Location
from judgekit.readers.formats import flat
from judgekit.readers.formats.rows import is_row, read_row
from judgekit.readers.values import Record, mapping, pick, present, records, without

COLUMNS = tuple(f"inputs.{name}" for name in (*flat.INPUTS, *flat.OUTPUTS, "conversation", "messages"))
_ITEMS = ("item", "datasource_item")


def matches(record: Record) -> bool:
    if not record.keys().isdisjoint(COLUMNS):
        return True
    if not record.keys().isdisjoint((*flat.OUTPUTS, "messages")):
        return False
    item = mapping(pick(record, *_ITEMS))
    return "messages" in mapping(record, "conversation") or (bool(item) and ("sample" in record or is_row(item)))


def read(record: Record, place: Location) -> Trace:
    row = _of_an_item(record) if mapping(pick(record, *_ITEMS)) else _flattened(record)
    if "messages" in mapping(row, "conversation"):
        row |= row.pop("conversation")
        # Each reply may have the sources that it was drawn from.
        replies = [message for message in records(row["messages"]) if message.get("role") == "assistant"]
        row["context"] = [holder["context"] for holder in (row, *replies) if holder.get("context")] or None
    return read_row(row, place)


def _of_an_item(record: Record) -> Record:
    """A row of a cloud evaluation: the data, what the target made of it, and the graders' results."""
    sample = mapping(record, "sample")
    made = present(output=sample.get("output_text") or sample.get("output"), model=sample.get("model"))
    rest = without(sample, "output_text", "output", "model", "input")
    return mapping(pick(record, *_ITEMS)) | made | present(sample=rest, scores=record.get("results"))


def _flattened(record: Record) -> Record:
    """A row of `evaluate`: the data under `inputs.`, and what a target and evaluators made of it under `outputs.`."""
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
    return rest | given | made | present(scores=scores)


FORMAT = Format("azure", (*COLUMNS, *_ITEMS, "conversation"), matches, read)
