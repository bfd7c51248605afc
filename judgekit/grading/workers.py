"""Spread reading, checks and redaction over processes or a Dask cluster.

A worker reads its own chunk of a large file, and writes and tallies its own traces, wherever it can reach the input
and the run's folder. One process talks to the judge and commits the run, which is why quotas and budgets need no
coordination, and why a worker that dies costs only the time to redo its part.
"""

import os
import pickle
import secrets
import shutil
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple, cast

from judgekit.errors import InputError
from judgekit.grading.grader import Checked, Grader
from judgekit.readers import Batch, Location
from judgekit.readers.chunks import Chunk
from judgekit.readers.parsing import RawRecord
from judgekit.readers.turns import Turn, traces_or_turns
from judgekit.store.segments import SegmentWriter, tally_of
from judgekit.utils import usercode

_MOST_DEATHS = 3
_COPIES_AT_ONCE = 8

Found = tuple[Location, Checked | Turn | str]
"""A record, checked or waiting for the rest of its conversation, or else what is wrong with it."""


class TraceFile(NamedTuple):
    """The traces of a worker's checked records, a line each, on their way into the run."""

    path: Path
    lengths: list[int]
    appender: "_Appender | None" = None

    def append_to(self, writer: SegmentWriter, kept: list[bool]) -> None:
        offset = writer.reserve_traces(list(compress(self.lengths, kept)))
        if self.appender:
            self.appender.add(_Copy(self.path, writer.traces_path.absolute(), offset, None if all(kept) else kept))


class Shard(NamedTuple):
    records: Iterable[Found]
    traces: TraceFile | None = None
    tally: bytes | None = None
    """Of the checked records, where no judge is to come."""


def check_batch(grader: Grader, unit: str, batch: Iterable[RawRecord]) -> Iterator[Found]:
    for place, found in traces_or_turns(batch, unit):
        yield place, found if isinstance(found, str | Turn) else grader.check(found)


def check_batches(
    grader: Grader,
    unit: str,
    parts: Iterable[Batch | list[Chunk]],
    workers: int,
    cluster: str | None,
    outbox: Path | None,
) -> Iterator[Shard]:
    """The results in the order of the input, wherever they were computed. Workers may write traces in `outbox`."""
    if workers == 1 and cluster is None:
        yield from (Shard(check_batch(grader, unit, cast("Batch", batch))) for batch in parts)
        return
    job = _pack(grader)
    with _dask(cluster) if cluster else _processes(workers) as (submit, width):
        pending: deque[_RemoteCall] = deque()
        appender = _Appender(submit)

        def next_shard() -> Shard:
            shard: Shard = pending.popleft().result()
            return shard._replace(traces=shard.traces and shard.traces._replace(appender=appender))

        for part in _numbered(parts, submit):
            pending.append(_RemoteCall(submit, part, partial(_shard, job, unit, outbox)))
            if len(pending) > 3 * width:
                yield next_shard()
        while pending:
            yield next_shard()
        appender.finish()


def _numbered(parts: Iterable[Batch | list[Chunk]], submit: "Submit") -> Iterator[Batch | Chunk]:
    """Ids and problems go by line numbers, so workers first count the lines of each chunk."""
    for part in parts:
        if isinstance(part[0], RawRecord):
            yield part
            continue
        lines = records = 0
        for task in [_RemoteCall(submit, chunk, Chunk.measure) for chunk in part]:
            yield task.part._replace(lines_before=lines, records_before=records)
            more_lines, more_records = task.result()
            lines, records = lines + more_lines, records + more_records


def _pack(grader: Grader) -> bytes:
    import cloudpickle

    # A worker cannot import the user's own checks by name, and on another machine has no such file.
    for name, module in list(sys.modules.items()):
        if name.startswith(usercode.PREFIX):
            cloudpickle.register_pickle_by_value(module)
    return bytes(cloudpickle.dumps(grader))


_unpack: Callable[[bytes], Grader] = lru_cache(maxsize=1)(pickle.loads)


