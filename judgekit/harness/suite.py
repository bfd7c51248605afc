"""Finding scenarios: in files and folders, or in the bundled suite by id, tag or level."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from judgekit.checks import Check, load_checks
from judgekit.errors import InputError, suggest
from judgekit.harness.scenario import Scenario
from judgekit.utils import yamlfile
from judgekit.utils.files import StrPath, is_yaml

BUNDLED = Path(__file__).with_name("scenarios")


def load_scenarios(
    *sources: StrPath | Scenario, seed: int = 0, only: Iterable[str] = (), checks: Iterable[StrPath | type[Check]] = ()
) -> list[Scenario]:
    """Each scenario once, in the order given. `only` keeps those with one of these ids, tags or levels."""
    context = {"seed": seed, "checks": load_checks(checks)}
    found: dict[str, Scenario] = {}
    for source in sources:
        for scenario in [source] if isinstance(source, Scenario) else _load(source, context):
            if found.setdefault(scenario.id, scenario) != scenario:
                raise InputError(f"{source}: two different scenarios have the id {scenario.id!r}. Rename one.")
    if not found:
        raise InputError("No scenarios were given. Name a YAML file, or `all` for the bundled suite.")
    return _select(list(found.values()), list(only), "no scenario has this id, tag or level")


def _load(source: StrPath, context: dict[str, Any]) -> list[Scenario]:
    path = Path(source)
    if path.is_file():
        scenario = yamlfile.load(path, Scenario, context)
        return [scenario if scenario.id else scenario.model_copy(update={"id": path.stem})]
    files = sorted(f for f in path.rglob("*") if is_yaml(f) and not f.name.startswith("."))
    if files:
        return [scenario for file in files for scenario in _load(file, context)]
    if path.suffix or len(path.parts) != 1:
        raise InputError(f"{source}: no scenario is there. Give a YAML file, or a folder of them.")
    return _select(_load(BUNDLED, context), [path.name], "no such file, nor bundled scenario, tag or level")


def _select(scenarios: list[Scenario], words: list[str], problem: str) -> list[Scenario]:
    labels = {s.id: {label.lower() for label in ("all", "full", s.id, s.difficulty, *s.tags)} for s in scenarios}
    known = set().union(*labels.values())
    for word in words:
        if word.lower() not in known:
            raise InputError(f"{word}: {problem}. {suggest(word, known, '`judgekit run all --list` shows the suite.')}")
    return [s for s in scenarios if not words or any(word.lower() in labels[s.id] for word in words)]
