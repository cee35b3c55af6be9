"""The command that `sayso exec` or `sayso mcp proxy` is given to run."""

import shutil

from sayso.errors import BadInput


def runnable(words: list[str], example: str) -> list[str]:
    argv = words[1:] if words[:1] == ["--"] else words
    if not argv:
        raise BadInput(f"Give a command, as in `{example}`.")
    if not shutil.which(argv[0]):
        raise BadInput(f"There is no program `{argv[0]}`.")
    return argv
