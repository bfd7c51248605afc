"""The shell of every page: one file, which the browser forbids to load anything, or to send it elsewhere."""

from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from html import escape
from pathlib import Path

import msgspec

_ASSETS = Path(__file__).with_name("assets")


def asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def is_page(path: Path) -> bool:
    return path.suffix.lower() in (".html", ".htm")


def embedded(data: object) -> bytes:
    """JSON that cannot end the script element that holds it."""
    return msgspec.json.encode(data).replace(b"<", b"\\u003c")


def document(
    title: str, body: str, *, styles: str = "", scripts: Sequence[str] = (), data: object = None, served: bool = False
) -> bytes:
    """A page with base.css and `styles`. `body` is trusted HTML, and `data` is the JSON in the element #data.

    Only the style and scripts given here take effect: `style` attributes and event attributes do not. Only a page
    that is `served` may talk to its own server.
    """
    style, script = asset("base.css") + styles, "\n".join(scripts)
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    policy += "; connect-src 'self'" if served else ""
    before, after = (
        part.format(title=escape(title), policy=policy, style=style, body=body, script=script).encode()
        for part in asset("document.html").split("{data}")
    )
    return b"".join((before, embedded(data), after))


def _digest(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
