"""The judges of one invocation: who may judge a trace, and the votes that make each verdict."""

from collections.abc import AsyncIterator, Coroutine, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple, cast

from msgspec.structs import replace

from judgekit.errors import InputError
from judgekit.judges.batch import BatchClient
from judgekit.judges.cache import Cache
from judgekit.judges.cascade import Cascade, Enough, Suffices
from judgekit.judges.client import Client, NoValidReply
from judgekit.judges.dry_run import DryRunClient, Plan, plan
from judgekit.judges.makers import independence, lineage
from judgekit.judges.prefix import PromptPrefix
from judgekit.judges.prompts import Prompts, RenderedQuestion
from judgekit.judges.sender import RequestSkipped, SharedLimits
from judgekit.judges.settings import JudgeSettings
from judgekit.model.grade import Independence
from judgekit.model.items import over_items
from judgekit.model.trace import Config, Trace
from judgekit.model.transcript import TracePart, hide_parts
from judgekit.model.verdict import Answer, Doubt, Order, Question, Verdict, Vote
from judgekit.model.votes import combine
from judgekit.utils.aio import gather_or_cancel

_ORDERS: tuple[Order, ...] = ("ab", "ba")
_Outcome = tuple[Vote, list[Doubt]] | RequestSkipped


class Judgement(NamedTuple):
    verdicts: dict[str, Verdict]
    independence: Independence


class _VoteRequest(NamedTuple):
    """One vote to be asked for."""

    client: Client
    order: Order
    number: int


