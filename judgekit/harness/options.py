"""The keywords of `run_scenarios`, `replay` and `replay_all`. Each is also the flag of the same name."""

from collections.abc import Iterable, Sequence
from typing import Annotated, TypedDict

from judgekit.grading.options import FolderOptions
from judgekit.harness.scheduler import ResumeOptions, TrialOptions
from judgekit.readers.options import EncodingOption
from judgekit.utils.files import StrPath
from judgekit.utils.keywords import About


class HarnessOptions(TypedDict, total=False):
    command: Annotated[
        str | None, About("A command to test instead. It gets its tools over MCP.", "COMMAND", flags="--harness-cmd")
    ]
    model: Annotated[str | None, About("A live model, by its litellm name, in place of the script.", "NAME")]
    model_url: Annotated[str | None, About("The live model's endpoint.", "URL")]
    pass_env: Annotated[Sequence[str] | None, About("Let the harness see this environment variable.", "NAME...")]


class ShadowOptions(HarnessOptions, FolderOptions, ResumeOptions, EncodingOption, total=False):
    system: Annotated[str | None, About("Change the system prompt.", "TEXT")]


class ScenarioOptions(HarnessOptions, TrialOptions, total=False):
    tools: Annotated[StrPath | None, About("Your own tools, for contract scenarios.", "FILE.py")]
    seed: Annotated[int | None, About("Decides the values that scenarios draw. Default: 0.", "N")]
    only: Annotated[Iterable[str] | None, About("Keep scenarios of this id, tag or level.", "WORD...")]
