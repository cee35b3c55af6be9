"""Reads a shell line as the simple commands that it could run, and where each would run."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from tree_sitter import Node

from sayso.hooks.places import secrets
from sayso.hooks.trees import Tree, Unreadable
from sayso.hooks.words import UNKNOWN, Arguments, expanded, has_glob

Directories = frozenset[str]
"""Everywhere that the shell could be at some point. `cd a; b` runs `b` in either of two."""
ANYWHERE: Directories = frozenset({UNKNOWN})
# The variables that a hook can take to be the same in the agent's shell as in its own.
SHARED = r"HOME|TMPDIR|SAYSO_HOME|XDG_\w+_HOME|CODEX_HOME|CLAUDE_(CONFIG|PROJECT)_DIR"
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_SIMPLE = (
    "command",
    "redirected_statement",
    "variable_assignments",
    "declaration_command",
    "unset_command",
)
_LOOPS = ("for_statement", "c_style_for_statement", "while_statement")
_BRANCHES = (
    "if_statement",
    "elif_clause",
    "else_clause",
    "case_statement",
    "case_item",
    "do_group",
)
_STATEMENTS = {
    *("list", "pipeline", "negated_command", "subshell", "compound_statement", "test_command"),
    *("function_definition", "variable_assignment", *_SIMPLE, *_LOOPS, *_BRANCHES),
}
# Unquoted braces and commas are marked with these, until braces have been expanded.
_MARK, _UNMARK = str.maketrans("{,}", "\1\2\3"), str.maketrans("\1\2\3", "{,}")
_MOST_WORDS = 1000
_MOST_TURNS = 20


class Command(NamedTuple):
    words: list[str]
    directories: Directories
    variables: dict[str, str]
    """Those that it sets, for itself or for the rest of the line."""
    reads: list[str]
    writes: list[str]
    """The files of its redirections."""
    stdin: str
    """What a here-document or here-string gives it; otherwise unknown."""
    in_order: bool
    """Whether it is sure to be over before anything later in the line starts."""


class _After(NamedTuple):
    success: Directories
    failure: Directories

    @property
    def either(self) -> Directories:
        return self.success | self.failure


def commands(line: str, directories: Directories) -> list[Command]:
    tree = Tree(line)
    reader = _Reader(tree)
    reader.sequence(tree.root, directories, True)
    return reader.found


class _Reader:
    def __init__(self, tree: Tree) -> None:
        self._tree, self.text = tree, tree.text
        self.found: list[Command] = []
        self._bound: dict[str, str] = {}

    def sequence(self, node: Node, here: Directories, in_order: bool) -> _After:
        after = _After(here, here)
        for child in node.named_children:
            if child.type in _STATEMENTS:
                beside = child.next_sibling is not None and child.next_sibling.type == "&"
                moved = self.statement(child, after.either, in_order and not beside)
                after = _After(after.either, after.either) if beside else moved
            else:
                self._substitutions(child, after.either)
        return after

    def statement(
        self, node: Node, here: Directories, in_order: bool, redirects: Sequence[Node] = ()
    ) -> _After:
        """`redirects` are those that the grammar hangs above the command that they belong to."""
        parts = [child for child in node.named_children if child.type != "comment"]
        here = here or ANYWHERE
        match node.type:
            case "redirected_statement" if body := node.child_by_field_name("body"):
                return self.statement(body, here, in_order, [*parts[1:], *redirects])
            case "variable_assignment":
                return self._simple([node, *redirects], here, in_order)
            case kind if kind in _SIMPLE:
                return self._simple([*node.children, *redirects], here, in_order)
            case "negated_command":
                return _After(*reversed(self.statement(parts[0], here, in_order, redirects)))
            case "list":
                first = self.statement(parts[0], here, in_order)
                return self._then(node, first, parts[-1], in_order, redirects)
            case "pipeline":
                return self._pipeline(parts, here, redirects)
        outer = self._simple(redirects, here, in_order)
        inner = self._compound(node, here, in_order)
        return inner if outer.either == here else _After(*[inner.either | ANYWHERE] * 2)

    def _then(
        self,
        node: Node,
        first: _After,
        second: Node,
        in_order: bool,
        redirects: Sequence[Node] = (),
    ) -> _After:
        if any(child.type == "&&" for child in node.children):
            then = self.statement(second, first.success or first.either, in_order, redirects)
            return _After(then.success, first.failure | then.failure)
        then = self.statement(second, first.failure or first.either, in_order, redirects)
        return _After(
            first.success | then.success, then.failure if first.failure else first.failure
        )

    def _pipeline(self, parts: list[Node], here: Directories, redirects: Sequence[Node]) -> _After:
        failure = here
        for part in parts:
            after = self.statement(part, here, False, redirects if part == parts[-1] else ())
            # The grammar reads `cd a && b 2>&1 | c` as if the `cd` were inside the pipeline.
            if (part.child_by_field_name("body") or part).type == "list":
                here, failure = after.success or here, after.either
        return _After(here, failure)

    def _compound(self, node: Node, here: Directories, in_order: bool) -> _After:
        if node.type == "compound_statement":
            return self.sequence(node, here, in_order)
        if node.type == "function_definition":
            self.sequence(node, ANYWHERE, False)
            return _After(here | ANYWHERE, here | ANYWHERE)
        if variable := node.child_by_field_name("variable"):
            self.found.append(Command([], here, {self.text(variable): UNKNOWN}, [], [], "", True))
        if node.type == "subshell":
            self.sequence(node, here, in_order)
            return _After(here, here)
        # Any part of a branch or a loop may be skipped, so the shell could be wherever it has been.
        reach, before = here, len(self.found)
        last, outer = here, self._bound
        for bound in self._turns(node):
            self._bound = outer | bound
            last |= self.sequence(node, here, in_order and node.type not in _LOOPS).either
        self._bound = outer
        reach = reach.union(last, *(command.directories for command in self.found[before:]))
        if reach != here and UNKNOWN not in here:
            reach = self._compound(node, reach | ANYWHERE, in_order).either
        return _After(reach, reach)

    def _turns(self, node: Node) -> list[dict[str, str]]:
        """The values of a `for` loop's variable, if they are plain and nothing else can set it."""
        variable, items = node.child_by_field_name("variable"), node.children_by_field_name("value")
        if not variable or self._bound or not 0 < len(items) <= _MOST_TURNS:
            return [{}]
        name, line = self.text(variable), self.text(self._tree.root)
        mentions = re.findall(rf"(?<![\w$/.-]){name}\b(?![}}/.])", line)
        plain = all(re.fullmatch(r"[\w./*?][\w./*?-]*", self.text(item)) for item in items)
        if len(mentions) > 1 or not plain or re.search(r"\b(eval|source|IFS)\b|\s\.\s", line):
            return [{}]
        return [{name: self.text(item)} for item in items]

    def _simple(self, parts: Sequence[Node], here: Directories, in_order: bool) -> _After:
        command = Command([], here, {}, [], [], UNKNOWN, in_order)
        tails: list[Node] = []
        for part in parts:
            command = self._take(command, part, tails)
        piped = any(child.type == "pipeline" for tail in tails for child in tail.children)
        self.found.append(command._replace(in_order=in_order and not piped))
        after = _after(command.words, here)
        for tail in tails:
            for child in tail.named_children:
                if child.type == "pipeline":
                    # All that follows the `|` is in here, `&& cd elsewhere` included.
                    reach = self._pipeline(child.named_children, here, ()).either | here
                    after = _After(reach, reach)
                elif child.type in _STATEMENTS:
                    after = self._then(tail, after, child, in_order)
        return after

    def _take(self, command: Command, part: Node, tails: list[Node]) -> Command:
        here = command.directories
        if part.type == "heredoc_redirect":
            tails.append(part)
            for child in part.children:
                is_word = child.is_named or child.type in ("$", "==", "=~")
                if is_word and child.type not in _STATEMENTS and "heredoc_" not in child.type:
                    command = self._take(command, child, tails)
            body = self._tree.heredoc_body(part)
            quoted = re.match(r"""\d*<<-?\s*['"\\]""", self.text(part))
            return command._replace(
                stdin=body if quoted or not re.search(r"[$\\]", body) else UNKNOWN
            )
        if part.type == "herestring_redirect":
            return command._replace(stdin=" ".join(self._words(part.named_children[-1], here)))
        if part.type == "file_redirect":
            return self._redirect(command, part)
        if part.type == "variable_assignment":
            self._substitutions(part.named_children[0], here)
            value = part.child_by_field_name("value")
            name = self.text(part.named_children[0]).partition("[")[0]
            command.variables[name] = " ".join(self._words(value, here)) if value else ""
        elif part.type in _STATEMENTS:
            self.statement(part, here, command.in_order)
        elif part.type != "comment":
            command.words.extend(self._words(part, here))
        return command

    def _redirect(self, command: Command, node: Node) -> Command:
        operator = next(child.type for child in node.children if not child.is_named)
        destinations = node.children_by_field_name("destination")
        lists = [self._words(word, command.directories) for word in destinations]
        files = lists.pop(0) if lists and not operator.endswith("-") else []
        command.words.extend(word for words in lists for word in words)
        if not (operator.endswith("&") and re.fullmatch(r"\d+-?|-", "".join(files))):
            (command.writes if ">" in operator else command.reads).extend(files)
        return command if ">" in operator else command._replace(stdin=UNKNOWN)

    def _words(self, node: Node, here: Directories) -> list[str]:
        self._substitutions(node, here)
        word = self._value(node, here)
        if self.text(node).startswith("~"):
            word = expanded(word)
        return [each.translate(_UNMARK) for each in _braces(word)]

    def _value(self, node: Node, here: Directories) -> str:
        text = self.text(node)
        match node.type:
            case "word" | "number" | "variable_name" | "$" | "==" if not node.children:
                pieces = re.findall(r"\\.|[^\\]+|\\", text, re.DOTALL)
                return "".join(
                    p[1:].strip("\n") if p[0] == "\\" else p.translate(_MARK) for p in pieces
                )
            case "raw_string":
                return text[1:-1]
            case "string":
                return self._quoted(node, here)
            case "concatenation" | "command_name" if '$"' not in text:
                return "".join(self._value(child, here) for child in node.children)
            case "simple_expansion" | "expansion":
                name = text.lstrip("$").removeprefix("{").removesuffix("}")
                value = os.environ.get(name, UNKNOWN) if re.fullmatch(SHARED, name) else UNKNOWN
                value = secrets()[0] if name == "SAYSO_HOME" else value
                value = min(here) if name == "PWD" and len(here) == 1 else value
                value = self._bound.get(name, value)
                splits = node.parent is not None and node.parent.type != "string"
                return UNKNOWN if splits and re.search(r"\s", value) else value
            case "process_substitution":
                return "/dev/fd/63"
        return UNKNOWN if node.is_named else text

    def _quoted(self, node: Node, here: Directories) -> str:
        def literal(start: int, end: int) -> str:
            return re.sub(r'\\(?:\n|([$`"\\]))', r"\1", self._tree.between(start, end))

        value, at = "", node.start_byte + 1
        for child in node.named_children:
            if child.type != "string_content":
                lead = len(self.text(child)) - len(self.text(child).lstrip())
                value += literal(at, child.start_byte + lead) + self._value(child, here)
                at = child.end_byte
        return value + literal(at, node.end_byte - 1)

    def _substitutions(self, node: Node, here: Directories) -> None:
        if node.type in _SUBSTITUTIONS:
            self.sequence(node, here, node.type == "command_substitution")
        elif node.type == "file_redirect":
            self._simple([node], here, True)
        elif node.type in _STATEMENTS:
            self.statement(node, here, False)
        else:
            for child in node.named_children:
                self._substitutions(child, here)


