"""Spread reading, checks and redaction over processes or a Dask cluster.

Workers compute and nothing else. One process talks to the judge and writes the run, which is why quotas and
budgets need no coordination, and why a worker that dies costs only the time to redo its batch.
"""

import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from judgekit.errors import InputError
from judgekit.grading.grader import Checked, Grader
from judgekit.plumbing import usercode
from judgekit.readers import Batch, Place, parse_batch

Shard = list[tuple[Place, Checked | str]]
"""Each record of a batch, checked, or else what is wrong with it."""

_MOST_DEATHS = 3


def check_batch(grader: Grader, batch: Batch) -> Iterator[tuple[Place, Checked | str]]:
    for place, found in parse_batch(batch):
        yield place, found if isinstance(found, str) else grader.check(found)


def check_batches(
    grader: Grader, batches: Iterable[Batch], workers: int, cluster: str | None
) -> Iterator[Iterable[tuple[Place, Checked | str]]]:
    """The batches' results in their own order, wherever they were computed."""
    if workers == 1 and cluster is None:
        yield from (check_batch(grader, batch) for batch in batches)
        return
    job = _pack(grader)
    with _dask(cluster) if cluster else _processes(workers) as (submit, width):
        pending: deque[tuple[Batch, Any]] = deque()
        for batch in batches:
            pending.append((batch, submit(job, batch)))
            if len(pending) > 3 * width:
                yield _result(job, *pending.popleft(), submit)
        while pending:
            yield _result(job, *pending.popleft(), submit)


def _pack(grader: Grader) -> bytes:
    import cloudpickle

    # A worker cannot import the user's own checks by name, and on another machine has no such file.
    for name, module in list(sys.modules.items()):
        if name.startswith(usercode.PREFIX):
            cloudpickle.register_pickle_by_value(module)
    return bytes(cloudpickle.dumps(grader))


_unpack: Callable[[bytes], Grader] = lru_cache(maxsize=1)(pickle.loads)


def _shard(job: bytes, batch: Batch) -> Shard:
    return list(check_batch(_unpack(job), batch))


Submit = Callable[[bytes, Batch], Any]


def _result(job: bytes, batch: Batch, future: Any, submit: Submit) -> Shard:
    from concurrent.futures import BrokenExecutor

    for _ in range(_MOST_DEATHS):
        try:
            return list(future.result())
        except BrokenExecutor:
            future = submit(job, batch)
    raise InputError("workers keep dying on the same records, perhaps for want of memory. Try fewer --workers.")


@contextmanager
def _processes(workers: int) -> Iterator[tuple[Submit, int]]:
    from loky import get_reusable_executor

    def submit(job: bytes, batch: Batch) -> Any:
        # The pool is replaced here if one of its workers has died.
        return get_reusable_executor(workers).submit(_shard, job, batch)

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
        yield (lambda job, batch: client.submit(_shard, job, batch, pure=False)), threads
