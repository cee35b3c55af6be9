"""Colours a line of code by itself. Nothing above a line can then make it look like a comment, and
no lexer is given enough text to be slow on."""

from functools import lru_cache
from pathlib import PurePosixPath

from django.utils.safestring import SafeString, mark_safe
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Token, _TokenType, is_token_subtype

from console.markup import exact, filled

_LONGEST = 200
_LANGUAGES = {
    "python": ".py .pyi",
    "javascript": ".js .mjs .cjs",
    "jsx": ".jsx",
    "typescript": ".ts .mts",
    "tsx": ".tsx",
    "bash": ".sh .bash .zsh",
    "cpp": ".cc .cpp .hpp",
    "c": ".c .h",
    "csharp": ".cs",
    "ruby": ".rb",
    "rust": ".rs",
    "kotlin": ".kt",
    "yaml": ".yaml .yml",
    "terraform": ".tf",
    "markdown": ".md",
    "docker": "dockerfile",
    "html": ".html .vue",
    **{name: f".{name}" for name in "go java swift css scss sql toml json xml lua".split()},  # noqa: SIM905
}
_LANGUAGE_OF = {ending: name for name, endings in _LANGUAGES.items() for ending in endings.split()}
_CLASSES = {
    Token.Comment: "c",
    Token.Keyword: "k",
    Token.Operator.Word: "k",
    Token.Generic.Heading: "k",
    Token.Generic.Subheading: "k",
    Token.Literal.String: "s",
    Token.Literal.Number: "n",
    Token.Name.Function: "f",
    Token.Name.Class: "f",
    Token.Name.Decorator: "f",
    Token.Name.Tag: "f",
}


def highlighted(text: str, path: str) -> SafeString:
    file = PurePosixPath(path.lower())
    language = _LANGUAGE_OF.get(file.suffix or file.name)
    if not language or len(text) >= _LONGEST:
        return exact(text)
    runs: list[list[str]] = []
    for _, token, value in _lexer(language).get_tokens_unprocessed(f"{text}\n"):
        if runs and runs[-1][0] == _class_of(token):
            runs[-1][1] += value
        else:
            runs.append([_class_of(token), value])
    # What is shown has to be the text itself, whatever a lexer makes of it.
    if "".join(value for _, value in runs) != f"{text}\n":
        return exact(text)
    runs[-1][1] = runs[-1][1].removesuffix("\n")
    return mark_safe(
        "".join(
            filled('<span class="{}">{}</span>', name, exact(value)) if name else exact(value)
            for name, value in runs
        )
    )


@lru_cache
def _lexer(language: str) -> Lexer:
    return get_lexer_by_name(language)


@lru_cache(maxsize=512)
def _class_of(token: _TokenType) -> str:
    return next((name for kind, name in _CLASSES.items() if is_token_subtype(token, kind)), "")
