"""Calls a runner, as `RUNNER PROMPT_FILE`, inside the sandbox."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from sayso.errors import SaysoError
from workers import scratch
from workers.processes import Finished
from workers.quarantine import WORKSPACE
from workers.sandbox import Sandbox


def require(runner: str) -> None:
    if not (Path(runner).is_file() and os.access(runner, os.X_OK)):
        raise SaysoError(
            f"The runner {runner} is not an executable file. Check it, or `chmod +x` it."
        )


def call(
    box: Sandbox,
    runner: str,
    prompt: str,
    *,
    role: Literal["maker", "evaluator"],
    attempt: int,
    checks: Iterable[int] = (),
) -> Finished:
    """The sandbox shows the runner's own file, and nothing that lies beside it."""
    program = f"bin/{Path(runner).name}"
    scratch.remove(box.root / "bin")
    (box.root / "bin").mkdir()
    (box.root / program).symlink_to(runner)
    (box.root / "prompt.md").write_bytes(prompt.encode())
    env = {"SAYSO_ROLE": role, "SAYSO_ATTEMPT": str(attempt)}
    if role == "evaluator":
        env["SAYSO_CHECKS"] = ",".join(map(str, checks))
    return box.run(
        [box.path(program), box.path("prompt.md")],
        read=[program, "prompt.md"],
        write=[WORKSPACE] if role == "maker" else [],
        env=env,
        merge=role == "maker",
    )
