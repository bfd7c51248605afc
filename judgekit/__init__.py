"""Grade AI-agent traces, and get a number you can defend."""

from judgekit.errors import InputError, ToolError
from judgekit.version import __version__

__all__ = ["InputError", "ToolError", "__version__"]
