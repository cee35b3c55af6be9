"""Finds gates by the words in them. The index follows the log by cursor, and holds no text: a word
is stored as a number."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import islice
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from ledger import cursors, log, records, sql
from ledger.models import Entry, Gate, Word
from ledger.records import Record

_CURSOR = "search"
_BATCH = 300
_ROWS = 400
_COMMON = 5000
MOST_WORDS = 2000
# Scripts that are written without spaces are indexed a character at a time.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_HASH = re.compile("[0-9a-f]{7,}")
_SAID = ("reason", "comment", "detail")


def _words(texts: Iterable[str]) -> dict[int, None]:
    """A commit or a digest goes by its first seven digits, so that an abbreviation finds it."""
    found: dict[str, None] = {}
    for text in texts:
        plain = _ACCENT.sub("", unicodedata.normalize("NFKD", text)).casefold()
        found |= dict.fromkeys(
            word[:7] if _HASH.fullmatch(word) and not word.isdecimal() else word
            for word in _WORD.findall(plain)
        )
    hashed = (blake2b(word.encode(), digest_size=8).digest() for word in islice(found, MOST_WORDS))
    return dict.fromkeys(int.from_bytes(digest, signed=True) for digest in hashed)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _strings(child)
    elif value is not None:
        yield str(value)


def words_of(record: Record) -> set[int]:
    story, action = record.story, record.action
    said = (record.text(entry, name) for entry in story.entries for name in _SAID)
    head = [action.kind, action.target, record.claims.summary, story.digest[7:], *said]
    return {*_words([*head, *_strings([action.params, record.claims.model_dump()])])}


def catch_up() -> None:
    for start, end in cursors.behind(_CURSOR, _BATCH, first=0):
        # Long texts take a second each, so writers are not kept waiting while they are read.
        redacted = log.latest("blob.redacted")
        moved = Entry.objects.filter(index__gte=start, index__lt=end).exclude(gate="")
        words = _by_gate(records.of_ids({*moved.values_list("gate", flat=True)}))
        with log.writing():
            if log.latest("blob.redacted") != redacted:
                continue  # These words might undo it, so the range is read again.
            with cursors.moving(_CURSOR, start, end) as ours:
                if ours:
                    _add(words)


def rebuild(record: Record) -> None:
    Word.objects.filter(gate=int(record.story.gate)).delete()
    _add(_by_gate([record]))


def _by_gate(told: Iterable[Record]) -> dict[int, set[int]]:
    return {int(record.story.gate): words_of(record) for record in told}


def _add(words: dict[int, set[int]]) -> None:
    pairs = ((word, gate) for gate, found in words.items() for word in found)
    while rows := list(islice(pairs, _ROWS)):
        values = ", ".join(["(%s, %s)"] * len(rows))
        statement = (
            f"INSERT INTO ledger_word (word, gate_id) VALUES {values} ON CONFLICT DO NOTHING"
        )
        sql.run(statement, *(value for row in rows for value in row))


def narrow(gates: QuerySet[Gate], query: str) -> QuerySet[Gate]:
    """Those that have every word."""
    catch_up()
    places = [Word.objects.filter(word=word) for word in islice(_words([query]), 12)]
    if not places:
        return gates.none()
    # The rarest word names the gates, and the others are only looked up.
    rarest, *others = sorted(places, key=lambda found: found[:_COMMON].count())
    also = (Exists(found.filter(gate=OuterRef("pk"))) for found in others)
    return gates.filter(*also, pk__in=rarest.values("gate"))
