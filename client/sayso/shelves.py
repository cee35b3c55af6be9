"""A mapping that may outgrow memory, so that a ledger of any length verifies in the same space."""

import pickle
import sqlite3
import weakref
from collections import OrderedDict
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Shelf(Generic[Value]):
    """Holds the `at_hand` latest values as they are, and the rest in a private temporary file.
    A value that was changed has to be put back."""

    def __init__(self, at_hand: int = 2000) -> None:
        self._at_hand = at_hand
        self._latest: OrderedDict[str | int, Value] = OrderedDict()
        self._file = sqlite3.connect("", check_same_thread=False)
        self._file.execute("CREATE TABLE shelf (key PRIMARY KEY, value)")
        weakref.finalize(self, self._file.close)

    def put(self, key: str | int, value: Value) -> None:
        self._latest[key] = value
        if len(self._latest) > self._at_hand:
            oldest, spilt = self._latest.popitem(last=False)
            self._file.execute("REPLACE INTO shelf VALUES (?, ?)", (oldest, pickle.dumps(spilt)))

    def get(self, key: str | int) -> Value | None:
        if key in self._latest:
            return self._latest[key]
        found = self._file.execute("SELECT value FROM shelf WHERE key = ?", (key,)).fetchone()
        return pickle.loads(found[0]) if found else None
