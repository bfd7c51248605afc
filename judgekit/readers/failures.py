"""The errors that results report in the forms that programs print. Many harnesses have no other way to flag one."""

import re
from typing import Any, TypedDict

import msgspec

from judgekit.model.vocabulary import FAILURE, SUCCESS_FLAGS, is_no_error
from judgekit.readers.values import Record, integer, literal, mapping, pick, text

_ERROR_TEXT = re.compile(
    r"""\s*(?:
        (?i:error) (?: : | $ | \ \w+ing\b | \ occurred | \ code: | \ - | \ \d{3,}\b )  # but not "Error rate: 2%"
      | (?:\w{1,20}\ )? [\w.]{0,60} (?:Error|Exception):                               # "ValueError:", "SQL Error:"
      | An\ error\ occurred | Traceback\ \(most\ recent | <tool_use_error> | <error> | \[(?i:error)\] | fatal:
      | Failed\ to\ [a-z][^\n.:]{0,80}:\s | Permission\ denied
      | (?:Command|Request|Tool(?:\ call|\ execution)?)\ (?:failed|timed\ out)
      | (?i: (?:(?:command|process)\ )? exit(?:ed\ with)?[\ _](?:code|status) ) :?\ -?[1-9] | <returncode>-?[1-9]
      | (?:Command|Output):\ (?s:.*) \nExit\ Code:\ -?[1-9]\d* (?:\n[A-Z][\w\ ]+:\ .*){1,3} \s*$  # Gemini CLI's shell
      | HTTP (?:/[\d.]+ | \ Error)? \ [45]\d\d\b
      | [45]\d\d:?\ (?: Bad\ (?:Request|Gateway) | Unauthorized | Forbidden | Not\ Found | Too\ Many\ Requests
          | Internal\ Server | Service\ Unavailable | Gateway\ Timeout | (?:Client|Server)\ Error )
    )""",
    re.VERBOSE,
)
# What is left to go by in JSON that was cut short.
_ERROR_FIRST = re.compile(r'\{\s*"error":\s*(?:"[^"]|\{\s*"|true)')
_MESSAGES = ("error", "error_message", "errorMessage")
_FLAGS = ("error", "isError", "is_error")
_HTTP_STATUSES = ("status_code", "statusCode", "http_status", "httpStatus")
_EXIT_CODES = ("exit_code", "exitCode", "returncode", "return_code", "exit_status")
_WRAPPERS = ("result", "response", "outcome", "metadata")
_SIGNS = (
    *_MESSAGES,
    "exception",
    *_FLAGS[1:],
    *SUCCESS_FLAGS,
    *_HTTP_STATUSES,
    *_EXIT_CODES,
    *_WRAPPERS,
    "errors",
    "code",
    "type",
)
# An object with no other keys is about the call. With others, `"status": "failed"` may describe a payment.
_ENVELOPE = {*_SIGNS, "status", "message", "msg", "detail", "details", "reason", "title", "data", "content", "output"}
_ENVELOPE |= {"stdout", "stderr", "url", "headers", "body", "error_code", "request_id", "retryable", "retry_after"}

# Most results are data. Decoding only these keys tells so in a fraction of the time.
_Signs = TypedDict("_Signs", dict.fromkeys(("status", *_SIGNS), Any), total=False)  # type: ignore[misc]
_status_fields_in = msgspec.json.Decoder(_Signs).decode
_ANY_SIGN = re.compile(f"['\"](?:status|{'|'.join(_SIGNS)})['\"]:")


def failure(result: Any) -> str | None:
    """The error that a result reports, if it does."""
    if isinstance(result, str):
        failed = _spells_error(result) if result.lstrip().startswith("{") else _ERROR_TEXT.match(result)
        return result if failed else None
    if isinstance(result, dict):
        return _message(result) or (text(result) if _signals_error(result) else None)
    # The Responses API lists the outcome of each shell command.
    if isinstance(result, list) and any(_signals_error(mapping(item, "outcome")) for item in result):
        return text(result)
    return None


def says_failed(status: Any) -> bool:
    """Whether the status of a call, as its harness recorded it, means that it did not do its work."""
    return isinstance(status, str) and bool(FAILURE.fullmatch(status) or status.lower() in ("cancelled", "canceled"))


def flagged_error(call: Record) -> Any:
    """The error that a harness recorded on a call itself, or a flag that it had one."""
    return call.get("error") or call.get("is_error") or says_failed(call.get("status"))


def is_http_error(status: Any) -> bool:
    return 400 <= (integer(status) or 0) < 600


def _spells_error(result: str) -> bool:
    """Whether a text that starts like an object reports an error, in JSON, in Python or cut short."""
    try:
        fields: Any = _status_fields_in(result)
    except (ValueError, RecursionError):
        spelt = literal(result) if _ANY_SIGN.search(result) else result
        return bool(_ERROR_FIRST.match(result.lstrip()) if isinstance(spelt, str) else failure(spelt))
    status = fields.get("status")
    if isinstance(status, str) and not (FAILURE.fullmatch(status) or status.isdecimal()):
        del fields["status"]
    if not fields:
        return False
    spelt = literal(result)
    return isinstance(spelt, dict) and failure(spelt) is not None


def _message(result: Record) -> str | None:
    error = pick(result, *_MESSAGES)
    return text(error) if isinstance(error, str | dict) and not is_no_error(error) else None


def _signals_error(result: Record) -> bool:
    status = str(pick(result, "status", "type")).lower()
    if any(result.get(key) is True for key in _FLAGS) or any(result.get(key) is False for key in SUCCESS_FLAGS):
        return True
    if result.get("status") == "error" or integer(pick(result, *_EXIT_CODES)):
        return True
    if any(is_http_error(result.get(key)) for key in _HTTP_STATUSES):
        return True
    if result.keys() == {"output"}:  # how Gemini wraps a tool's text
        return failure(result["output"]) is not None
    if not result or not result.keys() <= _ENVELOPE:
        return False
    if FAILURE.fullmatch(status) or not is_no_error(result.get("exception")):
        return True
    if is_http_error(result.get("status")) or is_http_error(result.get("code")):
        return True
    if isinstance(result.get("errors"), list) and result["errors"] and not pick(result, "data", "result"):
        return True
    return any(failure(result.get(key)) for key in _WRAPPERS)
