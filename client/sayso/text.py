"""Shows other people's text as it is: characters that hide or rearrange text become visible."""

import json

import regex

# Controls, formats, unassigned and private characters, odd spaces, and glyphs that draw nothing.
HIDDEN = regex.compile(
    r"[[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]--[ \t\n]]", flags=regex.VERSION1
)


def code_point(character: str) -> str:
    return f"U+{ord(character):04X}"


def visible(text: str) -> str:
    """For a terminal or a text column. Line breaks and tabs are kept."""
    return HIDDEN.sub(lambda found: f"<{code_point(found[0])}>", text)


def visible_json(text: str) -> str:
    """The same JSON, for a terminal: its hidden characters are written as escapes."""
    return HIDDEN.sub(lambda found: json.dumps(found[0])[1:-1], text)


def readable(data: bytes) -> str:
    """Bytes that should be UTF-8, with any that are not written as escapes."""
    return data.decode(errors="backslashreplace")


def printed(data: bytes) -> str:
    """What a command printed, less the codes that only colour it."""
    return regex.sub(r"\x1b\[[0-9;]*m", "", readable(data))


def shorten(text: str, width: int) -> str:
    """One line of at most `width` characters, ending in an ellipsis if anything was cut."""
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 1] + "…"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
