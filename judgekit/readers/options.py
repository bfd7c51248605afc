"""The keywords that say how files are to be read."""

from collections.abc import Mapping
from typing import Annotated, TypedDict

from judgekit.utils.keywords import About


class EncodingOption(TypedDict, total=False):
    encoding: Annotated[str | None, About("The encoding of CSV files, such as cp1252. Default: UTF-8.", "NAME")]


class ReadOptions(EncodingOption, total=False):
    format: Annotated[
        str | None,
        About("The traces' format, a mapping, or your own reader. Default: detect it.", "NAME|FILE.yaml|FILE.py:NAME"),
    ]
    columns: Annotated[
        Mapping[str, str] | None,
        About("The column or key that holds a field, as in output='Bot reply'.", "FIELD=NAME...", flags="--column"),
    ]
    unit: Annotated[
        str | None,
        About(
            "Where traces share a conversation's id: join them, grade each turn with its past, or each trace alone. "
            "Default: as the run was graded before, or else conversation.",
            "conversation|turn|trace",
        ),
    ]
