"""A shadow run: a whole set of recorded traces through a harness again, into a run of its own."""

from pathlib import Path
from typing import Any, Unpack, cast

from msgspec import Struct
from msgspec.structs import replace

from judgekit.checks import Check
from judgekit.errors import InputError
from judgekit.grading.options import Settings
from judgekit.grading.traces import Traces, read, sources_or_traces
from judgekit.harness.diff import DiffRow, diff_traces
from judgekit.harness.options import ScenarioOptions, ShadowOptions
from judgekit.harness.processes.subject import Harness
from judgekit.harness.regression import answered_part, loaded, scenario_from
from judgekit.harness.runner import Replaying, play
from judgekit.harness.scenario import Scenario
from judgekit.model.run_files import is_run_folder, require_apart
from judgekit.model.trace import OUTAGE, Trace
from judgekit.model.verdict import Verdict
from judgekit.redaction.redaction import Redactor
from judgekit.review.publishing import Published
from judgekit.rubric import AnyRubric, Criterion, Rubric
from judgekit.runs.run import Run
from judgekit.utils.keywords import expand_options


class Shadow(Struct):
    """How the replays stand to their recordings."""

    same: int
    differ: dict[str, DiffRow]
    """By trace, where the two first part."""
    not_replayed: list[str]
    """Why, for each."""


class AsRecorded(Check):
    """The replay has the messages and the calls of its recording."""

    needs_whole_trace = ()

    def run(self, trace: Trace) -> Verdict:
        parting = trace.metadata.get("replay_differs")
        return Verdict.of(parting is None, parting or "", trace.metadata.get("replay_step"))


@expand_options(Settings)
def replay_all(
    traces: Traces, harness: Harness | None = None, rubric: AnyRubric | None = None, **options: Unpack[ShadowOptions]
) -> Run:
    """Replay every trace, and grade the replays by `rubric`, or else by whether they match their recordings."""
    return ShadowJob(traces, harness, rubric, options).run()[0].run


class ShadowJob:
    def __init__(
        self, traces: Traces, harness: Harness | None, rubric: AnyRubric | None, options: ShadowOptions
    ) -> None:
        self._harness = harness or (None if options.get("command") else "reference")
        self._rubric = rubric or Rubric(name="replay", criteria=(Criterion(id="as-recorded", check=AsRecorded()),))
        self._options, self._found = options, Shadow(0, {}, [])
        self._recordings: dict[str, Trace] = {}
        """By their scenarios' ids."""
        self.scenarios: list[Scenario] = []
        reading = Settings.of({"encoding": options.get("encoding")})
        sources, given = sources_or_traces(traces, reading)
        if out := options.get("out"):
            require_apart(out, sources)
        self._sources = [source for source in sources if not is_run_folder(Path(source))]
        for trace in read(sources, reading, self._found.not_replayed.append) if sources else given:
            trace = Redactor().redact(answered_part(trace))
            try:
                self.scenarios.append(loaded(scenario_from(trace, system=options.get("system")), trace))
            except InputError as error:
                self._found.not_replayed.append(str(error))
                continue
            self._recordings[self.scenarios[-1].id] = trace
        if not self.scenarios:
            raise InputError(f"No trace can be replayed. {''.join(self._found.not_replayed[:1])}")

    def run(self, **more: Any) -> tuple[Published, Shadow]:
        found, options = self._found, cast(ScenarioOptions, self._options | more)
        replaying = Replaying(self._rubric, self._beside_recording, self._sources, found.not_replayed)
        published, replays = play(self.scenarios, self._harness, options, replaying)
        recordings = {recording.run_id: recording for recording in self._recordings.values()}
        for played in replays:
            if played.outcome.stop_reason == OUTAGE:
                found.not_replayed.append(f"{played.run_id}: the model failed: {played.outcome.error}")
            elif first := diff_traces(recordings[played.run_id], played).first:
                found.differ[played.run_id] = first
            else:
                found.same += 1
        return published, found

    def _beside_recording(self, scenario: Scenario, played: Trace) -> Trace:
        """Under its recording's id and task, so that `compare` pairs the two runs."""
        recording = self._recordings[scenario.id]
        metadata = dict(recording.metadata)
        if first := diff_traces(recording, played).first:
            metadata |= {"replay_differs": first.in_words(), "replay_step": first.step_b}
        # What followed a result that nobody recorded says little of the agent.
        astray = any((call.tool.error or "").startswith("not_recorded") for call in played.calls)
        model = played.config.model if self._options.get("model") else recording.config.model
        return replace(
            played,
            run_id=recording.run_id,
            trial=recording.trial,
            task=recording.task,
            config=replace(played.config, model=model),
            outcome=replace(played.outcome, final_state=None),
            steps=[replace(step, latency_ms=None) if step.tool else step for step in played.steps],
            effects=None,
            metadata=metadata,
            not_understood=["a call whose result was never recorded"] if astray else [],
        )
