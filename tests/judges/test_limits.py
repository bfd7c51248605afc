import asyncio
import time

from judgekit.judges.limits import PrioritySemaphore, RateLimiter


def test_no_minute_holds_more_tokens_than_the_quota():
    async def send_all():
        pace, sent = RateLimiter(None, 1000, minute=0.2), []

        async def send():
            await pace.turn(300)
            sent.append(time.monotonic())

        await asyncio.gather(*(send() for _ in range(9)))
        return sent

    sent = asyncio.run(send_all())
    assert all(later - earlier >= 0.19 for earlier, later in zip(sent, sent[3:], strict=False))


def test_the_lowest_rank_is_served_first():
    async def served():
        slots, order = PrioritySemaphore(1), []

        async def use(rank):
            await slots.acquire(rank)
            order.append(rank)
            await asyncio.sleep(0)
            slots.release()

        await asyncio.gather(*map(use, [5, 9, 2, 7, 2]))
        return order

    assert asyncio.run(served()) == [5, 2, 2, 7, 9]
