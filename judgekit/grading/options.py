"""The keywords of the functions that ask a judge. Each is also the flag of the same name."""

import codecs
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Annotated, Any, Self, TypedDict

from judgekit.checks import Check
from judgekit.errors import InputError
from judgekit.judges.endpoints import AnyJudge
from judgekit.judges.settings import JudgeSettings
from judgekit.labels.files import Labels, sources_of
from judgekit.model.calibration import Calibration
from judgekit.readers.options import EncodingOption, ReadOptions
from judgekit.readers.turns import checked_unit
from judgekit.redaction.settings import Privacy
from judgekit.runs.run import Run
from judgekit.utils.files import StrPath
from judgekit.utils.keywords import About, flag_in
from judgekit.utils.tables import unknown_encoding


class JudgeOptions(TypedDict, total=False):
    checks: Annotated[
        Sequence[StrPath | type[Check]] | None, About("A Python file with checks of your own.", "FILE.py...")
    ]
    judge: Annotated[
        AnyJudge | Sequence[AnyJudge] | None,
        About(
            "The judge, by its litellm name. Of several, the first whose maker is not the agent's is used.",
            "MODEL...",
            "Judge",
        ),
    ]
    base_url: Annotated[str | None, About("A server such as vLLM, llama.cpp or a gateway.", "URL", "Judge")]
    judge_params: Annotated[
        Mapping[str, Any] | None,
        About("A request parameter, as in reasoning_effort=low.", "KEY=VALUE...", "Judge", "--judge-param"),
    ]
    judge_headers: Annotated[
        Mapping[str, str] | None,
        About("An HTTP header, as in 'X-Team: search'.", "NAME:VALUE...", "Judge", "--judge-header"),
    ]
    agent_maker: Annotated[str | None, About("Who made the agent's model, if its name does not say.", "NAME", "Judge")]
    judge_maker: Annotated[str | None, About("Who made the judge, if its name does not say.", "NAME", "Judge")]
    panel: Annotated[bool, About("Ask every judge, and go by the majority.", "", "Judge")]
    votes: Annotated[int, About("Ask each order this many times.", "N", "Judge")]
    prompts: Annotated[StrPath | None, About("A folder of prompt templates to use.", "DIR", "Judge")]
    context_window: Annotated[int | None, About("The judge's window, in tokens.", "N", "Judge")]
    concurrency: Annotated[int, About("The most requests in flight.", "N", "Limits", "-j --concurrency")]
    timeout: Annotated[
        float | None,
        About("The longest silence of a judge. Default: 120, or 600 if it thinks.", "SECONDS", "Limits"),
    ]
    rpm: Annotated[int | None, About("The most requests a minute, per judge.", "N", "Limits")]
    tpm: Annotated[int | None, About("The most tokens a minute, per judge.", "N", "Limits")]
    max_cost: Annotated[float | None, About("The most to spend on this invocation.", "USD", "Limits")]
    price: Annotated[
        tuple[float, float] | None, About("Dollars per million input and output tokens.", "IN OUT", "Limits")
    ]
    cache: Annotated[StrPath | None, About("A reply cache to share between runs.", "FILE", "Limits")]
    redact_personal: Annotated[
        bool | None,
        About(
            "Also mask emails, phones, cards, IBANs and national ids.",
            "",
            "Privacy",
            "--redact-personal/--keep-personal",
        ),
    ]
    redact: Annotated[Sequence[str] | None, About("Also mask what this matches.", "REGEX...", "Privacy")]


class VendorOptions(JudgeOptions, total=False):
    allow_same_vendor: Annotated[bool, About("Let a judge grade its own maker's models.", "", "Judge")]


class LearningOptions(TypedDict, total=False):
    learn_from: Annotated[
        StrPath | Run | Sequence[StrPath | Run] | None,
        About("Give the judge people's verdicts and reasons from this run.", "RUN...", "Judge"),
    ]


class LabelOptions(EncodingOption, total=False):
    labels: Annotated[Labels | None, About("People's labels, to measure the judge.", "CSV", "Calibration")]
    pass_mark: Annotated[
        float | None, About("Where they are ratings: the lowest that passes.", "RATING", "Calibration")
    ]


class InputOptions(ReadOptions, LabelOptions, total=False):
    progress: Annotated[Callable[[], object] | None, About("Called once for each finished trace.", flags="")]


class FolderOptions(VendorOptions, total=False):
    out: Annotated[StrPath | None, About("The run folder to write or resume.", "RUN", flags="--out -o")]
    no_content: Annotated[
        bool | None, About("Store no transcript, quote or reason.", "", "Privacy", "--no-content/--keep-content")
    ]


class RunOptions(FolderOptions, InputOptions, total=False):
    random_sample: Annotated[
        bool, About("The labels were drawn at random, and so correct the rates.", "", "Calibration")
    ]
    max_error: Annotated[
        float | None, About("The error to certify among accepted verdicts; at first 0.1.", "SHARE", "Calibration")
    ]
    max_missed: Annotated[
        float | None, About("The share of true failures that may be accepted; at first 0.4.", "SHARE", "Calibration")
    ]
    calibration: Annotated[StrPath | Calibration | None, About("A saved calibration to apply.", "FILE", "Calibration")]
    cascade: Annotated[bool, About("Ask the second order, and later judges, only in doubt.", "", "Calibration")]
    batch: Annotated[bool, About("Use the provider's cheaper batch API.", "", "Limits")]
    retry_batch: Annotated[bool, About("Send again what was in a batch that failed.", "", "Limits")]


