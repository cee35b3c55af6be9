"""npm, pnpm, yarn and bun, and the `package.json` scripts that they run."""

import json
import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from sayso.hooks.lines import Line
from sayso.hooks.programs import builds, catalogue
from sayso.hooks.shell import Command, entered
from sayso.hooks.words import UNKNOWN, Arguments, upwards

_MOVING = "-C --cwd --dir --prefix"
_SELECTING = {"npm": "-w --workspace", "pnpm": "-F --filter", "bun": "-F --filter", "yarn": ""}
_EVERY = {"-r", "-w", "-ws", "--recursive", "--workspaces", "--workspace-root"}
_DEEPEST = 3


class _Package(NamedTuple):
    directory: str
    name: object
    scripts: dict[str, Any]


def manager(line: Line, name: str, command: Command) -> None:
    words = command.words[1:]
    valued = f"{_MOVING} {_SELECTING[name]}"
    selected = []
    if name == "yarn" and words[:1] == ["workspace"]:
        selected, words = words[1:2], words[2:]
    arguments = Arguments(words, valued)
    ours = Arguments(words[: words.index("--")] if "--" in words else words, valued)
    verbs = arguments.operands or ["install" if name == "yarn" else ""]
    selected += [value for option, value in ours.options if option in _SELECTING[name].split()]
    every = bool(_EVERY & {*ours.words} - {*_SELECTING[name].split()})
    command = command._replace(directories=entered(command.directories, *ours.values(_MOVING)))
    explicit = verbs[0] in ("run", "run-script")
    task = "".join(verbs[explicit:][:1])
    hidden = builds.hides_a_verb(words, valued)
    if words == ["-v"] or (builds.fits(catalogue.PACKAGE_QUERIES, verbs) and not hidden):
        return
    if hidden or ours.has("-g --global") or "global" in ours.values("--location"):
        line.ask_about(name, words)
    elif f"{name} {verbs[0]}" in catalogue.WRAPPERS:
        line.judge(command._replace(words=[name, *words[words.index(verbs[0]) :]]))
    elif builds.fits(catalogue.PACKAGE_CHANGES, verbs):
        line.build(name, command.directories)
    else:
        packages = list(_packages(command, selected, every=every))
        is_script = any(task in package.scripts for package in packages)
        if name != "npm" and task in catalogue.BUILDERS and not is_script:
            line.judge(command._replace(words=words[words.index(task) :]))
        elif explicit or task in ("build", "start", "t", "test") or (name != "npm" and is_script):
            _run(line, name, command, "test" if task == "t" else task, packages)
        else:
            line.ask_about(name, words)


def several(line: Line, name: str, command: Command) -> None:
    """npm-run-all and its short forms, which take patterns for scripts' names."""
    packages = list(_packages(command, [], every=False))
    for word in Arguments(command.words[1:]).operands:
        pattern = word.partition(" ")[0]
        named = {task for p in packages for task in p.scripts if fnmatchcase(task, pattern)}
        for task in sorted(named) or [pattern]:
            _run(line, "npm", command, task, packages)


def _run(line: Line, name: str, command: Command, task: str, packages: list[_Package]) -> None:
    builds.tasks(line, name, command._replace(words=[name, task]))
    for package in packages:
        inside = command._replace(directories=frozenset({package.directory}))
        for stage in (f"pre{task}", task, f"post{task}"):
            if isinstance(text := package.scripts.get(stage), str):
                line.follow(f"{name} run {stage}", text, inside)


def _packages(command: Command, selected: list[str], *, every: bool) -> Iterator[_Package]:
    """Those that it could run in. A selector that is not a plain name or path could mean any."""
    for start in sorted(command.directories - {UNKNOWN}):
        above = [package for path in upwards(start) if (package := _package(path))]
        if not (selected or every):
            yield from above[:1]
            continue
        members = list(_beneath(above[-1].directory if above else start, _DEEPEST))
        found = [
            [p for p in members if one == p.name or os.path.join(start, one) == p.directory]
            for one in selected
        ]
        yield from (p for each in found for p in each) if found and all(found) else members


def _beneath(directory: str, depth: int) -> Iterator[_Package]:
    if package := _package(directory):
        yield package
    names = next(os.walk(directory), ("", [], []))[1] if depth else []
    for name in sorted(names):
        if name != "node_modules" and not name.startswith("."):
            yield from _beneath(os.path.join(directory, name), depth - 1)


def _package(directory: str) -> _Package | None:
    try:
        with open(f"{directory}/package.json", "rb") as file:
            fields = dict(json.load(file))
        return _Package(directory, fields.get("name"), dict(fields.get("scripts", {})))
    except (OSError, ValueError, TypeError):
        return None