def _shard(job: bytes, unit: str, outbox: Path | None, part: Batch | Chunk) -> Shard:
    grader = _unpack(job)
    found = list(check_batch(grader, unit, part.records() if isinstance(part, Chunk) else part))
    checked = [one for _, one in found if isinstance(one, Checked)]
    is_written = bool(outbox and os.access(outbox, os.W_OK))
    if not checked or not (is_written or grader.privacy.no_content):
        return Shard(found)

    traces = None
    if outbox:
        traces = TraceFile(outbox / secrets.token_hex(8), [len(one.trace) + 1 for one in checked])
        with traces.path.open("wb") as file:
            file.writelines(piece for one in checked for piece in (one.trace, b"\n"))
    for number, (location, one) in enumerate(found):
        if isinstance(one, Checked):
            found[number] = location, one._replace(trace=one.trace if one.questions else b"", stored=True)
    tally = None if grader.has_judge else tally_of([one.grade for one in checked], grader.scoring.criteria)
    return Shard(found, traces, tally)


class _Copy(NamedTuple):
    source: Path
    target: Path
    offset: int
    kept: list[bool] | None
    """Which lines, if not all."""


class _Appender:
    """Has workers move their traces into the run's file. They take turns, since a network drive may lose writes that
    two machines make to one page.
    """

    def __init__(self, submit: "Submit") -> None:
        self._submit, self._waiting = submit, list[_Copy]()
        self._running: _RemoteCall | None = None

    def add(self, copy: _Copy) -> None:
        self._waiting.append(copy)
        if len(self._waiting) >= _COPIES_AT_ONCE:
            self._start()

    def finish(self) -> None:
        while self._waiting or self._running:
            self._start()

    def _start(self) -> None:
        if self._running:
            try:
                self._running.result()
            except FileNotFoundError:
                # That worker cannot reach the run's folder.
                _copy_all(self._running.part)
        self._running = _RemoteCall(self._submit, self._waiting, _copy_all) if self._waiting else None
        self._waiting = []


def _copy_all(copies: list[_Copy]) -> None:
    """It may be done again after a worker's death: a source is removed only once it is in place."""
    with copies[0].target.open("r+b") as target:
        for copy in (copy for copy in copies if copy.source.exists()):
            target.seek(copy.offset)
            with copy.source.open("rb") as source:
                if copy.kept is None:
                    shutil.copyfileobj(source, target, 1 << 20)
                else:
                    target.writelines(compress(source, copy.kept))
            target.flush()
            os.fsync(target.fileno())
            copy.source.unlink()


Submit = Callable[..., Any]


class _RemoteCall:
    """Work on one part of the input, which is sent again if its worker dies."""

    def __init__(self, submit: Submit, part: Any, work: Callable[[Any], Any]) -> None:
        self.part, self._submit, self._work = part, submit, work
        self._future = submit(work, part)

    def result(self) -> Any:
        from concurrent.futures import BrokenExecutor

        for _ in range(_MOST_DEATHS):
            try:
                return self._future.result()
            except OSError:
                if not isinstance(self.part, Chunk):
                    raise
                # The worker cannot reach the file, so it is read here.
                if self._work is Chunk.measure:
                    return self.part.measure()
                self.part = list(self.part.records())
            except BrokenExecutor:
                pass
            self._future = self._submit(self._work, self.part)
        raise InputError("workers keep dying on the same records, perhaps for want of memory. Try fewer --workers.")


@contextmanager
def _processes(workers: int) -> Iterator[tuple[Submit, int]]:
    from loky import get_reusable_executor

    def submit(work: Callable[[Any], Any], part: Any) -> Any:
        # The pool is replaced here if one of its workers has died.
        return get_reusable_executor(workers).submit(work, part)

    try:
        yield submit, workers
    finally:
        get_reusable_executor(workers).shutdown(kill_workers=True)


@contextmanager
def _dask(address: str) -> Iterator[tuple[Submit, int]]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--cluster needs Dask. In the checkout, run: pip install ".[cluster]"') from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--cluster {address}: {error}. Give the address that `dask scheduler` printed.") from None
    with client:
        threads = max(2, sum(client.nthreads().values()))
        # Packed, since Dask would otherwise search a batch for tasks of its own.
        yield (lambda work, part: client.submit(_call, pickle.dumps(partial(work, part)), pure=False)), threads


def _call(work: bytes) -> Any:
    return pickle.loads(work)()
