"""promptfoo's results, as JSON, JSON lines or CSV. Its assertions' verdicts are kept as metadata."""

import csv
import io
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from judgekit.errors import InputError
from judgekit.model.trace import Trace
from judgekit.readers.format import Format, Location
from judgekit.readers.formats.rows import read_row
from judgekit.readers.messages import is_message
from judgekit.readers.values import Record, mapping, parsed, pick, present, records, text

_OUTPUT_COLUMN = re.compile(r"\[([^\]\n]+)\] (.+)", re.DOTALL)
_VERDICT_IN_CELL = re.compile(
    r"\[(PASS|FAIL|ERROR)\] (?:\([^\n]*?\) )?(.*?)(?:\n\n(?:Pass|Fail) Reason: .*)?", re.DOTALL
)
_IN_A_TABLE = re.compile(r"(?i:Grader Reason)|\[(?:PASS|FAIL|ERROR)\] ")
_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_PROVIDER_ERROR = 2


def _results(record: Record) -> list[Record]:
    return records(pick(mapping(record, "results") or record, "results"))


def _is_result(record: Record) -> bool:
    return "raw" in mapping(record, "prompt") and not record.keys().isdisjoint(("vars", "testCase", "gradingResult"))


def matches(record: Record) -> bool:
    return _is_result(record) or any(map(_is_result, _results(record)[:1])) or "promptfoo_row" in record


def split(record: Record) -> Iterable[Record]:
    if "promptfoo_row" in record:
        return _row_results(record["promptfoo_row"])
    return _results(record) or [record]


def read(result: Record, place: Location) -> Trace:
    response, case, provider = mapping(result, "response"), mapping(result, "testCase"), result.get("provider")
    variables = mapping(result, "vars") or mapping(case, "vars")
    # `error` also holds why an assertion failed, which is no fault of the run.
    crashed = result.get("failureReason") == _PROVIDER_ERROR or not (response or result.get("gradingResult"))
    error = response.get("error") or (result.get("error") if crashed and response.get("output") is None else None)
    row = {
        "id": result.get("id"),
        "task_id": None if result.get("testIdx") is None else f"test-{result['testIdx']}",
        "task_key": text(variables or None),
        "input": mapping(result, "prompt").get("raw"),
        "output": _output(response.get("output")),
        "context": variables.get("context"),
        "expected_tools": next(
            (a.get("value") for a in records(case.get("assert")) if a.get("type") == "tool-call-f1"), None
        ),
        "model": _model(text(mapping(provider).get("id") if isinstance(provider, dict) else provider)),
        "error": error,
        "stop_reason": response.get("finishReason"),
        "cost_usd": result.get("cost") or None,
        "latency_ms": result.get("latencyMs") or None,
        "input_tokens": mapping(response, "tokenUsage").get("prompt"),
        "output_tokens": mapping(response, "tokenUsage").get("completion"),
        "metadata": present(
            description=pick(result, "description") or case.get("description"),
            vars=variables,
            provider=provider,
            prompt_label=mapping(result, "prompt").get("label"),
            response_metadata={key: value for key, value in mapping(response, "metadata").items() if key != "http"},
            scores=present(success=result.get("success"), score=result.get("score"), named=result.get("namedScores")),
        ),
    }
    # The rest is searched for lost calls, and these hold the calls that were expected.
    for key in ("testCase", "gradingResult", "vars"):
        result.pop(key, None)
    return read_row(row, place)


def _output(output: Any) -> Any:
    """Where the model called tools, the output is its calls, or its whole message."""
    listed = records(parsed(output))
    if listed and all(call.get("type") in ("function", "tool_use") or "functionCall" in call for call in listed):
        key = "tool_calls" if listed[0].get("type") == "function" else "content"
        return {"role": "assistant", key: listed}
    return output if output is None or is_message(output) or isinstance(output, dict) else text(output)


def _model(provider: str | None) -> str | None:
    """The model in an id such as `openai:chat:gpt-4o`. A script or an address does not say."""
    if not provider or ":" not in provider or re.match(r"(file|https?|exec|python|golang|wss?|webhook):", provider):
        return None
    return re.sub(r"^[\w-]+:(?:(?:chat|completion|messages|responses|converse):)?", "", provider)


def output_columns(table: bytes) -> list[str]:
    """The columns of a CSV export that hold a provider's outputs. Empty for any other table."""
    start = table[: 1 << 16].decode("utf-8-sig", "ignore")
    if "] " not in start or not _IN_A_TABLE.search(start):
        return []
    # A spreadsheet may have saved it with another separator. The right one gives the most columns.
    headers: list[list[str]] = []
    for separator in ",;\t":
        with suppress(csv.Error):
            headers.append(next(csv.reader(io.StringIO(start, newline=""), delimiter=separator, skipinitialspace=True)))
    return [name.strip() for name in max(headers, key=len, default=[]) if _OUTPUT_COLUMN.fullmatch(name.strip())]


def _row_results(row: Record) -> Iterable[Record]:
    """A row has the test's variables, and each provider's output, followed by its status in newer versions."""
    names, cells = list(row), [*row.values(), None]
    headings = [(at, found) for at, name in enumerate(names) if (found := _OUTPUT_COLUMN.fullmatch(name))]
    variables = {name: row[name] for name in names[: headings[0][0]]}
    for at, heading in headings:
        output, verdict = row[names[at]], cells[at + 1]
        if marked := _VERDICT_IN_CELL.fullmatch(output):
            verdict, output = marked.groups()
        if not output and verdict not in ("PASS", "FAIL", "ERROR"):
            raise InputError("a row of promptfoo's table has neither an output nor a status. Remove it.")
        # A heading has the prompt's template, or else only its label.
        prompt, filled = _PLACEHOLDER.subn(lambda name: row.get(name[1], name[0]), heading[2])
        yield {
            "prompt": {"raw": prompt if filled or not variables else text(variables), "label": heading[2]},
            "provider": heading[1],
            "vars": variables,
            "response": {"error": output or "failed"} if verdict == "ERROR" else {"output": output},
            "success": {"PASS": True, "FAIL": False}.get(str(verdict)),
        }


FORMAT = Format("promptfoo", ("results", "vars", "testCase", "promptfoo_row"), matches, read, split)
