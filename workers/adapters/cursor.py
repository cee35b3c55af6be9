import os
from pathlib import Path
from typing import Any

from sayso.errors import SaysoError
from workers.adapters.base import Adapter, Call, Launch, Report
from workers.gateway.providers import Provider


class Cursor(Adapter):
    """It talks to Cursor's own service through a tunnel. So it holds its key itself, and the
    gateway cannot count its turns or tokens."""

    name = "cursor"
    programs = ("cursor-agent", "agent")
    install = "see cursor.com/cli"
    limits_tools = metered = False

    @property
    def installation(self) -> Path:
        return self.program.parent

    @property
    def secrets(self) -> dict[str, str]:
        return {"CURSOR_API_KEY": os.environ.get("CURSOR_API_KEY", "").strip()}

    def providers(self, model: str | None) -> list[Provider]:
        if not all(self.secrets.values()):
            raise SaysoError(
                "The worker has no sign-in for Cursor. Set CURSOR_API_KEY, and restart it."
            )
        return []

    def launch(self, call: Call) -> Launch:
        arguments = ["-p", "--trust", "--output-format", "json"]
        arguments += ["--force"] if call.writes else ["--mode", "ask"]
        arguments += ["--model", call.model] if call.model else []
        return Launch([*arguments, "Follow the instructions below."])

    def read(self, event: dict[str, Any], report: Report) -> None:
        report.answered(event["result"])
