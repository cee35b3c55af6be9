"""Codex's patches, which it gives to a tool or to a command of the same name."""

import re

from sayso.hooks.concerns import SentBack


def patched_paths(patch: str) -> list[str]:
    marks = r"^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)"
    if not (named := re.findall(marks, patch, re.MULTILINE)):
        raise SentBack("The patch names no file, or is only known when it runs.")
    return [path.strip() for path in named]
