"""Collects the concerns of one tool call's shell line, and of the scripts that it starts."""

import os
import re
from collections.abc import Callable, Iterable, Mapping

from sayso.hooks import shell
from sayso.hooks.concerns import Concern, SentBack, is_name, kind_of
from sayso.hooks.places import Places
from sayso.hooks.programs import catalogue
from sayso.hooks.shell import Command, Directories
from sayso.hooks.trees import Unreadable
from sayso.hooks.words import UNKNOWN, Arguments, has_glob, last_part, shown

Handler = Callable[["Line", str, Command], None]
SCRIPT = "/"
"""The name of the handler for a program that is given by its path."""
# Variables that make a harmless command run something else, or look somewhere else.
_STEERING = (
    r"GIT_(?!AUTHOR_|COMMITTER_|TERMINAL_PROMPT|OPTIONAL_LOCKS)\w+|(LD|DYLD)_(PRELOAD|INSERT\w+)"
    r"|SAYSO_\w+|BASH_ENV|CDPATH|PWD|PAGER|EDITOR|VISUAL|PROMPT_COMMAND|PS4|LESSOPEN|"
    + shell.SHARED
)
_HARMLESS = r"\w*(PAGER|EDITOR)=(cat|true|:)?"
_SYSTEM = r"(/usr(/local)?|/opt/homebrew)?/s?bin|(.*/)?(\.?venv/bin|node_modules/\.bin)"
_ALONE = (
    "A push is approved for its exact commit, and `{}` could change that. Run the rest first, then "
    "the push as a command of its own. For a script that pushes, use `sayso exec -- SCRIPT`."
)
_DEEPEST = 8


class Line:
    """`handlers` know what particular programs do. A program that has none is asked about."""

    def __init__(self, places: Places, handlers: Mapping[str, Handler]) -> None:
        self.places, self._handlers = places, handlers
        self.concerns: list[Concern] = []
        self.written: set[str] = set()
        """The names of the files written so far, whose contents cannot be read beforehand."""
        self._depth = 0
        self._mover: str | None = None
        self._push_is_running = False

    def read(self, text: str, here: Directories, *, in_order: bool = True) -> None:
        self._depth += 1
        try:
            if self._depth > _DEEPEST or UNKNOWN in text:
                raise Unreadable("part of it is only known when it runs")
            for command in shell.commands(text, here):
                self.judge(command._replace(in_order=in_order and command.in_order))
        except Unreadable as why:
            if re.search(r"\bgit\b.*\bpush\b", text):
                raise SentBack(f"This line may push, and {why}. Run the push alone.") from None
            self.unknown("shell", f"Run a shell line that was not understood: {why}")
        finally:
            self._depth -= 1

    def follow(self, script: str, text: str, command: Command) -> None:
        """A project's own script is trusted with programs and paths that are not known, as its
        compiler is. If it cannot be read, or deletes who knows what, it is asked about by name."""
        before = len(self.concerns)
        self.read(text, command.directories, in_order=command.in_order)
        found, self.concerns[before:] = self.concerns[before:], []
        self.concerns += [concern for concern in found if not concern.vague]
        if any(c.vague and (c.kind == "delete" or c.target == "shell") for c in found):
            self.concerns.append(Concern("exec", script, f"Run {script}, which is not understood"))

    def judge(self, command: Command) -> None:
        here = command.directories
        for name, value in command.variables.items():
            if re.fullmatch(_STEERING, name) and not re.fullmatch(_HARMLESS, f"{name}={value}"):
                self.unknown(f"${name}", f"Set {name}, which changes what other commands do")
        for word in (*command.words, *command.reads, *command.variables.values()):
            for path in dict.fromkeys([word, re.sub(r"^(.*=)?(@|file://)?", "", word)]):
                self.concerns += self.places.reading(path, here)
        self.write(command.writes, here)
        if command.words:
            self._run(command)

    def _run(self, command: Command) -> None:
        program = command.words[0]
        directory, slash, name = program.rpartition("/")
        name = re.sub(r"^(python|pip)[\d.]+$", r"\1", catalogue.ALIASES.get(name, name))
        for word in _read_deeply(name, command.words[1:]):
            self.concerns += self.places.reading(word, command.directories, deep=True)
        if UNKNOWN in program or has_glob(program):
            self.ask_about("shell", command.words[1:])
        elif slash and not re.fullmatch(_SYSTEM, directory) and name not in catalogue.BY_ANY_PATH:
            self._handlers[SCRIPT](self, name, command)
        elif (pair := " ".join([name, *command.words[1:2]])) in self._handlers:
            self._handlers[pair](self, pair, command)
        elif name in self._handlers:
            self._handlers[name](self, name, command)
        else:
            self.ask_about(name, command.words[1:])

    def knows(self, name: str) -> bool:
        return name in self._handlers

    def ask_about(self, name: str, words: list[str]) -> None:
        """For a program, or a use of one, that is not known to be harmless."""
        if words in (["--version"], ["--help"]) and name != "shell":
            return
        verbs = [word for word in Arguments(words).operands if is_name(word)][:4]
        kind = kind_of([*reversed(verbs), name]) or catalogue.KINDS.get(
            re.sub(r"^mkfs\..*", "mkfs", name)
        )
        if kind:
            target = " ".join([name, *verbs])
            self.moves(name)
            self.concerns.append(Concern(kind, target, f"Run {target}"))
        else:
            what = "a computed command" if name == "shell" else name
            self.unknown(name, f"Run {what}, which the hook does not know to be harmless")

    def unknown(self, target: str, summary: str) -> None:
        self.moves(shown(target))
        self.concerns.append(Concern("exec", shown(target), shown(summary), vague=True))

    def write(self, words: Iterable[str], here: Directories) -> None:
        for word in words:
            self.written.add(last_part(word))
            self.concerns += self.places.writing(word, here)

    def build(self, name: str, here: Directories) -> None:
        """For a program that works on the directory that it runs in."""
        self.moves(name)
        for place in sorted(here):
            if place == UNKNOWN or not self.places.is_open(os.path.realpath(place)):
                self.unknown(name, f"Run {name} in {place}, which may be outside the workspace")

    def moves(self, name: str) -> None:
        """Notes a program that could move a ref, or change where a push goes."""
        if self._push_is_running:
            raise SentBack(_ALONE.format(name))
        self._mover = self._mover or name

    def pushes(self, command: Command) -> None:
        if self._mover:
            raise SentBack(_ALONE.format(self._mover))
        self._push_is_running |= not command.in_order


def _read_deeply(name: str, words: list[str]) -> list[str]:
    """The paths beneath which a program reads everything."""
    if name not in catalogue.SEARCHERS:
        return Arguments(words).operands if name in catalogue.DEEP_READERS else []
    arguments = Arguments(words, catalogue.SEARCH_OPTIONS + " -t -T" * (name == "rg"))
    paths = arguments.operands[0 if arguments.has("-e -f --regexp --files") else 1 :]
    return paths or (["."] if name in ("ag", "rg") or arguments.has("-r -R --recursive") else [])
