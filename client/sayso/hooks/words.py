"""A command's words: what is known of them, and which are options."""

import os
import re
from collections.abc import Collection, Sequence

UNKNOWN = "\0"
"""Stands, in a word or a path, for whatever is only known once the command runs."""


def shown(word: str) -> str:
    return word.replace(UNKNOWN, "…")


def expanded(word: str) -> str:
    """With a leading `~` or `~name` as that home directory."""
    head, slash, tail = word.partition("/")
    home = head if UNKNOWN in head else os.path.expanduser(head)
    return (UNKNOWN if home.startswith("~") else home) + slash + tail


def last_part(path: str) -> str:
    return os.path.basename(path.rstrip("/"))


def upwards(directory: str) -> list[str]:
    """It, and each directory above it."""
    parent = os.path.dirname(directory)
    return [directory, *(upwards(parent) if parent != directory else ())]


def has_glob(word: str) -> bool:
    return bool(re.search(r"[*?]|\[.*\]", word))


class Arguments:
    """Read as getopt does. `valued` names the options that take a value. With `leading`, options
    end at the first operand, as they do for a program that runs the rest as a command."""

    def __init__(self, words: Sequence[str], valued: str = "", *, leading: bool = False) -> None:
        self.words = list(words)
        self.options: list[tuple[str, str]] = []
        self.operands: list[str] = []
        takes, rest = valued.split(), iter(words)
        for word in rest:
            if word == "--":
                self.operands += rest
            elif word.startswith("--") or word.partition("=")[0] in takes:
                name, equals, value = word.partition("=")
                self.options.append(
                    (name, next(rest, "") if name in takes and not equals else value)
                )
            elif word.startswith("-") and word != "-":
                for at, letter in enumerate(word[1:], 2):
                    if f"-{letter}" in takes:
                        self.options.append((f"-{letter}", word[at:] or next(rest, "")))
                        break
                    self.options.append((f"-{letter}", ""))
            else:
                self.operands += [word, *(rest if leading else ())]

    def values(self, names: str) -> list[str]:
        """A long option may be abbreviated."""
        wanted = names.split()
        return [value for name, value in self.options if _is_one_of(name, wanted)]

    def has(self, names: str) -> bool:
        return bool(self.values(names))

    @property
    def vague(self) -> bool:
        """Whether a word that is not known could turn out to be an option."""
        names = [name for name, _ in self.options]
        return any(w.startswith(UNKNOWN) for w in self.operands) or UNKNOWN in "".join(names)


def _is_one_of(name: str, wanted: Collection[str]) -> bool:
    abbreviates = name.startswith("--") and any(full.startswith(name) for full in wanted)
    return abbreviates or name in wanted