class GradeOptions(RunOptions, LearningOptions, total=False):
    add: Annotated[bool, About("Add these traces to the run in --out, and keep those that it has.")]
    checks_only: Annotated[bool, About("Leave the questions out.")]
    labelled_only: Annotated[bool, About("Try a change on the labelled traces alone.", "", "Calibration")]
    judge_all: Annotated[
        bool, About("Ask every question, even after a critical failure or with none to explain.", "", "Judge")
    ]
    sample: Annotated[float, About("Judge a stable share of traces; check all.", "SHARE", "Judge")]
    precision: Annotated[
        float | str | None,
        About("Judge only as many as a margin of this needs, as in 3%; check all.", "PERCENT", "Judge"),
    ]
    workers: Annotated[int, About("Processes for reading and checks.", "N", "Limits")]
    cluster: Annotated[str | None, About("A Dask scheduler to use instead.", "ADDRESS", "Limits")]
    keep_reasoning: Annotated[
        bool | None,
        About("Send and store the agent's hidden reasoning.", "", "Privacy", "--keep-reasoning/--drop-reasoning"),
    ]


@dataclass(frozen=True, kw_only=True)
class Settings(JudgeSettings):
    """The options of one invocation, with their defaults. None leaves a run's own setting as it is."""

    out: StrPath | None = None
    checks: Sequence[StrPath | type[Check]] | None = None
    add: bool = False
    checks_only: bool = False
    labelled_only: bool = False
    judge_all: bool = False
    learn_from: StrPath | Run | Sequence[StrPath | Run] | None = None
    sample: float = 1.0
    precision: float | str | None = None
    labels: Labels | None = None
    pass_mark: float | None = None
    random_sample: bool = False
    calibration: StrPath | Calibration | None = None
    max_error: float | None = None
    max_missed: float | None = None
    format: str | None = None
    columns: Mapping[str, str] | None = None
    encoding: str | None = None
    unit: str | None = None
    redact_personal: bool | None = None
    redact: Sequence[str] | None = None
    keep_reasoning: bool | None = None
    workers: int = 1
    cluster: str | None = None
    progress: Callable[[], object] | None = None

    @classmethod
    def of(cls, options: Mapping[str, object]) -> Self:
        """Whatever is wrong with the options, alone or together, is found here."""
        settings = cls(**{**options, "labels": sources_of(options.get("labels"))})  # type: ignore[arg-type]
        if not 0 <= settings.sample <= 1:
            raise InputError(f"--sample is a share between 0 and 1, such as 0.05, not {settings.sample}.")
        try:
            codecs.lookup(settings.encoding or "utf-8")
        except LookupError:
            raise unknown_encoding(settings.encoding) from None
        checked_unit(settings.unit)
        if settings.workers < 1 or (settings.workers > 1 and settings.cluster):
            raise InputError("Give either --workers, of 1 or more, or --cluster.")
        if settings.checks_only and (settings.judge_all or settings.sample < 1):
            raise InputError("--sample and --judge-all choose which questions are asked. Leave out --checks-only.")
        if (settings.labelled_only or settings.learn_from) and (settings.checks_only or not settings.endpoints):
            purpose = "--learn-from teaches" if settings.learn_from else "--labelled-only tries"
            raise InputError(f"{purpose} a judge. Name one with --judge MODEL, and leave out --checks-only.")
        if settings.precision is not None:
            if not 0 < as_share(settings.precision, "--precision", "3%") < 0.5:
                raise InputError(f"--precision is a margin, such as 3% for ±3 points, not {settings.precision}.")
            if settings.sample < 1 or settings.checks_only or settings.labelled_only or not settings.endpoints:
                raise InputError(
                    "--precision decides how many traces a judge reads. Name one with --judge MODEL, and leave out "
                    "--sample, --checks-only and --labelled-only."
                )
        if settings.pass_mark is not None and not settings.labels:
            raise InputError("--pass-mark describes the labels that come with it. Give them with --labels.")
        if not settings.endpoints:
            for field in fields(JudgeSettings):
                if field.name not in _USED_WITH_NO_JUDGE and getattr(settings, field.name) != field.default:
                    flag = flag_in(GradeOptions, field.name)
                    raise InputError(f"{flag} needs a judge. Name one with --judge MODEL.")
        return settings

    @property
    def teaching_runs(self) -> list[StrPath | Run]:
        runs = self.learn_from or ()
        return [runs] if isinstance(runs, str | os.PathLike | Run) else list(runs)

    def privacy(self, earlier: Privacy) -> Privacy:
        switches = {name: getattr(self, name) for name in ("no_content", "redact_personal", "keep_reasoning")}
        return earlier.changed(self.redact, **switches)


def as_share(given: float | str, flag: str, example: str) -> float:
    with suppress(ValueError):
        text = str(given).strip().removeprefix("±").replace(",", ".")
        if 0 <= (share := float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)) < 1:
            return share
    raise InputError(f"{flag} is a share, such as {example}, not {given}.")


_USED_WITH_NO_JUDGE = ("judge", "concurrency", "no_content")
