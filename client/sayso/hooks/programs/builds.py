"""Compilers, task runners, package managers, and tools whose subcommand says what they do."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from sayso.hooks.concerns import Concern, kind_of, parts
from sayso.hooks.lines import Line
from sayso.hooks.programs import catalogue
from sayso.hooks.shell import Command, entered
from sayso.hooks.words import UNKNOWN, Arguments, shown, upwards

_NODE = ("npm", "pnpm", "yarn", "bun")


def builder(line: Line, name: str, command: Command) -> None:
    if Arguments(command.words[1:]).has(catalogue.RUNNING_OPTIONS.get(name, "")):
        line.unknown(name, f"Run {name} with an option that could do anything")
    line.build(name, command.directories)
    line.write(_far_paths(command), command.directories)


def tasks(line: Line, name: str, command: Command) -> None:
    arguments = Arguments(command.words[1:], "-C -f --directory --file")
    named = [word for word in arguments.operands if "=" not in word]
    # `assembleRelease` and `build-release` make a release, and do not publish one.
    verbs = [re.sub(r"(?i)^((?:assemble|build|bundle|test).*)release", r"\1", t) for t in named]
    inline = {"-", "/dev/stdin"} & set(arguments.values("-f --file"))
    if kind := kind_of(verbs):
        target = shown(" ".join([name, *named]))
        line.concerns.append(Concern(kind, target, f"Run {target}"))
    elif (
        UNKNOWN in "".join(named)
        or inline
        or arguments.has(catalogue.RUNNING_OPTIONS.get(name, ""))
    ):
        line.unknown(name, f"Run a task of {name}'s that is only known when it runs")
    line.build(name, entered(command.directories, *arguments.values("-C --directory")))


def subcommand(line: Line, name: str, command: Command) -> None:
    words = command.words[1:]
    arguments = Arguments(words, catalogue.GLOBAL_OPTIONS)
    verbs = arguments.operands
    # An option that takes a value for one tool may take none for another, and hide its subcommand.
    hidden = [value for _, value in arguments.options if parts(value) == [value]]
    here = entered(command.directories, *arguments.values("-C --cwd --dir --prefix"))
    if name == "docker" and (arguments.has("--push") or re.search("push=|=registry", str(words))):
        line.ask_about(name, ["push"])
    elif kind_of(hidden) or (name in _NODE and arguments.has("-g --global")):
        line.ask_about(name, words)
    elif words == ["-v"] or _is_known(name, verbs) or (name, words) == ("yarn", []):
        line.moves(name)
        if name in _NODE and words != ["-v"]:
            line.build(name, here)
    elif name == "sayso" and verbs:
        line.moves(name)
        line.concerns.append(Concern("sayso", f"sayso {shown(verbs[0])}", "Operate Sayso itself"))
    elif name in _NODE and verbs:
        _package_script(line, name, command._replace(directories=here), verbs)
    else:
        line.ask_about(name, words)


def _far_paths(command: Command) -> Iterator[str]:
    """The arguments that lead out of a tool's directory, any of which it may write."""
    for before, word in pairwise(command.words):
        path = re.sub(r"^(--[\w-]+=|-o)", "", word)
        top = path.startswith("/") and UNKNOWN not in path and os.path.isdir(path)
        is_toolchain = before != "-o" and re.match(r"/(usr|opt|lib\w*|s?bin)/", path)
        if (top or re.match(r"\.\./|/[^/]+/", path)) and not is_toolchain:
            yield path


def _is_known(name: str, verbs: list[str]) -> bool:
    return any(
        len(verbs) >= len(known)
        and UNKNOWN not in "".join(verbs[: len(known)])
        and all(map(_fits, verbs, known))
        for known in map(str.split, catalogue.SUBCOMMANDS[name].split(","))
    )


def _fits(verb: str, known: str) -> bool:
    return verb.startswith(known[:-1]) if known.endswith("*") else verb == known


def _package_script(line: Line, name: str, command: Command, verbs: list[str]) -> None:
    explicit = verbs[0] in ("run", "run-script")
    task = "".join(verbs[explicit:][:1])
    packages = [_scripts(directory) for directory in sorted(command.directories)]
    implicit = name != "npm" and any(task in scripts for scripts in packages)
    if not (explicit or implicit or task in ("test", "t", "start")):
        line.ask_about(name, command.words[1:])
        return
    tasks(line, name, command._replace(words=[name, task]))
    for scripts in packages:
        for stage in (f"pre{task}", task, f"post{task}"):
            if isinstance(text := scripts.get(stage), str):
                line.follow(f"{name} run {stage}", text, command)


def _scripts(directory: str) -> dict[str, object]:
    for path in () if directory == UNKNOWN else upwards(directory):
        with (
            suppress(OSError, ValueError, TypeError, KeyError),
            open(f"{path}/package.json", "rb") as file,
        ):
            return dict(json.load(file)["scripts"])
    return {}
