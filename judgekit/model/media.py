"""Images, audio and documents. A trace holds each as a `data:` URL, or as a reference to what it does not hold."""

import base64
import binascii
import re
import string

ELSEWHERE = "attachment:"
"""Opens the reference to a file that is not an image. Any other link is to an image."""
EMBEDDED = ("data:image/", "data:audio/", "data:video/", "data:application/pdf")
AUDIO_FORMATS = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mpeg": "mp3", "audio/mp3": "mp3"}
"""Those that a request to a judge can carry."""
ONLY_NOTES = re.compile(r"(?:\(\w+\)\n?)*")
"""The text of a message that has nothing but attachments, such as `(audio)`."""

# How each kind of file opens, in base64.
_OPENINGS = {
    "iVBORw0KGg": "image/png",
    "/9j/": "image/jpeg",
    "R0lGOD": "image/gif",
    "JVBERi0": "application/pdf",
    "SUQz": "audio/mpeg",
    "T2dnUw": "audio/ogg",
    "ZkxhQ": "audio/flac",
    "GkXfo": "video/webm",
}
_RIFF = {b"WEBP": "image/webp", b"WAVE": "audio/wav"}
_STANDARD = str.maketrans("-_", "+/", string.whitespace)
_SHORTEST = 64
# A token or a signature may be long too, but hardly this long.
_SURELY_A_FILE = 10_000
_AS_ONE_LETTER = bytes.maketrans(
    *((chars := f"{string.ascii_letters}{string.digits}+/_-\\".encode()), b"a" * len(chars))
)
_BLOB = re.compile(
    r"(?P<before>\\n)?(?:data:(?P<type>[\w.+-]+/[\w.+-]+)(?:;[\w=.-]+){0,3};base64,)?"
    r"(?<![A-Za-mo-z0-9+/_-])(?P<data>(?:(?:[\w+/-]{64,76}+(?:\r?\n|(?:\\r)?\\n)){2,}+[\w+/-]*+|[\w+/-]{64,}+)={0,2})",
    re.ASCII,
)
_NAMED_TYPE = re.compile(r"\b(?:(?:image|audio|video)/[\w.+-]+|application/pdf)")


def is_image(url: str) -> bool:
    return url.startswith("data:image/") or not url.startswith(("data:", ELSEWHERE))


def media_type(url: str) -> str:
    """Empty for a reference."""
    return re.split("[;,]", url[5:105], maxsplit=1)[0] if url.startswith("data:") else ""


def type_by_content(data: str) -> str | None:
    opening = data[:16].translate(_STANDARD)
    if opening.startswith("UklGR"):
        return _RIFF.get(_decoded(opening)[8:12])
    return next((kind for start, kind in _OPENINGS.items() if opening.startswith(start)), None)


def data_url(kind: str, data: str) -> str:
    """Python's libraries often write the URL-safe alphabet, which providers refuse."""
    return f"data:{kind};base64,{data.translate(_STANDARD)}"


def text_in(url: str) -> str | None:
    """What an embedded text file says."""
    if media_type(url).startswith(("text/", "application/json")) and ";base64," in url[:200]:
        return _decoded(url.partition(",")[2]).decode(errors="replace")
    return None


def _decoded(data: str) -> bytes:
    try:
        return base64.b64decode(data + "==")
    except (binascii.Error, ValueError):
        return b""


def set_apart(text: str, found: list[str]) -> str:
    """The text with a note in place of each file that it holds as base64. The files are added to `found`."""
    # Few texts have so long a word, and this is far quicker than the pattern.
    if b"a" * _SHORTEST not in text.encode(errors="replace").translate(_AS_ONE_LETTER):
        return text
    named = _NAMED_TYPE.search(text)

    def noted(blob: re.Match[str]) -> str:
        data = blob["data"].replace("\\r", "").replace("\\n", "")
        kind = type_by_content(data) or blob["type"]
        if not kind and len(data) > (4 * _SHORTEST if named else _SURELY_A_FILE) and _is_binary(data):
            kind = named[0] if named else "application/octet-stream"
        if not kind:
            return blob[0]
        found.append(data_url(kind, data))
        return f"{blob['before'] or ''}({kind})"

    count = len(found)
    shown = _BLOB.sub(noted, text.replace("\\/", "/"))
    return shown if len(found) > count else text


def _is_binary(data: str) -> bool:
    """As opposed to hexadecimal, a sequence of genes or a ruled line."""
    sample = data[:_SURELY_A_FILE]
    return all(re.search(kind, sample) for kind in ("[G-Z]", "[g-z]", "[0-9]"))
