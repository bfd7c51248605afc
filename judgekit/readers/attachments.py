"""An image, a recording or a document in a message, in any vendor's spelling."""

import mimetypes
import re
from functools import lru_cache
from typing import Any

from judgekit.model.media import ELSEWHERE, EMBEDDED, data_url, media_type, type_by_content
from judgekit.readers.values import Record, mapping, text
from judgekit.utils.loose_values import as_list

IMAGES = ("image", "image_url", "input_image", "output_image", "image_file", "computer_screenshot")
AUDIO = ("audio", "input_audio", "output_audio", "audio_url")
FILES = ("file", "input_file", "document", "video", "video_url", "blob", "uri", "media", *AUDIO)
# Gemini and Bedrock name a part by its key.
_KEYS = {
    **{kind: kind for kind in ("image", "document", "video", "audio")},
    **dict.fromkeys(("inline_data", "inlineData", "file_data", "fileData"), "file"),
}
_HOLDERS = (*IMAGES, *FILES, *_KEYS, "source", "content", "s3Location")
_COLUMNS = re.compile(r"(?:input_)?(?:image|audio|video|pdf|screenshot|attachment)(?:_(?:url|path|file|base64))?s?")
_TYPES = ("media_type", "mime_type", "mimeType", "mediaType", "mime")
_CONTENTS = ("data", "base64", "bytes", "file_data", "content", "image", "audio", "video", "document")
_LINKS = ("image_url", "url", "uri", "path", "file_url", "file_uri", "fileUri", "file_id", "audio_url", "video_url")


def take_files(record: Record) -> list[Record]:
    """Take out the media that stand beside a row's input, as parts of a message. An `image` may be a container's."""
    parts = []
    for key in _media_columns(tuple(record)):
        files = [one if isinstance(one, dict) else {"data": one} for one in as_list(record[key])]
        if files and all(_is_media(_first(_flattened(one), *_CONTENTS, *_LINKS)) for one in files):
            parts += [one | {"type": "image" if "image" in key else "file"} for one in files]
            del record[key]
    return parts


@lru_cache(maxsize=256)
def _media_columns(keys: tuple[str, ...]) -> list[str]:
    return list(filter(_COLUMNS.fullmatch, keys))


def _is_media(given: str) -> bool:
    kind = media_type(given) or type_by_content(given) or mimetypes.guess_type(given[:2000].partition("?")[0])[0]
    return f"data:{kind}".startswith(EMBEDDED) or given.startswith(("http://", "https://"))


def kind_of(part: Record) -> str | None:
    """None for a part that is no attachment."""
    if (kind := part.get("type")) is not None:
        return kind if kind in IMAGES or kind in FILES else None
    return next((kind for key, kind in _KEYS.items() if isinstance(part.get(key), dict)), None)


def read_attachment(part: Record, kind: str) -> tuple[str | None, str | None]:
    """The words that came with it, such as a transcript; and its URL, unless it is only words."""
    about = _flattened(part)
    transcript = _first(about, "transcript")
    source = mapping(part, "source")
    if source.get("type") == "text" or part.get("source_type") == "text":
        return text(source.get("data") or part.get("text")), None
    named = _first(about, *_TYPES) or _type_of_format(about, kind)
    is_image = kind in IMAGES or named.startswith("image/")
    given, link = _first(about, *_CONTENTS), _first(about, *_LINKS)
    # Base64 has neither a colon nor a full stop.
    if given and not {":", "."} & set(given[:300]):
        guess = "image/png" if is_image else "application/octet-stream"
        return transcript, data_url(_first(about, *_TYPES) or type_by_content(given) or named or guess, given)
    url = link or given
    if url.startswith("data:") or (is_image and url):
        return transcript, url
    return transcript, None if transcript and not url else ELSEWHERE + (url or kind)


def _flattened(part: Record, depth: int = 0) -> Record:
    """Vendors nest the same few fields at different depths."""
    fields = dict(part)
    for key in _HOLDERS:
        if depth < 3 and isinstance(part.get(key), dict):
            fields |= _flattened(part[key], depth + 1)
    return fields


def _first(about: Record, *keys: str) -> str:
    values: Any = map(about.get, keys)
    return next((value for value in values if value and isinstance(value, str)), "")


def _type_of_format(about: Record, kind: str) -> str:
    name = f"file.{about['format']}" if about.get("format") else _first(about, "filename")
    found = mimetypes.guess_type(name)[0] or ("audio/pcm" if kind in AUDIO else "")
    return found.replace("/x-wav", "/wav")
