"""Each adapter knows one agent CLI: its command line, its read-only form, and its events."""

from workers.adapters.base import Adapter
from workers.adapters.claude import Claude
from workers.adapters.codex import Codex
from workers.adapters.cursor import Cursor
from workers.adapters.executable import Executable
from workers.adapters.gemini import Gemini
from workers.adapters.opencode import OpenCode

BY_NAME: dict[str, type[Adapter]] = {a.name: a for a in (Claude, Codex, OpenCode, Gemini, Cursor)}


def find(runner: str) -> Adapter:
    """Raises SaysoError, naming the fix, if it is not installed."""
    return BY_NAME.get(runner, Executable)(runner)
