"""The files in which a repository tells agents how to work. Prompts only point at them."""

from collections.abc import Iterable
from dataclasses import dataclass

from pathspec import GitIgnoreSpec

from sayso.policy import STEERING
from sayso.text import readable
from workers.quarantine import Tree

_STEERING = GitIgnoreSpec.from_lines(STEERING)
_RULES = ("AGENTS.md", "POLICY.md")
_SKILL_FOLDERS = (".agents/skills", ".claude/skills", "skills")


@dataclass(frozen=True)
class Guides:
    paths: list[str]
    skipped: list[str]
    """The chosen skills that the repository does not have."""


def find(tree: Tree, skills: Iterable[str]) -> Guides:
    found = Guides([name for name in _RULES if name in tree], [])
    for skill in dict.fromkeys(skills):
        places = (f"{folder}/{skill}/SKILL.md" for folder in _SKILL_FOLDERS)
        if path := next((path for path in places if path in tree), None):
            found.paths.append(path)
        else:
            found.skipped.append(skill)
    return found


def is_guide(path: bytes) -> bool:
    """Also those that an agent's CLI loads by itself."""
    return _STEERING.match_file(readable(path))
