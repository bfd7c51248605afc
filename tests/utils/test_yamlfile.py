from typing import Any

import pytest

from judgekit.errors import InputError
from judgekit.utils import yamlfile


class Sample(yamlfile.Section):
    name: str = ""
    count: int = 0
    tags: yamlfile.Names = ("none",)
    data: Any = None


@pytest.fixture
def load(tmp_path):
    def load(text):
        path = tmp_path / "f.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return yamlfile.load(path, Sample)

    return load


def test_what_was_typed_as_text_stays_text(load):
    sample = load("name: 1.10\ntags: [7, true]\ndata: {1: no, day: 2024-05-01, zip: 02139, n: 1.50, on: true}")
    assert (sample.name, sample.tags) == ("1.10", ("7", "true"))
    assert sample.data == {"1": "no", "day": "2024-05-01", "zip": "02139", "n": 1.5, "on": True}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows(load, encoding):
    assert load("---\r\nname: 北京\r\n---\r\n".encode(encoding)).name == "北京"


def test_anchors_and_merges(load):
    assert load("data: [&a {x: 1, y: 1}, {y: 2, <<: *a}]").data[1] == {"x": 1, "y": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: a\ncuont: 1", r"f.yaml:2: unknown key 'cuont'. Did you mean 'count'\?"),
        ("name: a\n\nname: b", "f.yaml:3: the key 'name' appears twice"),
        ("name: a\ncount: many", "f.yaml:2: count should be a valid integer.*'many'"),
        ("tags:\n  - a\n  - {b: c}", "f.yaml:3: tags should be a valid string"),
        ("name: a\ndata: b: c", "f.yaml:2: not valid YAML"),
        ("name: {{ x }}", "f.yaml:1: .*quotes"),
        ("name: a\n---\nname: b", "f.yaml:3: a second YAML document"),
        ("name: Is order #17 late?", "f.yaml:1: YAML would drop '#17'"),
        ("%YAML 1.9\n---\nname: a", "YAML 1.2"),
        ("# nothing", "empty"),
        ("name: é".encode("latin-1"), "UTF-8"),
        ("data: !!python/object/apply:os.getcwd []", "f.yaml:1: the tag .* is not allowed"),
        ("data: !include other.yaml", "is not allowed"),
        pytest.param("data: " + "[" * 5000, "deep", id="deep"),
        ("data: &a [*a]", "aliases"),
        pytest.param("#" * 2_000_001, "2,000,000 bytes", id="large"),
    ],
)
def test_errors_say_where_and_what(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_aliases_cannot_multiply_without_limit(load):
    levels = [f"  - &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(InputError, match="aliases"):
        load("\n".join(["data:", "  - &a0 lol", *levels]))
