"""Writing a run's files again, so that other programs too see the answers that were saved in it."""

import gc
import subprocess
import sys
from pathlib import Path
from threading import Event, Lock, Thread

from judgekit.errors import InputError
from judgekit.runs.run import Run
from judgekit.store.snapshot import is_behind

_PAUSE = 2.0
"""Seconds, so that the answers to one trace are mostly written together."""


class Refresher:
    """It works in another process, since writing a large run takes seconds in which the pages must go on."""

    def __init__(self, run: Path) -> None:
        self._run, self._due, self._closing = run, Event(), Event()
        self.problem = ""
        """Why the files are not written yet, if the last try failed."""
        self._thread, self._starting = Thread(target=self._work, daemon=True), Lock()

    def wake(self) -> None:
        self._due.set()
        with self._starting:
            if not self._thread.is_alive():
                self._thread.start()

    def close(self) -> None:
        """Try once more. If that fails, the next command that writes to the run brings its files up to date."""
        self._closing.set()
        self._due.set()
        if self._thread.is_alive():
            self._thread.join()

    def _work(self) -> None:
        closing = False
        while not closing and self._due.wait():
            closing = self._closing.wait(3 * _PAUSE if self.problem else _PAUSE)
            self._due.clear()
            try:
                self.problem = self._refresh() if is_behind(self._run) else ""
            except (InputError, OSError) as error:
                self.problem = str(error)
            if self.problem or self._closing.is_set():
                self._due.set()

    def _refresh(self) -> str:
        # -P keeps modules in the working folder from standing in for real ones.
        command = [sys.executable, "-P", "-m", __name__, str(self._run)]
        done = subprocess.run(command, capture_output=True, text=True, start_new_session=True, check=False)
        if not done.returncode:
            return ""
        lines = done.stderr.strip().splitlines()
        return lines[-1] if lines else "It was interrupted."


def main(folder: str) -> None:
    from filelock import Timeout

    # As in the command line: records hold no cycles.
    gc.set_threshold(50_000)
    run = Run(folder)
    try:
        with run.in_background():
            from judgekit.review.importing import import_labels

            import_labels(run)
    except Timeout:
        sys.exit("Another judgekit command is writing to this run.")
    except (InputError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(sys.argv[1])
