import pytest

from tests.support.judged import chats, statuses


@pytest.mark.parametrize("damage", ["header", "middle", "cut"])
def test_a_damaged_cache_costs_requests_but_not_grades(direct, damage):
    def script(asked):
        return "no" if "7 " in asked.record else "yes"

    before = statuses(direct.grade(chats(150), script=script))
    path = direct.out / "cache.sqlite"
    data, half = path.read_bytes(), path.stat().st_size // 2048 * 1024
    damaged = {"header": b"x" * 99 + data[99:], "middle": data[:half] + b"\xff" * 1024 + data[half + 1024 :]}
    path.write_bytes(damaged.get(damage, data[:half]))
    direct.requests.clear()
    run = direct.grade(chats(150))
    assert statuses(run) == before
    assert "damaged" in run.manifest.notes[0]
    assert damage != "middle" or len(direct.requests) < 50


def test_runs_can_share_a_cache(direct, tmp_path):
    for name in "ab":
        direct.grade(out=tmp_path / name, cache=tmp_path / "shared.sqlite")
    assert len(direct.requests) == 2
