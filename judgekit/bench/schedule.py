"""Many trials at once: which are due, which are already paid for, and the processes and server that they share."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from importlib import import_module

from judgekit.bench.journal import Journal
from judgekit.bench.processes import isolation
from judgekit.bench.processes.subject import Subject
from judgekit.bench.scenario import Scenario
from judgekit.bench.server import serving
from judgekit.bench.trial import Rig, Trial
from judgekit.judging.endpoints import Endpoint
from judgekit.plumbing.aio import together
from judgekit.plumbing.files import fingerprint
from judgekit.privacy.redaction import Masks
from judgekit.privacy.sensitive import Sensitive
from judgekit.records.trace import Trace

_CREDENTIAL = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)


@dataclass
class Schedule:
    trials: Sequence[tuple[Subject, Scenario, int]]
    live: Endpoint | None
    seed: int
    pass_env: Sequence[str]
    journal: Journal
    on_trial: Callable[[], object] | None
    reused: int = 0

    async def play(self, concurrency: int) -> list[Trace]:
        """The traces, in the order of `trials` however they finish."""
        if self.live:
            # This takes seconds, which must not come out of the first trials' budgets.
            import_module("judgekit.judging.litellm_transport")
        subjects = {subject.name: subject for subject, _, _ in self.trials}
        traces: dict[int, Trace] = {}
        waiting = enumerate(self.trials)

        async def work() -> None:
            for index, (subject, scenario, number) in waiting:
                traces[index] = await self._play_one(stages[subject.name], scenario, number)
                if self.on_trial:
                    self.on_trial()

        async with AsyncExitStack() as stack:
            server = await stack.enter_async_context(serving(mcp=any(s.command for s in subjects.values())))
            env = isolation.environment(self.pass_env, f"{server.url}/no-trial/v1")
            stages = {}
            for name, subject in subjects.items():
                pool = await stack.enter_async_context(isolation.pool(subject.target, env))
                stages[name] = Rig(subject, pool, server, self.live, self.seed)
            await together(work() for _ in range(concurrency))
        return [traces[index] for index in range(len(traces))]

    async def _play_one(self, stage: Rig, scenario: Scenario, number: int) -> Trace:
        admitted = {name: os.environ[name] for name in self.pass_env}
        secrets = {name: value for name, value in admitted.items() if _CREDENTIAL.search(name) and len(value) >= 8}
        paid = self.live and not scenario.contract
        if paid:
            setting = scenario.model_dump(mode="json", exclude={"criteria", "trials"})
            key = fingerprint(setting, number, stage.subject, self.live, self.seed, admitted | dict.fromkeys(secrets))
            if trace := self.journal.recall(key):
                self.reused += 1
                return trace
        trial = Trial(stage, scenario, number)
        trace = Masks([Sensitive("key", value) for value in secrets.values()]).apply(await trial.run())
        if paid:
            self.journal.keep(key, trace, trial.files)
        return trace
