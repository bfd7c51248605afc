"""`discover`: its options, the run that it looks into, and the rubric that it drafts."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Unpack

from judgekit.errors import InputError
from judgekit.failure_modes.clauses import SYSTEM, read_policy
from judgekit.failure_modes.search import FROM_STARTER, MOST_NOTES, Search
from judgekit.grading.options import JudgeOptions, Settings
from judgekit.grading.traces import Traces, grade
from judgekit.judges.dry_run import Plan
from judgekit.model.modes import Coverage, Discovery, Mode
from judgekit.model.run_files import is_run_folder, require_apart
from judgekit.readers.options import ReadOptions
from judgekit.review.publishing import commit
from judgekit.rubric import Rubric
from judgekit.runs.results import Results
from judgekit.runs.run import Run
from judgekit.utils import yamlfile
from judgekit.utils.aio import run_sync
from judgekit.utils.files import StrPath, fingerprint, replacing
from judgekit.utils.keywords import About, expand_options

SAMPLE = 60
_FOR_READING = ("format", "columns", "encoding", "unit")

_HEAD = """\
# Drafted by `judgekit discover` ({digest}). {about}
# A mode is only an association until it is graded and calibrated. Edit or delete what is no fault.
"""
_OF_MODES = "Each criterion fails a trace that shows one mode."
_OF_POLICY = "The policy's checks and `overall` decide. Read each check against its clause."
_ADVISORY = "watch"


class DiscoverOptions(JudgeOptions, ReadOptions, total=False):
    limit: Annotated[int | None, About(f"How many traces the judge reads. Default: {SAMPLE}.", "N", "Judge")]
    policy: Annotated[
        StrPath | None,
        About(f"Draft criteria from this policy, clause by clause. `{SYSTEM}` is the traces' system prompt.", "FILE"),
    ]


@expand_options(Settings)
def discover(run: Run | Traces, out: StrPath | None = None, **options: Unpack[DiscoverOptions]) -> Discovery:
    """Find the ways in which a run's traces fail, and draft a rubric in `out`. Other traces are first checked."""
    return DiscoverJob(run, out, options).run()


class DiscoverJob:
    def __init__(self, given: Any, out: StrPath | None, options: Any, folder: Path | None = None) -> None:
        """`folder` is for the run, if what is `given` is not one yet."""
        own = {name: value for name, value in options.items() if name not in ("limit", "policy", *_FOR_READING)}
        self._settings = Settings.of(own)
        self._out = Path(out) if out else None
        self._limit = SAMPLE if options.get("limit") is None else options["limit"]
        if not 2 <= self._limit <= MOST_NOTES or (options.get("limit") and not self._settings.endpoints):
            raise InputError(f"--limit is how many traces a judge reads: 2 to {MOST_NOTES}, with --judge MODEL.")
        if self._settings.panel or self._settings.votes > 1:
            raise InputError("discover asks one judge once. Leave out --panel and --votes.")
        self._policy = policy = options.get("policy")
        if policy is not None:
            self._settings.require_judge("--policy")
            encoding = Settings.of({"encoding": options.get("encoding")}).encoding
            self._policy = SYSTEM if policy == SYSTEM else read_policy(policy, encoding)
        if self._out:
            require_apart(self._out, [given, policy])
            require_free(self._out)
        if isinstance(given, Run) or (isinstance(given, str | os.PathLike) and is_run_folder(Path(given))):
            self._run = Run.load(given)
            kept = self._run.manifest.settings.privacy
            if self._settings.privacy(kept).stricter_than(kept):
                raise InputError(f"{self._run.path} holds what these flags would mask. Grade it again with them first.")
        else:
            first = {name: options[name] for name in (*_FOR_READING, "redact", "redact_personal") if name in options}
            self._run = grade(given, checks_only=True, out=folder, **first)

    def plan(self) -> Plan:
        self._settings.require_judge("--dry-run")
        with self._run.results() as state:
            return run_sync(Search(state, replace(self._settings, dry_run=True), self._limit, self._policy).plan())

    def run(self) -> Discovery:
        with self._run.drafting() as draft:
            results = Results(draft)
            search = Search(results, self._settings, self._limit, self._policy)
            found = draft.modes = search.discovery()
            commit(draft, results)
        if self._out and found.has_criteria:
            write_rubric(self._out, found, search.context)
        return found


def require_free(path: Path) -> None:
    """An earlier draft may be replaced, unless someone has worked on it."""
    if path.exists():
        text = path.read_text("utf-8", "replace")
        body = text.split("\n", _HEAD.count("\n"))[-1]
        if text not in (_with_header(body, _OF_MODES), _with_header(body, _OF_POLICY)):
            raise InputError(f"{path}: this is no untouched draft, so it is not replaced. Give -o another name.")


def write_rubric(path: Path, found: Discovery, context: str | None) -> None:
    criteria = list(map(_criterion, found.modes))
    if found.policy:
        # A mode is only an association, so beside a policy it decides nothing.
        modes = [one | ({"dimension": _ADVISORY} if "check" in one else {"explains": "overall"}) for one in criteria]
        criteria = [*_policy_criteria(found.policy), *modes]
    advisory = any(criterion.get("dimension") == _ADVISORY for criterion in criteria)
    rubric = {"context": context, "dimensions": {_ADVISORY: 0} if advisory else None, "criteria": criteria}
    body = yamlfile.dumps({key: value for key, value in rubric.items() if value})
    with replacing(path) as file:
        file.write(_with_header(body, _OF_POLICY if found.policy else _OF_MODES).encode())


def _with_header(body: str, about: str) -> str:
    return _HEAD.format(digest=fingerprint(body)[:8], about=about) + body


def _policy_criteria(coverage: Coverage) -> Iterator[dict[str, Any]]:
    """The false alarms of many questions would add up, so one decides, and the policy's own explain its failures."""
    for criterion in Rubric.load("agent").criteria:
        if criterion.id in FROM_STARTER:
            yield criterion.model_dump(mode="json", exclude_defaults=True)
    for one in coverage.criteria:
        role = {"dimension": "authorization"} if "check" in one.criterion else {"explains": "overall"}
        yield {"id": one.id} | role | one.criterion


def _criterion(mode: Mode) -> dict[str, Any]:
    about = {"id": mode.id}
    if "check" in mode.criterion:
        about["description"] = f"This fails a trace: {mode.description}"
    if (mode.also_in or 0) > len(mode.traces):
        # It would fail more good traces than bad ones.
        about["dimension"] = _ADVISORY
    return about | mode.criterion
