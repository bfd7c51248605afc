import pytest

from judgekit import InputError
from tests.support.judged import chats, statuses


@pytest.mark.parametrize("damage", ["header", "middle", "cut"])
def test_a_damaged_cache_is_reported_and_left_alone(direct, damage):
    def script(asked):
        return "no" if "7 " in asked.record else "yes"

    before = statuses(direct.grade(chats(150), script=script))
    path = direct.out / "cache.sqlite"
    data, half = path.read_bytes(), path.stat().st_size // 2048 * 1024
    damaged = {"header": b"x" * 99 + data[99:], "middle": data[:half] + b"\xff" * 1024 + data[half + 1024 :]}
    path.write_bytes(damaged.get(damage, data[:half]))
    direct.requests.clear()
    with pytest.raises(InputError, match="move it away"):
        direct.grade(chats(150))
    assert (path.read_bytes(), direct.requests) == (damaged.get(damage, data[:half]), [])
    path.unlink()
    assert statuses(direct.grade(chats(150))) == before


def test_runs_can_share_a_cache(direct, tmp_path):
    for name in "ab":
        direct.grade(out=tmp_path / name, cache=tmp_path / "shared.sqlite")
    assert len(direct.requests) == 2
