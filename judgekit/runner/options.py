"""The keywords of `run_agent`. Each is also the flag of the same name."""

from collections.abc import Mapping
from typing import Annotated

from judgekit.decisions.gate import Baselines
from judgekit.decisions.policy import Policy
from judgekit.grading.options import LearningOptions
from judgekit.harness.scheduler import TrialOptions
from judgekit.judges.endpoints import AnyJudge
from judgekit.model.calibration import Calibration
from judgekit.readers.options import EncodingOption
from judgekit.utils.files import StrPath
from judgekit.utils.keywords import About

_AGENT, _DECISION = "Agent", "Decision"


class AgentOptions(TrialOptions, LearningOptions, EncodingOption, total=False):
    columns: Annotated[
        Mapping[str, str] | None,
        About("The column that holds a field, as in input='Customer says'.", "FIELD=NAME...", _AGENT, "--column"),
    ]
    deadline: Annotated[float | None, About("The agent's time for one trial. Default: 300.", "SECONDS", _AGENT)]
    holdout: Annotated[
        float | str | None, About("The share of tasks to report only in aggregate, as in 20%.", "PERCENT", _AGENT)
    ]
    user_model: Annotated[
        AnyJudge | None, About("Who plays the user in tasks with a goal. Default: the judge.", "MODEL", _AGENT)
    ]
    max_turns: Annotated[int | None, About("The most turns of a simulated user. Default: 10.", "N", _AGENT)]
    baseline: Annotated[
        Baselines, About("Decide against this run of what is released, and exit as `gate` does.", "RUN...", _DECISION)
    ]
    policy: Annotated[StrPath | Policy | None, About("A YAML file of release requirements.", "FILE", _DECISION)]
    checks_only: Annotated[bool, About("Leave the questions out.", "", _AGENT)]
    calibration: Annotated[StrPath | Calibration | None, About("A saved calibration to apply.", "FILE", _AGENT)]
