"""What the formats that only wrap a conversation, or an input and an output, have in common."""

from judgekit.errors import InputError
from judgekit.model.trace import Trace
from judgekit.readers.format import Location
from judgekit.readers.formats import chat, flat
from judgekit.readers.refusals import no_answers
from judgekit.readers.values import Record


def is_row(record: Record) -> bool:
    return chat.matches(record) or (not record.keys().isdisjoint(flat.OUTPUTS) and flat.matches(record))


def read_row(row: Record, place: Location) -> Trace:
    if chat.matches(row):
        return chat.read(row, place)
    if row.keys().isdisjoint(flat.OUTPUTS):
        raise InputError(no_answers(row))
    return flat.read(row, place)
