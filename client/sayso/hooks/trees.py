"""A shell line as a tree that bash would agree with.

The grammar is tree-sitter's, which forgives what it misreads. So wherever it is known to differ
from bash, the text is checked against the tree, and a mismatch makes the line `Unreadable`.
"""

import re
from itertools import pairwise

from tree_sitter import Node

from sayso.hooks.grammar import PARSER


class Unreadable(Exception):
    """The line may not mean to bash what it seems to."""


class Tree:
    def __init__(self, line: str) -> None:
        if re.search(r"[\0-\x08\x0b-\x1f\x7f\ud800-\udfff]", line):
            raise Unreadable("it has control characters")
        self._source, self.root = _parsed(line.encode())
        if self.root.has_error:
            raise Unreadable("it does not parse")
        self._audit(self.root)

    def text(self, node: Node) -> str:
        return self.between(node.start_byte, node.end_byte)

    def between(self, start: int, end: int) -> str:
        return self._source[start:end].decode()

    def _audit(self, node: Node) -> None:
        text = self.text(node)
        if node.type == "heredoc_redirect":
            self._audit_heredoc(node)
        if node.type in ("heredoc_body", "raw_string", "ansi_c_string"):
            return
        before = self._source[max(node.start_byte - 1, 0) : node.start_byte]
        if _hides_a_command(node, text, before):
            raise Unreadable(f"bash may read {text.strip()[:40]!r} differently")
        if node.type not in ("string", "expansion", "heredoc_redirect"):
            for left, right in pairwise(node.children):
                self._audit_gap(node, left, right)
        if node.type != "expansion":
            for child in node.children:
                self._audit(child)

    def _audit_gap(self, parent: Node, left: Node, right: Node) -> None:
        gap = self.between(left.end_byte, right.start_byte)
        spaces = gap.replace("\\\n", "")
        one_command = parent.type in ("command", "file_redirect", "declaration_command")
        one_line = one_command or parent.type in ("redirected_statement", "variable_assignment")
        glued = not spaces and (gap or (one_command and _is_word(left) and _is_word(right)))
        if glued or spaces.strip(" \t" if one_line else " \t\n"):
            raise Unreadable(f"bash may split {self.text(parent)[:40]!r} differently")

    def _audit_heredoc(self, node: Node) -> None:
        parts = {child.type: child for child in node.children}
        start = self.text(parts["heredoc_start"])
        if not re.fullmatch(r"""(['"]?)[\w.-]+\1|\\[\w.-]+""", start):
            raise Unreadable("a here-document has an odd delimiter")
        body, end = self.heredoc_body(node), start.strip("'\"\\")
        if end == start:
            body = body.replace("\\\n", "")
            if re.search(r"`|\$[(\[]", _unescaped(body)):
                raise Unreadable("a here-document runs commands")
        rest = self.between(node.end_byte, len(self._source)).partition("\n")[0]
        lines = [line.lstrip("\t") if "<<-" in parts else line for line in (body + end).split("\n")]
        if rest or end not in lines or lines.index(end) != len(lines) - 1:
            raise Unreadable("bash may end a here-document elsewhere")

    def heredoc_body(self, node: Node) -> str:
        """From the source, since the grammar drops leading space and can take text for words."""
        start = next(child for child in node.children if child.type == "heredoc_start")
        head, _, body = self.between(start.end_byte, node.children[-1].start_byte).partition("\n")
        line_end = start.end_byte + len(head.encode())
        rest = [c for c in node.children if c.type not in ("heredoc_body", "heredoc_end")]
        if rest[-1].end_byte > line_end or self.between(rest[-1].end_byte, line_end).strip():
            raise Unreadable("bash may end a here-document's command elsewhere")
        for left, right in pairwise(rest):
            self._audit_gap(node, left, right)
        return body


def _parsed(source: bytes) -> tuple[bytes, Node]:
    """The grammar drops a lone `-` before a here-document, unless it is quoted."""
    root = PARSER.parse(source).root_node

    def quoted(dash: re.Match[bytes]) -> bytes:
        node = root.descendant_for_byte_range(*dash.span())
        return b"'-'" if node and node.type in ("redirected_statement", "command") else b"-"

    mended = re.sub(rb"(?<= )-(?= +<<)", quoted, source)
    return mended, root if mended == source else PARSER.parse(mended).root_node


def _unescaped(text: str) -> str:
    return re.sub(r"\\.", "", text, flags=re.DOTALL)


def _is_word(node: Node) -> bool:
    return node.is_named and not node.type.endswith(("_redirect", "_descriptor"))


def _hides_a_command(node: Node, text: str, before: bytes) -> bool:
    match node.type:
        case "$":
            # The grammar reads `$ name`, across a line break too, as a variable.
            return node.next_sibling is not None and node.next_sibling.start_byte > node.end_byte
        case "comment":
            return before not in b" \t\n;&|("
        case "word":
            return bool(re.search(r"""[ \t\n`;&|<>()'"]""", _unescaped(text)))
        case "expansion":
            return bool(re.search(r"""[`'\\\n]|[$<>]\(|@P|\{.*\{""", text.lstrip()))
        case "command_substitution":
            inner = text.strip().removeprefix("$")
            return inner.startswith("`") and bool(re.search(r"[\\`#]", inner[1:-1]))
        case "test_command":
            return not text.startswith("[[") and bool(re.search(r"[\n]|\s(>|>>|&&?|\|\|?)\s", text))
    return node.is_named and not node.children and bool(re.search(r"`|\$\(", _unescaped(text)))