class Jury:
    def __init__(
        self, settings: JudgeSettings, prompts: Prompts, cache: Cache, unsaved: Cache, suffices: Suffices | None
    ) -> None:
        self._settings, self.prompts, self.cache = settings, prompts, cache
        self.shared = SharedLimits(settings)
        kind: type[Client] = BatchClient if settings.batch or cache.has_batches() else Client
        if settings.dry_run:
            kind = DryRunClient
        self.clients: list[Client] = [
            kind(endpoint, prompts.answers, self.shared, unsaved if endpoint.is_unnamed else cache)
            for endpoint in settings.endpoints
        ]
        self.usage, self.is_dry_run = self.shared.usage, settings.dry_run
        self._explaining = {one: one.apart() if isinstance(one, DryRunClient) else one for one in self.clients}
        """Who explains for each judge. That is the judge, but a dry run counts those requests apart."""
        self.width = 2 * settings.concurrency - 1
        """How many traces to have open: enough to fill the slots while some wait to retry."""
        self._ranks = count()
        self.cascade = Cascade(suffices, len(_ORDERS) * settings.votes, self.width)
        self._waiting_for_batch = False

    @classmethod
    @asynccontextmanager
    async def open(
        cls, settings: JudgeSettings, prompts: Prompts, own_cache: Path | None, suffices: Suffices | None = None
    ) -> AsyncIterator["Jury"]:
        """Replies go to `own_cache` unless the settings name a file, and with neither are kept in memory."""
        path = Path(settings.cache) if settings.cache else own_cache
        cache = Cache(None if settings.dry_run and path and not path.exists() else path, shared=bool(settings.cache))
        unsaved = Cache(None)
        clients: list[Client] = []
        try:
            jury = cls(settings, prompts, cache, unsaved, suffices)
            clients = jury.clients
            for client in clients:
                await client.start()
            yield jury
            for client in clients:
                await client.finish()
        finally:
            for client in clients:
                await client.sender.close()
            cache.close()
            unsaved.close()

    async def judge(
        self, traces: Sequence[Trace], asked: Mapping[str, Question], stored_only: bool = False
    ) -> Judgement:
        """Put questions about one redacted trace, or about a pair of them. `stored_only` sends no request."""
        clients, standing = self._choose([trace.config for trace in traces])
        requests = [
            _VoteRequest(client, order, number)
            for client in clients
            for order in _ORDERS
            for number in range(self._settings.votes)
        ]
        verdicts = await self._ask(traces, asked, requests, stored_only, self._settings.cascade)
        if bare := {name: asked[name] for name, verdict in verdicts.items() if self._lacks_reason(verdict, traces)}:
            opinions, _ = await self.explain(traces, bare, stored_only, always=False)
            verdicts |= {name: _with_reason(verdicts[name], opinion) for name, opinion in opinions.items()}
        return Judgement(verdicts, standing)

    def _lacks_reason(self, verdict: Verdict, traces: Sequence[Trace]) -> bool:
        """Whether decision models alone have failed it, and a chat model is at hand to say why."""
        if verdict.status != "fail" or not verdict.votes or len(self.clients) == 1:
            return False
        voted = {vote.judge for vote in verdict.votes}
        if len(voted) == len(self.clients) or not all(one.only_decides for one in self.clients if one.name in voted):
            return False
        return not self._explainer(traces)[0].only_decides

    def _explainer(self, traces: Sequence[Trace]) -> tuple[Client, Independence]:
        """The judge itself, unless that is a decision model and a chat model may judge too."""
        agents = [trace.config for trace in traces]
        (first, *_), standing = self._choose(agents)
        if len(self.clients) > 1 and first.only_decides:
            allowed = self._allowed(agents)
            return next(((one, own) for one, own in allowed.items() if not one.only_decides), (first, standing))
        return first, standing

    @property
    def writer(self) -> Client:
        """The first judge that can write, for notes and drafts."""
        for client in self.clients:
            if not client.only_decides:
                return client
        raise InputError(f"{self.clients[0].name} is a decision model, and cannot write. Name a chat model.")

    async def explain(
        self, traces: Sequence[Trace], asked: Mapping[str, Question], stored_only: bool, always: bool
    ) -> Judgement:
        """No outcome rests on these questions, so each takes a single vote. With `always`, no failure is needed."""
        client, standing = self._explainer(traces)
        request = _VoteRequest(client if always else self._explaining[client], "ab", 0)
        return Judgement(await self._ask(traces, asked, [request], stored_only, in_cascade=False), standing)

    async def _ask(
        self,
        traces: Sequence[Trace],
        asked: Mapping[str, Question],
        requests: Sequence[_VoteRequest],
        stored_only: bool,
        in_cascade: bool,
    ) -> dict[str, Verdict]:
        views = self._views(traces, {question.hide for question in asked.values()})
        rank = next(self._ranks)
        rendered = {name: self._render(question) for name, question in asked.items()}

        def vote(name: str, text: RenderedQuestion, request: _VoteRequest) -> Coroutine[Any, Any, _Outcome]:
            return self._vote(request, views[asked[name].hide], text, rank, stored_only)

        async def one_at_a_time(name: str, enough: Enough) -> Verdict:
            rounds: list[list[_Outcome]] = []
            for request in requests:
                rounds.append(await gather_or_cancel(vote(name, text, request) for text in rendered[name]))
                by_text = list(zip(*rounds, strict=True))
                verdict = _verdict_on(asked[name], rendered[name], by_text)
                if verdict.status in ("skipped", "error") or await enough(verdict, len(rounds)):
                    break
            return verdict

        if in_cascade:
            in_turn = (self.cascade.ask(name, traces[0].run_id, partial(one_at_a_time, name)) for name in asked)
            return dict(zip(asked, await gather_or_cancel(in_turn), strict=True))

        all_votes = (vote(name, text, request) for name in asked for text in rendered[name] for request in requests)
        outcomes = iter(await gather_or_cancel(all_votes))
        verdicts = {}
        for name, texts in rendered.items():
            # The outcomes come in the order in which they were asked for.
            by_text = [list(islice(outcomes, len(requests))) for _ in texts]
            verdicts[name] = _verdict_on(asked[name], texts, by_text)
        return verdicts

    def _render(self, question: Question) -> list[RenderedQuestion]:
        """The question's own text or, with `each`, one for each item."""
        texts = question.items if question.each else [question.text]
        return [self.prompts.cached_question(question._replace(text=text, items=())) for text in texts]

    def _views(
        self, traces: Sequence[Trace], hidden: set[tuple[TracePart, ...]]
    ) -> dict[tuple[TracePart, ...], dict[Order, PromptPrefix]]:
        """What is shown in each order, for each set of parts that some question hides."""
        views = {
            parts: self.prompts.prefixes([hide_parts(trace, parts) for trace in traces]) for parts in sorted(hidden)
        }
        fullest, *others = views.values()
        for order in _ORDERS if others else ():
            fullest[order].share_with([view[order] for view in others])
        return views

    def _allowed(self, agents: Sequence[Config]) -> dict[Client, Independence]:
        makers = [lineage(agent.model, agent.maker or self._settings.agent_maker) for agent in agents]
        standing = {client: independence(client.lineage, makers) for client in self.clients}
        allowed = [c for c in self.clients if standing[c] != "same" or self._settings.allow_same_vendor]
        if not allowed:
            models = " and ".join(
                dict.fromkeys(agent.model or maker[0] for agent, maker in zip(agents, makers, strict=True) if maker)
            )
            raise InputError(
                f"{', '.join(client.name for client in self.clients)} may not judge {models}: models favour their own "
                "maker's work. Add a --judge from another maker, or pass --allow-same-vendor."
            )
        return {client: standing[client] for client in allowed}

    def _choose(self, agents: Sequence[Config]) -> tuple[list[Client], Independence]:
        standing = self._allowed(agents)
        allowed = list(standing)
        ranking = ("different", "unverified", "same")
        if not (self._settings.panel or self._settings.cascade):
            allowed = [min(allowed, key=lambda client: ranking.index(standing[client]))]
        return allowed, max((standing[client] for client in allowed), key=ranking.index)

    async def _vote(
        self,
        request: _VoteRequest,
        prefixes: Mapping[Order, PromptPrefix],
        question: RenderedQuestion,
        rank: int,
        stored_only: bool,
    ) -> _Outcome:
        client, order, number = request
        try:
            # The order is part of the number, so that two orders that read alike are still two votes.
            reading = await client.ask(
                prefixes[order], question.texts[order], 2 * number + (order == "ba"), rank, stored_only
            )
        except NoValidReply as problem:
            return Vote(client.name, order, error=str(problem), raw=problem.raw), []
        except RequestSkipped as skipped:
            self._waiting_for_batch |= skipped.cause == "batch_pending"
            return skipped
        answer = cast(Answer, self.prompts.vote_for(reading.answer, order))
        probability = reading.probability
        if probability is not None and prefixes["ab"] is not prefixes[order]:
            probability = 1 - probability
        doubts: list[Doubt] = ["images_unseen"] if reading.images_unseen else []
        if reading.shortened_for is not None:
            doubts.append("shortened")
        evidence = reading.reason, reading.step, reading.quote, reading.quote_found
        return Vote(client.name, order, answer, reading.confidence, probability, *evidence, also=reading.also), doubts

    @property
    def stopped(self) -> str | None:
        """Why some questions were not asked."""
        for client in self.clients:
            if client.sender.down:
                return f"The judge {client.name} is not answering ({client.sender.down}). Run this again to resume."
            if client.stopped:
                return client.stopped
        if self.shared.budget.spent:
            return f"The next request could pass --max-cost {self._settings.max_cost:g}. Run this again to resume."
        if self._waiting_for_batch:
            return "A batch is with the provider, which may take 24 hours. Run this again to collect it."
        return None

    def plan(self) -> Plan:
        found = plan(cast("list[DryRunClient]", self.clients), self.usage.reused)
        found.first_votes_only = self._settings.cascade
        explaining = plan(cast("list[DryRunClient]", list(self._explaining.values())), 0)
        found.explaining = explaining if explaining.requests else None
        return found


