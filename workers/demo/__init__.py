"""The demo's material: a small project, issues about it, and a scripted stand-in for an agent."""

from collections.abc import Sequence
from pathlib import Path

from sayso.contracts import Contract
from workers.models import Project
from workers.quarantine import Quarantine
from workers.sandbox import Command, Sandbox

_HERE = Path(__file__).resolve().parent
WORKER = _HERE / "scripted_worker.py"
CHECK = "python3 -m unittest"


def issues() -> list[Path]:
    return sorted((_HERE / "issues").iterdir())


def files() -> dict[str, bytes]:
    """The project, by path."""
    root = _HERE / "shop"
    found = (path for path in root.rglob("*") if path.suffix in (".py", ".md"))
    return {str(path.relative_to(root)): path.read_bytes() for path in found}


def runs_only_our_code(
    runners: Sequence[str], project: Project, contract: Contract, repository: Quarantine, base: str
) -> bool:
    """Whether every program that an attempt would run, and every file that those programs would
    load, ships with Sayso. Only then may it go without a sandbox."""
    ours = files()
    return (
        set(runners) == {str(WORKER)}
        and not (contract.setup or project.setup or project.env)
        and contract.kind != "verify"
        and not contract.commands
        and all(check.run == CHECK for check in contract.numbered("run").values())
        and repository.tree(base).keys() == ours.keys()
        and all(repository.file(base, path) == content for path, content in ours.items())
    )


class Unconfined(Sandbox):
    confined = False

    def path(self, name: str) -> str:
        return str(self.root / name)

    def _wrap(self, command: Command, report: int, channel: int | None) -> list[str]:
        return list(command.argv)
