"""Compilers, task runners, and tools whose subcommand says what they do."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise

from sayso.hooks.concerns import Concern, kind_of, kind_of_task, parts
from sayso.hooks.lines import Line
from sayso.hooks.programs import catalogue
from sayso.hooks.shell import Command, entered
from sayso.hooks.words import UNKNOWN, Arguments, last_part, shown

_OUTPUT = r"(-o|-out|--(output|out-dir|target|target-dir|root|prefix|dest))(=.*)?|venv"


def builder(line: Line, name: str, command: Command) -> None:
    if Arguments(command.words[1:]).has(catalogue.RUNNING_OPTIONS.get(name, "")):
        line.unknown(name, f"Run {name} with an option that could do anything")
    naming = catalogue.TASK_OPTIONS.get(name, "")
    _named(line, name, Arguments(command.words[1:], naming).values(naming))
    line.build(name, command.directories)
    line.write(_far_paths(command.words), command.directories)


def tasks(line: Line, name: str, command: Command) -> None:
    naming = catalogue.TASK_OPTIONS.get(name, "")
    # The number of jobs is often computed.
    words = [w for before, w in pairwise(command.words) if (before, w) != ("-j", UNKNOWN)]
    arguments = Arguments(words, f"-C -f --directory --file {naming}")
    named = [word for word in arguments.operands if "=" not in word] + arguments.values(naming)
    inline = {"-", "/dev/stdin"} & set(arguments.values("-f --file"))
    runs = arguments.has(catalogue.RUNNING_OPTIONS.get(name, ""))
    if not _named(line, name, named) and (UNKNOWN in "".join(named) or inline or runs):
        line.unknown(name, f"Run a task of {name}'s that is only known when it runs")
    line.build(name, entered(command.directories, *arguments.values("-C --directory")))


def subcommand(line: Line, name: str, command: Command) -> None:
    words = command.words[1:]
    if name == "cargo" and "".join(words[:1]).startswith("+"):
        words = words[1:]
    arguments = Arguments(words, catalogue.GLOBAL_OPTIONS)
    verbs = arguments.operands
    if "docker" in name and (arguments.has("--push") or re.search("push=|=registry", str(words))):
        line.ask_about(name, ["push"])
    elif hides_a_verb(words, catalogue.GLOBAL_OPTIONS):
        line.ask_about(name, words)
    elif words == ["-v"] or fits(catalogue.SUBCOMMANDS[name], verbs):
        line.moves(name)
        if name != "sayso":
            line.write(_outputs(words), command.directories)
        if name in ("cargo", "go", "swift") and verbs[:1] in (["run"], ["r"]):
            _named(line, f"{name} run", [*map(last_part, verbs[1:3]), *arguments.values("-p")])
    elif name == "sayso" and verbs:
        line.moves(name)
        line.concerns.append(Concern("sayso", f"sayso {shown(verbs[0])}", "Operate Sayso itself"))
    else:
        line.ask_about(name, words)


def hides_a_verb(words: list[str], valued: str) -> bool:
    """An option before the subcommand may take a value where none was expected, or the reverse:
    `--log-level info push` is not `info`."""
    arguments = Arguments(words, valued, leading=True)
    values = [value for _, value in arguments.options]
    others = values + (arguments.operands[1:3] if values[-1:] == [""] else [])
    return bool(kind_of(word for word in others if parts(word) == [word]))


def fits(known: str, verbs: list[str]) -> bool:
    """Whether the verbs start with one of these subcommands, which commas separate."""
    return any(
        len(verbs) >= len(one)
        and UNKNOWN not in "".join(verbs[: len(one)])
        and all(map(_fits, verbs, one))
        for one in map(str.split, known.split(","))
    )


def _fits(verb: str, known: str) -> bool:
    return verb.startswith(known[:-1]) if known.endswith("*") else verb == known


def _named(line: Line, name: str, names: list[str]) -> bool:
    """Asks about tasks whose names mean something irreversible, and says whether it did."""
    if kind := next(filter(None, map(kind_of_task, names)), None):
        target = shown(" ".join([name, *names]))
        line.concerns.append(Concern(kind, target, f"Run {target}"))
    return bool(kind)


def _outputs(words: list[str]) -> Iterator[str]:
    for word, after in pairwise([*words, ""]):
        if re.fullmatch(_OUTPUT, word):
            yield from _far_paths(["-o", word.partition("=")[2] or after])


def _far_paths(words: list[str]) -> Iterator[str]:
    """The arguments that lead out of a tool's directory or to an agent's settings, any of which
    it may write."""
    for before, word in pairwise(words):
        path = re.sub(r"^(--[\w-]+=|-o)", "", word)
        top = path.startswith("/") and UNKNOWN not in path and os.path.isdir(path)
        is_toolchain = before != "-o" and re.match(r"/(usr|opt|lib\w*|s?bin)/", path)
        far = re.match(r"\.\.(/|$)|/[^/]+/|(.*/)?\.((claude|codex|cursor)/|mcp\.json)", path)
        if (top or far) and not is_toolchain:
            yield path
