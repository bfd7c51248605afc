"""The formats that judgekit reads, one module each."""

from judgekit.readers.format import Format, LogFormat
from judgekit.readers.formats import chat, flat, native, tau_bench
from judgekit.readers.values import Record

# The first that matches a record reads it, so the general ones come last.
_IN_ORDER: list[Format | LogFormat] = [
    tau_bench.FORMAT,
    native.FORMAT,
    chat.FORMAT,
    flat.FORMAT,
]
FORMATS = {format.name: format for format in _IN_ORDER}


def detect(record: Record) -> Format | LogFormat | None:
    for format in _IN_ORDER:
        if format.matches(record):
            return format
    return None
