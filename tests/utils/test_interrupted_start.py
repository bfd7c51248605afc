import asyncio
import threading

import pytest

from judgekit.utils.aio import run_sync


def test_ctrl_c_while_the_thread_starts_still_cancels_the_work(monkeypatch):
    begun, cancelled, start = threading.Event(), threading.Event(), threading.Thread.start

    async def work():
        begun.set()
        try:
            await asyncio.sleep(10)
        except asyncio.CancelledError:
            cancelled.set()
            raise

    def interrupted(thread):
        start(thread)
        begun.wait(10)
        raise KeyboardInterrupt

    monkeypatch.setattr(threading.Thread, "start", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run_sync(work())
    assert cancelled.wait(5)
