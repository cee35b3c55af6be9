"""Programs that read, write, copy and delete files."""

import os
import re
from fnmatch import fnmatchcase

from sayso.hooks.concerns import Concern
from sayso.hooks.lines import Line
from sayso.hooks.patches import patched_paths
from sayso.hooks.places import settings_beneath
from sayso.hooks.programs import catalogue
from sayso.hooks.shell import ANYWHERE, Command, Directories
from sayso.hooks.words import UNKNOWN, Arguments, last_part, shown

_INTO = "-t --target-directory"
_RSYNC_VALUED = """
    -e -f --rsh --backup-dir --bwlimit --chmod --chown --exclude --exclude-from --files-from
    --filter --include --include-from --link-dest --log-file --port --suffix --timeout
"""


def plain(line: Line, name: str, command: Command) -> None:
    writing, here = catalogue.WRITING_OPTIONS.get(name, ""), command.directories
    words = command.words[1:]
    if name == "tar" and words and not words[0].startswith("-"):
        words = [f"-{words[0]}", *words[1:]]
    arguments = Arguments(words, writing)
    if arguments.has(catalogue.RUNNING_OPTIONS.get(name, "")):
        line.unknown(name, f"Run {name} with an option that could do anything")
    unpacks = name == "unzip" or (name == "tar" and arguments.has("-t -x --list --extract"))
    line.write(arguments.values("-C -d --directory" if unpacks else writing), here)
    if name in catalogue.WRITERS:
        line.moves(name)
        line.write(arguments.operands[name == "unzip" :], here)
    if name == "printf":
        names = Arguments(words, "-v", leading=True).values("-v")
        declare(line, name, command._replace(words=[name, *names]))
    if name in ("tar", "unzip", "patch") and not arguments.has("-C -d --directory"):
        line.build(name, here)


def declare(line: Line, name: str, command: Command) -> None:
    """A quoted assignment reaches these as a plain word."""
    names = [word.partition("=")[0] for word in Arguments(command.words[1:]).operands]
    line.judge(command._replace(words=[], variables=dict.fromkeys(names, UNKNOWN)))


def remove(line: Line, name: str, command: Command) -> None:
    line.moves(name)
    arguments = Arguments(command.words[1:])
    deep = arguments.has("-r -R --recursive") or name in ("rimraf", "shred")
    for word in filter(None, arguments.operands):
        line.concerns += line.places.deleting(word, command.directories, deep=deep)


def copy(line: Line, name: str, command: Command) -> None:
    line.moves(name)
    here = command.directories
    arguments = Arguments(
        command.words[1:], f"{_INTO} -S --suffix" + " -m -o -g" * (name == "install")
    )
    *sources, last = [*arguments.operands, *arguments.values(_INTO)] or ["."]
    if name in ("mv", "ln") or arguments.has("-d" if name == "install" else "-l -s --link"):
        line.write(sources, here)
    is_directory = last_part(last) in line.written or any(
        os.path.isdir(os.path.join(d, last)) for d in here
    )
    names = [last_part(source) for source in sources if UNKNOWN not in source]
    inside = [f"{last}/{name}" for name in names if is_directory and not arguments.has("-T")]
    line.write(inside or [last], here)
    spilt = [source for source in sources if source.endswith("/.") or arguments.has("-T")]
    _spill(line, spilt, last, here)
    # What is moved to where it could be deleted unasked is as good as deleted.
    if name == "mv" and not line.places.keeps(last, here):
        for source in sources:
            line.concerns += line.places.deleting(source, here, deep=True)


def rsync(line: Line, name: str, command: Command) -> None:
    line.moves(name)
    arguments = Arguments(command.words[1:], _RSYNC_VALUED)
    *sources, last = arguments.operands or ["."]
    # The value of an option that is not known may come after the destination.
    remotes = [word for word in arguments.operands[1:] if ":" in word]
    if remotes or arguments.has("-e --rsh"):
        target = shown([last, *remotes][-1])
        line.concerns.append(Concern("send", target, f"Copy files to {target}"))
        return
    options = [option for option, _ in arguments.options]
    doomed = [last] if any(option.startswith("--del") for option in options) else []
    for word in doomed + (sources if any(o.startswith("--remove") for o in options) else []):
        line.concerns += line.places.deleting(word, command.directories, deep=True)
    line.write([last], command.directories)
    _spill(line, [s for s in sources if s.endswith(("/", "/."))], last, command.directories)
    whole = [last_part(source) for source in sources if not source.endswith("/")]
    line.write([f"{last}/{name}" for name in whole if name[:1] == "."], command.directories)


def _spill(line: Line, sources: list[str], last: str, here: Directories) -> None:
    """For directories whose contents are copied straight into another."""
    for source in sources:
        line.write([f"{last}/{name}" for name in settings_beneath(source, here)], here)


def find(line: Line, name: str, command: Command) -> None:
    words = [word for word in command.words[1:] if not re.fullmatch(r"-[HPEdsx]|-O\d|--", word)]
    count = next((at for at, word in enumerate(words) if word[:1] in "-(!"), len(words))
    starts, tests = words[:count] or ["."], words[count:]
    actions = [at for at, word in enumerate(tests) if word.startswith(("-exec", "-ok", "-delete"))]
    filters = tests[: min(actions, default=0)]
    narrowed = "-name" in filters[:-1] and not {"-o", "-or", "!", "-not", ","} & set(tests)
    # A pattern stands for whatever could be found.
    leaf = filters[filters.index("-name") + 1] if narrowed else "*"
    wanders = {"-L", "-follow", "-files0-from"} & set(tests)
    found = [UNKNOWN] if wanders else [f"{start}/*/{leaf}" for start in starts]
    # The pattern passes over hidden directories, and find does not.
    found += [
        f"{start}/{name}"
        for start in starts
        for name in settings_beneath(start, command.directories)
        if fnmatchcase(last_part(name), leaf)
    ]
    for at, word in enumerate(tests):
        if word == "-delete":
            remove(line, name, command._replace(words=["rm", "-r", "--", *found]))
        elif word.startswith(("-fprint", "-fls")):
            line.write(tests[at + 1 : at + 2], command.directories)
        elif at in actions:
            end = next((i for i in range(at, len(tests)) if tests[i] in (";", "+")), len(tests))
            for start in starts:
                line.concerns += line.places.reading(start, command.directories, deep=True)
            here = ANYWHERE if word.endswith("dir") else command.directories
            for path in found:
                inner = [
                    path if w == "{}" else w.replace("{}", UNKNOWN) for w in tests[at + 1 : end]
                ]
                line.judge(Command(inner, here, {}, [], [], UNKNOWN, in_order=False))


def apply_patch(line: Line, name: str, command: Command) -> None:
    line.write(patched_paths("\n".join(command.words[1:]) or command.stdin), command.directories)


def dd(line: Line, name: str, command: Command) -> None:
    words = [word for word in command.words if word.startswith(("of=", UNKNOWN))]
    line.write([word.removeprefix("of=") for word in words], command.directories)


def uniq(line: Line, name: str, command: Command) -> None:
    """A second operand is where the output goes."""
    valued = "-c -g -l -s" if name == "xxd" else "-f -s -w"
    line.write(Arguments(command.words[1:], valued).operands[1:], command.directories)