def _with_reason(failure: Verdict, opinion: Verdict) -> Verdict:
    """A decision model's failure, with what a chat model made of it. That is no vote, so a calibration still holds."""
    if opinion.status == "fail":
        return replace(failure, reason=opinion.reason, step=opinion.step, quote=opinion.quote, also=opinion.also)
    if opinion.status == "pass":
        reason = f"{failure.reason} {opinion.votes[0].judge} finds no failure: {opinion.reason}"
        return replace(failure, reason=reason, doubts=(*failure.doubts, "judges_differ"))
    return failure


def _verdict_on(
    question: Question, rendered: list[RenderedQuestion], outcomes: Sequence[Sequence[_Outcome]]
) -> Verdict:
    """From the votes on each text that the question was asked in: its own, or one for each item."""
    verdicts = list(map(_verdict, outcomes, rendered))
    return over_items(verdicts, question.each, question.pass_if or "yes") if question.each else verdicts[0]


def _verdict(outcomes: Sequence[_Outcome], question: RenderedQuestion) -> Verdict:
    votes = [outcome for outcome in outcomes if not isinstance(outcome, RequestSkipped)]
    for outcome in outcomes:
        if isinstance(outcome, RequestSkipped):
            return Verdict("skipped", "judge", str(outcome), skipped_for=outcome.cause)
    return combine([vote for vote, _ in votes], question.pass_if, [doubt for _, doubts in votes for doubt in doubts])
