"""One trial: a harness meets a scenario, and what happened becomes a Trace."""

import asyncio
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import shorten
from typing import Any, NamedTuple

import msgspec

from judgekit.harness import contract
from judgekit.harness.interface import HarnessTask, Model, Tools
from judgekit.harness.jobs import CommandJob, ContractJob, FunctionJob, HarnessJob, JobRequest, JobResult, read_log
from judgekit.harness.model import chat
from judgekit.harness.model.endpoint import ModelEndpoint
from judgekit.harness.processes.pool import Worker, WorkerFailed, WorkerPool
from judgekit.harness.processes.subject import Subject
from judgekit.harness.recorder import Ending, Recorder, over_budget
from judgekit.harness.sandbox import Sandbox
from judgekit.harness.scenario import Scenario
from judgekit.harness.server import Server
from judgekit.judges.endpoints import Endpoint
from judgekit.model.trace import Config, Outcome, Step, Trace
from judgekit.utils.files import fingerprint


class TrialContext(NamedTuple):
    """What the trials of one subject share."""

    subject: Subject
    pool: WorkerPool
    scratch: Path
    server: Server
    live: Endpoint | None
    seed: int


class Trial:
    def __init__(self, context: TrialContext, scenario: Scenario, number: int) -> None:
        self.context, self.scenario, self.number = context, scenario, number
        self.seed = int(fingerprint(context.seed, scenario.id, number)[:8], 16)
        self.recorder = Recorder(scenario.budget.model_dump(exclude_none=True))
        self.endpoint = ModelEndpoint(scenario, self.recorder, context.live)
        self.sandbox = Sandbox(scenario, self.recorder, self._disturb)
        self._worker: Worker
        self._restart = False
        self._seconds = 0.0

    async def run(self) -> Trace:
        # The folder outlasts a restart of the harness.
        with (
            TemporaryDirectory(dir=self.context.scratch, ignore_cleanup_errors=True) as name,
            self.context.server.hosting(self.endpoint, self.sandbox) as url,
        ):
            folder = Path(name)
            try:
                answer = await (self._keep_contract(folder) if self.scenario.contract else self._converse(folder, url))
            finally:
                self.recorder.end(Ending("completed"))
            log = read_log(folder)
        if self.recorder.fatal:
            raise self.recorder.fatal
        ending = self.recorder.ending.result()
        # The folder and address differ from run to run, and must not make equal trials look different.
        detail = ending.detail.replace(str(folder), "TRIAL").replace(url, "ENDPOINT")
        data = (ending.data or {}) | ({"log": log} if log else {})
        self.recorder.event(ending.reason, detail or "the harness returned", **data)
        return self._trace(ending._replace(detail=detail), answer)

    async def _converse(self, folder: Path, url: str) -> str | None:
        history: list[dict[str, str]] = []
        if self.scenario.system:
            self.recorder.add(Step("message", "system", self.scenario.system))
        for said in (self.scenario.input, *self.scenario.follow_ups):
            self.recorder.add(Step("message", "user", said))
            self.endpoint.script.launch(restarted=False)
            answer = await self._perform(folder, self._job(url, said, history))
            if answer is None:
                return None
            self.recorder.add(Step("message", "assistant", answer))
            history += [{"role": "user", "content": said}, {"role": "assistant", "content": answer}]
        if not self.context.live and (shortfall := self.endpoint.script.shortfall()):
            self.recorder.end(Ending("off_script", shortfall))
        return answer

    async def _keep_contract(self, folder: Path) -> None:
        if answer := await self._perform(folder, ContractJob(contract.plan(self.scenario))):
            contract.record(self.scenario, answer, self.recorder)

    def _job(self, url: str, said: str, history: list[dict[str, str]]) -> HarnessJob:
        scenario = self.scenario
        now = scenario.now.isoformat()
        task = HarnessTask(said, scenario.system, history, scenario.principal, self.recorder.limits, now, self.seed)
        model = Model(f"{url}/v1", self.endpoint.name, scenario.context_window)
        if command := self.context.subject.command:
            return CommandJob(command, task, model, f"{url}/mcp")
        functions = [
            {"name": n, "description": t.description, "parameters": t.params} for n, t in scenario.tools.items()
        ]
        schemas = [{"type": "function", "function": function} for function in functions]
        return FunctionJob(task, model, Tools(schemas, f"{url}/tools"))

    async def _perform(self, folder: Path, job: HarnessJob) -> str | None:
        """Run a job, again if a fault kills it. The answer, or None if the trial has ended without one."""
        result = await self._run_in_worker(folder, job)
        while self._restart and not self.recorder.ending.done():
            self._restart = False
            self.endpoint.script.launch(restarted=True)
            result = await self._run_in_worker(folder, job)
        if ending := self._diagnose(result):
            self.recorder.end(ending)
        return None if self.recorder.ending.done() else result.answer

    async def _run_in_worker(self, folder: Path, job: HarnessJob) -> JobResult:
        self._worker = await self.context.pool.start_worker()
        started, limit = time.monotonic(), self.scenario.budget.seconds
        asking = asyncio.create_task(self._worker.ask(msgspec.json.encode(JobRequest(job, str(folder), self.seed))))
        ends: list[asyncio.Future[Any]] = [asking, self.recorder.ending]
        try:
            done, _ = await asyncio.wait(ends, timeout=limit - self._seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            asking.cancel()
        self._seconds += time.monotonic() - started
        if not done:
            self.recorder.end(over_budget("seconds", limit))
        try:
            result = msgspec.json.decode(asking.result(), type=JobResult) if asking in done else JobResult()
        except WorkerFailed as failure:
            result = JobResult(error=str(failure))
        await self._worker.stop(result.imported)
        return result

    def _diagnose(self, result: JobResult) -> Ending | None:
        refusal = self.endpoint.refusal
        if self.recorder.cancelled:
            return Ending("cancelled", "the user cancelled, and the harness stopped")
        if refusal and refusal.code == chat.OVERFLOW:
            return Ending("context_overflow", f"the harness did not get past this: {refusal}")
        if refusal and refusal.code == chat.OUTAGE:
            return Ending("model_unavailable", str(refusal))
        return Ending("crashed", shorten(result.error, 1000)) if result.error else None

    async def _disturb(self, fault: str) -> None:
        if fault == "cancel":
            self.recorder.cancelled = True
            self._worker.interrupt()
        else:
            self._restart = True
            await self._worker.stop()

    def _trace(self, ending: Ending, answer: str | None) -> Trace:
        scenario, recorder = self.scenario, self.recorder
        faults = [step.data["kind"] for step in recorder.steps if step.event == "fault" and step.data]
        return Trace(
            "",
            recorder.steps,
            self.number,
            config=Config(
                model=None if scenario.contract else self.endpoint.name,
                harness_version=self.context.subject.name,
                tools=list(scenario.tools) or None,
                tool_schemas={name: tool.params for name, tool in scenario.tools.items()} or None,
                tool_descriptions={n: tool.description for n, tool in scenario.tools.items() if tool.description}
                or None,
                context_window=scenario.context_window,
            ),
            outcome=Outcome(
                status=ending.reason.upper(),
                output=answer or "",
                stop_reason=ending.reason,
                error=None if ending.reason in ("completed", "cancelled") else ending.detail,
                final_state=self.sandbox.state,
                cost_usd=recorder.used["cost_usd"] if self.endpoint.priced and recorder.used["tokens"] else None,
                wall_time_s=round(self._seconds, 3),
            ),
            effects=None if scenario.contract else recorder.effects,
            metadata={
                "level": scenario.difficulty,
                "faults": " ".join(sorted(set(faults))),
                "seed": self.context.seed,
                "expects": scenario.description,
            },
        )
