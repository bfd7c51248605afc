"""Secrets in the columns of a table that is written as text."""

import re
from collections.abc import Iterator

from judgekit.redaction.held import SecretSpan, secrets_in_value
from judgekit.redaction.names import meaning

_LINE_END = re.compile(r'\n|\\+n|": ?"')
_ROW = re.compile(r"""((?:(?!\\+[rn]|"(?:\}|, "))[^\r\n]){0,1000}+)(?:\r?\n|(?:\\+r)?\\+n)?""")


def in_table(text: str, at: int) -> Iterator[SecretSpan]:
    """The cells under a heading such as `password`, in CSV, Markdown or a database's output."""
    lead = _LINE_END.split(text[max(0, at - 300) : at])[-1]
    rows = _ROW.finditer(text, at - len(lead))
    header, divider = next(rows)[1], "\\t" if text[at] == "\\" else text[at]
    headings = header.split(divider)
    if not all(re.fullmatch(r" *(?:[\w-]+(?: [\w-]+)?)? *", heading) for heading in headings) or ", " in header:
        return
    names = [meaning(heading.strip()) for heading in headings]
    for row in rows:
        cells, start = row[1].split(divider), row.start()
        if re.fullmatch("[-+|: ]+", row[1]):
            continue
        if len(cells) != len(names):
            return
        for name, cell in zip(names, cells, strict=True):
            first = start + len(cell) - len(cell.lstrip(' "'))
            yield from secrets_in_value(name, text, first, first + len(cell.strip(' "')))
            start += len(cell) + len(divider)
        yield SecretSpan("", row.start(), row.end())
