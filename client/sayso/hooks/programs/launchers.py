"""Programs that run other programs: wrappers, shells, interpreters and scripts."""

import os
import re
import shlex

from sayso.hooks.concerns import Concern, is_name, kind_of
from sayso.hooks.lines import Line
from sayso.hooks.programs import builds, catalogue
from sayso.hooks.shell import Command, entered
from sayso.hooks.words import UNKNOWN, Arguments, has_glob, last_part, shown

# The options whose value is itself a shell line.
_LINES = {"env": "-S --split-string", "npx": "-c --call", "npm exec": "-c --call"}
_SHELL_SCRIPT = r"#!.*\b(ba|da|z)?sh\b|(?!#!)[^\0]*\Z"
_TEST_FILE = r"^(run[_-]?)?tests?[_.]|[_.](test|spec)\.(py|rb|[cm]?[jt]sx?)$"
_LARGEST_SCRIPT = 200_000


def wrapper(line: Line, name: str, command: Command) -> None:
    valued, skipped = catalogue.WRAPPERS[name]
    arguments = Arguments(command.words[len(name.split()) :], valued, leading=True)
    if name == "command" and arguments.has("-v -V"):
        return
    if name in ("sudo", "doas"):
        line.concerns.append(Concern("exec", name, "Run a command as another user"))
    if name == "time":
        line.write(arguments.values("-o --output"), command.directories)
    unsets = name == "env" and arguments.has("-i -u --ignore-environment --unset")
    if unsets or name in ("sudo", "doas"):
        line.moves(name)
    words, variables = _inner(name, arguments, arguments.operands[skipped:]), {}
    while words and (found := re.fullmatch(r"(\w+)=(.*)", words[0], re.DOTALL)):
        variables[found[1]], words = found[2], words[1:]
    moving = "--chdir --directory " + {"env": "-C", "sudo": "-D"}.get(name, "")
    here = entered(command.directories, *arguments.values(moving))
    in_order = command.in_order and name not in ("coproc", "setsid", "xargs")
    if given := arguments.values(_LINES.get(name, "")):
        line.read(" ".join([*given, shlex.join(words)]), here, in_order=in_order)
    else:
        line.judge(Command(words, here, variables, [], [], command.stdin, in_order))


def _inner(name: str, arguments: Arguments, words: list[str]) -> list[str]:
    """The command that a wrapper makes of the words after its options."""
    if name == "xargs":
        # Whatever it reads may go in place of a mark, or at the end.
        marks = [*filter(None, arguments.values("-I -J --replace")), "{}"]
        return [*(word.replace(marks[0], UNKNOWN) for word in words or ["echo"]), UNKNOWN]
    if name == "uv run" and arguments.has("-m --module"):
        return ["python", "-m", *words]
    if name == "uv run" and words and words[0].endswith(".py"):
        return ["python", *words]
    if name in ("npx", "bunx", "uvx", "npm exec") and words:
        return [re.sub(r"(?<=.)(@|==)[^/]*$", "", words[0]), *words[1:]]
    return words


def shell(line: Line, name: str, command: Command) -> None:
    here, in_order = command.directories, command.in_order
    words = [re.sub(r"^\+(?=[a-zA-Z]+$)", "-", word) for word in command.words[1:]]
    arguments = Arguments(words, "-o -O", leading=True)
    first = "".join(arguments.operands[:1])
    if name == "eval":
        line.read(" ".join(command.words[1:]), here, in_order=in_order)
    elif arguments.has("--rcfile --init-file"):
        line.unknown(name, f"Run {name} with a start-up file")
    elif arguments.has("-c"):
        line.read(first, here, in_order=in_order)
    elif words == ["--version"] or (words[:1] == ["-n"] and len(words) == 2):
        return
    elif arguments.has("-s") or first in ("", "-", "/dev/stdin"):
        line.read(command.stdin, here, in_order=in_order)
    elif not (name in ("source", ".") and first.endswith("/bin/activate")):
        _script(line, command._replace(words=arguments.operands), is_shell=True)


def interpreter(line: Line, name: str, command: Command) -> None:
    inline, valued = catalogue.INTERPRETERS[name]
    words = command.words[1:]
    if name == "python" and "-m" in words[:-1]:
        before, module = (
            Arguments(words[: words.index("-m")], valued),
            words[words.index("-m") + 1 :],
        )
        if not (before.operands or before.has(inline)):
            _module(line, command._replace(words=module))
            return
    arguments = Arguments(words, valued, leading=True)
    if words == ["--version"] or words == ["-V" if name == "python" else "-v"]:
        return
    if name == "node" and arguments.has("--test") and not arguments.has(inline):
        line.build(name, command.directories)
    elif arguments.has(inline) or arguments.operands[:1] in ([], ["-"]):
        line.unknown(name, f"Run {name} code, which the hook cannot read")
    else:
        _script(line, command._replace(words=arguments.operands), is_shell=False)


def _module(line: Line, command: Command) -> None:
    """What `python -m` runs: a tool of that name, or else a file of the workspace."""
    name, *rest = command.words
    if name in catalogue.PYTHON_MODULES:
        builds.builder(line, "python", command)
        return
    stem = name.replace(".", "/")
    for path in () if line.knows(name) else (f"{stem}.py", f"{stem}/__main__.py"):
        if all(os.path.isfile(os.path.join(d, path)) for d in command.directories):
            _script(line, command._replace(words=[path, *rest]), is_shell=False)
            return
    line.judge(command)


def executable(line: Line, name: str, command: Command) -> None:
    _script(line, command, is_shell=None)


def _script(line: Line, command: Command, *, is_shell: bool | None) -> None:
    """A file of the workspace is part of its build, unless its name or its text says more."""
    word, *rest = command.words
    name = last_part(word.removesuffix("/__main__.py"))
    for directory in sorted(command.directories):
        path = os.path.join(directory, word)
        if UNKNOWN in path or has_glob(word) or not line.places.is_open(os.path.realpath(path)):
            line.ask_about(shown(name), rest)
            return
        text = _start_of(path)
        if is_shell is False or not (is_shell or re.match(_SHELL_SCRIPT, text or "")):
            continue
        if name in line.written or (text is None and (is_shell or name.endswith(".sh"))):
            line.unknown(name, f"Run {word}, which is not written yet")
        elif text:
            line.follow(word, text, command)
    verbs = [*filter(is_name, Arguments(rest).operands[:4]), name]
    if not re.search(_TEST_FILE, name) and (kind := kind_of(verbs)):
        line.concerns.append(Concern(kind, word, f"Run {word}"))
    line.build(name, command.directories)


def _start_of(path: str) -> str | None:
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return file.read(_LARGEST_SCRIPT).decode(errors="replace").replace("\r\n", "\n")