def _braces(word: str) -> list[str]:
    words, done = [word], []
    while words:
        word = words.pop()
        found = re.search("\1([^\1\3]*)\3", word)
        if not found:
            done.append(word)
            continue
        plain = UNKNOWN if ".." in found[1] else f"{{{found[1]}}}"
        choices = found[1].split("\2") if "\2" in found[1] else [plain]
        words += [word[: found.start()] + c + word[found.end() :] for c in reversed(choices)]
        if len(words) + len(done) > _MOST_WORDS:
            raise Unreadable("its braces make too many words")
    return done


def entered(here: Directories, *steps: str) -> Directories:
    """Where a program is after changing to each of these directories in turn."""
    ends = (os.path.join(start, *steps) for start in here)
    return frozenset(UNKNOWN if UNKNOWN in e or has_glob("".join(steps)) else e for e in ends)


def _after(words: list[str], here: Directories) -> _After:
    name, arguments = "".join(words[:1]), Arguments(words[1:])
    if name == "exit":
        return _After(frozenset(), frozenset())
    if name in ("cd", "pushd"):
        path = "".join(arguments.operands) or expanded("~")
        odd = arguments.options or len(arguments.operands) > 1 or path[0] in "-+"
        if not odd and (arguments.operands or name == "cd"):
            there = frozenset(
                d if d == UNKNOWN else os.path.normpath(d) for d in entered(here, path)
            )
            sure = all(d != UNKNOWN and os.path.isdir(d) for d in there)
            return _After(there, frozenset() if sure else here)
    sourced = name in ("source", ".") and not words[-1].endswith("/activate")
    wrapped = name in ("builtin", "command", "time") and {"cd", "pushd", "popd"} & set(words)
    if sourced or wrapped or name in ("cd", "pushd", "popd", "eval") or UNKNOWN in name:
        return _After(ANYWHERE, here | ANYWHERE)
    return _After(here, here)
