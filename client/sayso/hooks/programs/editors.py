"""sed and awk, whose scripts can write files and run commands."""

import re

from sayso.hooks.lines import Line
from sayso.hooks.shell import Command
from sayso.hooks.words import UNKNOWN, Arguments

# Every command of sed's but `e`, `w` and `W`, and every flag of `s` but `e` and `w`.
_HARMLESS_SED = r"""(?xs)(?:
    [\s\d$,~+!;{}\0=dDFgGhHlnNpPqQxz]
    | / (?:\\. | \[\^?\]?[^]]*\] | [^/])*+ / [IM]*
    | [sy] (.) (?:\\. | \[\^?\]?[^]]*\] | (?!\1).)*+ \1 (?:\\. | (?!\1).)*+ \1 [\dgiImMp]*+
    | [aicrR\#] (?:\\. | [^\n])*+
    | [:btT] [^;\n]*+
)*"""
_AWK_TOKENS = r"""("(?:\\.|[^"\\])*")|/(?:\\.|[^/\\\n])*/"""


def sed(line: Line, name: str, command: Command) -> None:
    # What follows -i is a suffix, and on macOS it is an empty word of its own.
    words = [re.sub(r"^(-[a-dg-zE]*?i).*", r"\1", word) for word in command.words[1:] if word]
    arguments = Arguments(words, "-e -f -l --expression --file")
    given = arguments.values("-e --expression")
    scripts = given or arguments.operands[:1]
    understood = UNKNOWN not in scripts and re.fullmatch(_HARMLESS_SED, "\n".join(scripts))
    if arguments.has("-f --file") or not understood:
        _ask(line, name)
    if arguments.has("-i --in-place"):
        line.write(arguments.operands[0 if given else 1 :], command.directories)


def awk(line: Line, name: str, command: Command) -> None:
    arguments = Arguments(command.words[1:], "-F -v", leading=True)
    script = "".join(arguments.operands[:1])
    unquoted = re.sub(_AWK_TOKENS, lambda token: '""' if token[1] else token[0], script)
    if (
        any(option not in ("-F", "-v") for option, _ in arguments.options)
        or re.search(r"system\s*\(|\|\s*getline|\A\0\Z", script)
        or re.search(r"\bprintf?\b[^;}]*[>|]", unquoted)
    ):
        _ask(line, name)


def _ask(line: Line, name: str) -> None:
    line.unknown(name, f"Run a script of {name}'s that could write or run anything")
