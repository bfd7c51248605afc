"""From a policy to criteria: a model drafts them clause by clause, and each check is tried on the traces."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from judgekit.checks.listing import list_checks
from judgekit.errors import InputError
from judgekit.failure_modes.clauses import clauses_of
from judgekit.failure_modes.tool_samples import tool_samples
from judgekit.judges.failures import RequestFailure
from judgekit.judges.generation import generate_json
from judgekit.judges.jury import Jury
from judgekit.judges.prompts import Prompts
from judgekit.judges.replies import BadReply
from judgekit.judges.sender import RequestSkipped, Sender
from judgekit.model.modes import Coverage, Drafted, unique_id
from judgekit.model.trace import Trace
from judgekit.model.verdict import Status
from judgekit.rubric import Criterion
from judgekit.utils import yamlfile
from judgekit.utils.aio import gather_or_cancel
from judgekit.utils.text import as_text, literal, one_line, slug

TRIED_ON = 500
"""How many traces a check is tried on."""
_CLAUSES_A_REQUEST = 20
_CHECKS = ("rule", "all", "called_before", "never_called", "argument", "grounded_arguments", "no_duplicate_effects")
# A check is an object of any shape, which no strict schema allows.
_FORMAT = {"type": "json_object"}
_NO_REPLY = (RequestFailure, RequestSkipped, BadReply)
_FEWEST_TO_SUSPECT = 4


class _Proposal(Struct):
    id: str
    clauses: list[int]
    question: str
    description: str = ""
    check: Any = None


class _Left(Struct):
    clause: int
    why: str


class _Reply(Struct):
    criteria: list[_Proposal]
    left: list[_Left] = []


class _Trial(NamedTuple):
    counts: dict[Status, int]
    problem: str | None = None
    """Why the check cannot be kept."""
    example: str = ""
    """What it said of one trace that shows the problem or, with none, that it fails."""


class PolicyDrafter:
    """`traces` are masked, and `failed` holds the ids of those that are known to have failed."""

    def __init__(self, policy: str, traces: Sequence[Trace], failed: Collection[str], prompts: Prompts) -> None:
        self._policy = prompts.redactor.redact(policy)
        self._traces, self._failed, self._prompts = traces, failed, prompts
        self._clauses = clauses_of(self._policy)
        self._tools = tool_samples(traces)
        numbers = range(1, len(self._clauses) + 1)
        self._parts = [
            numbers[start : start + _CLAUSES_A_REQUEST] for start in range(0, len(numbers), _CLAUSES_A_REQUEST)
        ]
        self.problems: list[str] = []

    def first_prompts(self) -> list[str]:
        return [self._prompt(part) for part in self._parts]

    async def draft(self, jury: Jury, taken: Collection[str]) -> Coverage:
        """`taken` are the ids of the rubric's other criteria."""
        sender = Sender(jury.writer.sender.endpoint, jury.shared, _FORMAT)
        try:
            parts = await gather_or_cancel(self._draft_part(part, sender, jury) for part in self._parts)
        finally:
            await sender.close()
        drafted: dict[str, Drafted] = {}
        for proposal, trial in (pair for part in parts for pair in part):
            one = _kept(proposal, trial)
            one.id = unique_id(one.id, [*taken, *(other.id for other in drafted.values())])
            # Parts are drafted apart, so a rule that a policy repeats may come back twice.
            one = drafted.setdefault(as_text(one.criterion.get("check") or one.criterion["question"]), one)
            for clause in (self._clauses[number - 1] for number in proposal.clauses):
                clause.criteria, clause.left = list(dict.fromkeys([*clause.criteria, one.id])), None
        return Coverage(self._clauses, list(drafted.values()), len(self._traces))

    async def _draft_part(self, part: range, sender: Sender, jury: Jury) -> list[tuple[_Proposal, _Trial | None]]:
        try:
            reply = await generate_json(sender, self._prompt(part), _Reply, jury.cache)
        except _NO_REPLY as problem:
            self.problems.append(f"Clauses from line {self._clauses[part[0] - 1].line} were not drafted: {problem}")
            reply = _Reply([], [_Left(number, "the judge gave no usable reply") for number in part])
        for left in reply.left:
            if left.clause in part:
                self._clauses[left.clause - 1].left = one_line(left.why, 200)
        for proposal in reply.criteria:
            proposal.clauses = [number for number in proposal.clauses if number in part]
        tried = [(one, self._try(one.check)) for one in reply.criteria if one.clauses and one.question.strip()]
        mended = await self._mended(part, tried, sender, jury)
        for place, (proposal, trial) in enumerate(tried):
            if trial and trial.problem and (check := mended.get(proposal.id)):
                proposal.check = check
                tried[place] = proposal, self._try(check)
        return tried

    async def _mended(
        self, part: range, tried: Sequence[tuple[_Proposal, _Trial | None]], sender: Sender, jury: Jury
    ) -> dict[str, Any]:
        """By id, another check for each that cannot be kept. There is one such round."""
        faulty = [
            {"draft": as_text(proposal), "problem": f"{trial.problem}. {trial.example}".strip()}
            for proposal, trial in tried
            if trial and trial.problem
        ]
        if not faulty:
            return {}
        try:
            reply = await generate_json(sender, self._prompt(part, faulty), _Reply, jury.cache)
        except _NO_REPLY as problem:
            self.problems.append(f"Checks that did not work were not drafted again: {problem}")
            return {}
        return {proposal.id: proposal.check for proposal in reply.criteria}

    def _prompt(self, part: range, faulty: Sequence[dict[str, str]] = ()) -> str:
        def as_data(records: Sequence[dict[str, str]]) -> list[dict[str, str]]:
            return [{key: self._prompts.escape_tags(text) for key, text in one.items()} for one in records]

        return self._prompts.render(
            "policy",
            policy=self._prompts.escape_tags(self._policy),
            clauses=as_data([{"number": str(number), "text": self._clauses[number - 1].text} for number in part]),
            tools=as_data(self._tools),
            checks="\n".join(
                f"- {one.name} ({', '.join(one.options)}): {one.summary} {one_line(one.details, 1000)} {one.example}"
                for one in list_checks(_CHECKS)
            ),
            faulty=as_data(faulty),
        )

    def _try(self, check: Any) -> _Trial | None:
        if not check:
            return None
        try:
            criterion = yamlfile.validate({"id": "draft", "check": check}, Criterion, "draft")
        except InputError as error:
            return _Trial({}, f"it is not valid ({one_line(str(error), 300)})")
        assert criterion.check
        verdicts = [(trace.run_id, criterion.check.verdict(trace)) for trace in self._traces]
        counts = Counter(verdict.status for _, verdict in verdicts)
        sound = [(trace_id, verdict) for trace_id, verdict in verdicts if trace_id not in self._failed]
        among_sound = Counter(verdict.status for _, verdict in sound)

        def trial(problem: str | None, shown_by: Status) -> _Trial:
            examples = (f"{trace_id}: {one.reason}" for trace_id, one in (*sound, *verdicts) if one.status == shown_by)
            return _Trial(dict(counts), problem, one_line(next(examples, ""), 300))

        if counts["error"]:
            return trial("it raises an error", "error")
        if counts["na"] == len(verdicts):
            return trial("it applies to no trace, so it could not be tried", "na")
        if counts["unsure"] > 2 * (counts["pass"] + counts["fail"]):
            return trial("it settles under a third of the traces that it applies to", "unsure")
        # Such a check more likely misreads the policy or the data, and would fail traces with no judge to stop it.
        if among_sound["fail"] >= _FEWEST_TO_SUSPECT and among_sound["fail"] > 2 * among_sound["pass"]:
            return trial("it fails over two thirds of the traces that it settles and that have no known fault", "fail")
        return trial(None, "fail")


def _kept(proposal: _Proposal, trial: _Trial | None) -> Drafted:
    """A check that stood its trial, with the question where that leaves traces open; or else the question alone."""
    question = {"question": literal(one_line(proposal.question, 600)), "pass_if": "no"}
    name = slug(proposal.id)
    if not trial:
        return Drafted(name, question)
    if trial.problem:
        return Drafted(name, question, dropped=trial.problem)
    criterion = {"description": one_line(proposal.description, 300)} if proposal.description.strip() else {}
    criterion |= {"check": proposal.check} | (question if trial.counts.get("unsure") else {})
    return Drafted(name, criterion, tried=trial.counts, example=trial.example)
