"""The processes and the server that the trials of scenarios share."""

import os
from collections.abc import Sequence
from contextlib import AsyncExitStack
from importlib import import_module

from judgekit.harness.processes import isolation
from judgekit.harness.processes.subject import Subject
from judgekit.harness.scenario import Scenario
from judgekit.harness.schedule import Played, Schedule
from judgekit.harness.server import serving
from judgekit.harness.trial import Rig, Trial
from judgekit.judges.endpoints import Endpoint
from judgekit.model.trace import Trace
from judgekit.redaction.redaction import Masks
from judgekit.redaction.scanner import Sensitive
from judgekit.utils.files import fingerprint
from judgekit.utils.watching import CREDENTIAL

Due = tuple[Subject, Scenario, int]


async def play_scenarios(
    schedule: Schedule, trials: Sequence[Due], live: Endpoint | None, seed: int, pass_env: Sequence[str], width: int
) -> list[Trace]:
    if live:
        # This takes seconds, which must not come out of the first trials' budgets.
        import_module("judgekit.judges.litellm_transport")
    subjects = {subject.name: subject for subject, _, _ in trials}
    async with AsyncExitStack() as stack:
        server = await stack.enter_async_context(serving(mcp=any(s.command for s in subjects.values())))
        env = isolation.environment(pass_env, f"{server.url}/no-trial/v1")
        rigs = {}
        for name, subject in subjects.items():
            pool = await stack.enter_async_context(isolation.pool(subject.target, env))
            rigs[name] = Rig(subject, pool, server, live, seed)
        admitted = {name: os.environ[name] for name in pass_env}
        secrets = {name: value for name, value in admitted.items() if CREDENTIAL.search(name) and len(value) >= 8}
        masks = Masks([Sensitive("key", value) for value in secrets.values()])

        def key(due: Due) -> str | None:
            subject, scenario, number = due
            if not live or scenario.contract:
                return None
            setting = scenario.model_dump(mode="json", exclude={"criteria", "trials"})
            return fingerprint(setting, number, subject, live, seed, admitted | dict.fromkeys(secrets))

        async def play(due: Due) -> Played:
            subject, scenario, number = due
            trial = Trial(rigs[subject.name], scenario, number)
            return Played(masks.apply(await trial.run()), trial.files)

        return list(filter(None, await schedule.play(trials, key, play, width)))
