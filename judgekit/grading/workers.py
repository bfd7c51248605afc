"""Spread reading, checks and redaction over processes or a Dask cluster.

A worker reads its own stretch of a large file and writes its own traces, wherever it can reach the input and the run's
folder. One process talks to the judge and publishes the run, which is why quotas and budgets need no coordination, and
why a worker that dies costs only the time to redo its part.
"""

import os
import pickle
import secrets
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple, cast

from judgekit.errors import InputError
from judgekit.grading.grader import Checked, Grader
from judgekit.readers import Batch, Location, parse_batch
from judgekit.readers.chunks import Chunk
from judgekit.readers.parsing import RawRecord
from judgekit.utils import usercode

_MOST_DEATHS = 3

Found = tuple[Location, Checked | str]
"""A record, checked, or else what is wrong with it."""


class Shard(NamedTuple):
    records: Iterable[Found]
    traces: Path | None = None
    """Where a worker has written the traces of the checked records, a line each."""


def check_batch(grader: Grader, batch: Iterable[RawRecord]) -> Iterator[Found]:
    for place, found in parse_batch(batch):
        yield place, found if isinstance(found, str) else grader.check(found)


def check_batches(
    grader: Grader, parts: Iterable[Batch | list[Chunk]], workers: int, cluster: str | None, outbox: Path | None
) -> Iterator[Shard]:
    """The results in the order of the input, wherever they were computed. Workers may write traces in `outbox`."""
    if workers == 1 and cluster is None:
        yield from (Shard(check_batch(grader, cast("Batch", batch))) for batch in parts)
        return
    job = _pack(grader)
    with _dask(cluster) if cluster else _processes(workers) as (submit, width):
        pending: deque[_Errand] = deque()
        for part in _numbered(parts, submit):
            pending.append(_Errand(submit, part, partial(_shard, job, outbox)))
            if len(pending) > 3 * width:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _numbered(parts: Iterable[Batch | list[Chunk]], submit: "Submit") -> Iterator[Batch | Chunk]:
    """Ids and problems go by line numbers, so workers first count the lines of each stretch."""
    for part in parts:
        if isinstance(part[0], RawRecord):
            yield part
            continue
        lines = records = 0
        for errand in [_Errand(submit, stretch, Chunk.measure) for stretch in part]:
            yield errand.part._replace(lines_before=lines, records_before=records)
            more_lines, more_records = errand.result()
            lines, records = lines + more_lines, records + more_records


def _pack(grader: Grader) -> bytes:
    import cloudpickle

    # A worker cannot import the user's own checks by name, and on another machine has no such file.
    for name, module in list(sys.modules.items()):
        if name.startswith(usercode.PREFIX):
            cloudpickle.register_pickle_by_value(module)
    return bytes(cloudpickle.dumps(grader))


_unpack: Callable[[bytes], Grader] = lru_cache(maxsize=1)(pickle.loads)


def _shard(job: bytes, outbox: Path | None, part: Batch | Chunk) -> Shard:
    found = list(check_batch(_unpack(job), part.records() if isinstance(part, Chunk) else part))
    if not (outbox and os.access(outbox, os.W_OK)):
        return Shard(found)
    with (path := outbox / secrets.token_hex(8)).open("wb") as file:
        for number, (place, checked) in enumerate(found):
            if isinstance(checked, Checked):
                file.writelines((checked.trace, b"\n"))
                found[number] = place, checked._replace(trace=checked.trace if checked.questions else b"", stored=True)
    return Shard(found, path)


Submit = Callable[..., Any]


class _Errand:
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
