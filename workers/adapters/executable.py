import os
from pathlib import Path

from sayso.errors import SaysoError
from workers.adapters.base import Adapter, Call, Launch
from workers.gateway.providers import BY_NAME, Provider


class Executable(Adapter):
    """Any program, called as `RUNNER PROMPT_FILE`. Its output is taken as it is."""

    name = "executable"
    limits_tools = metered = False

    def __init__(self, runner: str) -> None:
        self.program = Path(runner)
        if not (
            self.program.is_absolute() and self.program.is_file() and os.access(runner, os.X_OK)
        ):
            raise SaysoError(
                f"The runner {runner} is not an executable file. Check it, or `chmod +x` it."
            )

    def providers(self, model: str | None) -> list[Provider]:
        return list(BY_NAME.values())

    def launch(self, call: Call) -> Launch:
        return Launch([call.prompt], {"SAYSO_MODEL": call.model} if call.model else {})
