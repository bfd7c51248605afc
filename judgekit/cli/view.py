"""`judgekit view`: read and label runs in a browser."""

import secrets
import signal
import socket
import webbrowser
from contextlib import closing, suppress
from pathlib import Path
from threading import Thread
from typing import Annotated

from typer import Argument, Option

from judgekit.cli.output import complain
from judgekit.errors import InputError

DEFAULT_PORT = 8400
"""A browser keeps unsent answers by port, so a viewer that is started again should come back on the same one."""
_PORTS_TO_TRY = 20


def command(
    folder: Annotated[Path, Argument(metavar="RUN|FOLDER", help="A run, or a folder of runs.")] = Path("runs"),
    port: Annotated[
        int | None, Option(min=0, max=65535, metavar="N", help=f"By default {DEFAULT_PORT}, or the next that is free.")
    ] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    policy: Annotated[Path | None, Option(metavar="FILE", help="The release requirements for the gate's page.")] = None,
) -> None:
    """Read and label runs in a browser. It serves on this machine only, until Ctrl-C."""
    import uvicorn

    from judgekit.viewer.run_index import RunIndex
    from judgekit.viewer.site import Site

    if policy:
        from judgekit.decisions.policy import Policy
        from judgekit.utils import yamlfile

        yamlfile.load(policy, Policy)
    with closing(RunIndex(folder)) as index:
        listener = _listen(port)
        token = secrets.token_hex(16)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/"
        app = Site(index, policy).app(token)
        print(address, flush=True)
        complain("Anyone with this address and an account on this machine can read and label. Ctrl-C stops it.")
        # As after Ctrl-C, the runs' files are brought up to date before it ends.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if not no_browser:
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        config = uvicorn.Config(app, lifespan="off", ws="none", log_level="error", timeout_graceful_shutdown=2)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listen(port: int | None) -> socket.socket:
    if port is None:
        for candidate in range(DEFAULT_PORT, DEFAULT_PORT + _PORTS_TO_TRY):
            with suppress(OSError):
                return socket.create_server(("127.0.0.1", candidate))
    try:
        return socket.create_server(("127.0.0.1", port or 0))
    except OSError as error:
        raise InputError(f"Port {port} cannot be used ({error.strerror}). Give another --port.") from None
