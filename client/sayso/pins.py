"""People's passkeys, as a verifier has them from the people themselves and not from the ledger."""

from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import Self

from sayso.documents import read_text
from sayso.errors import BadInput
from sayso.passkeys import Passkey


def line(name: str, passkey: Passkey, since: datetime | None) -> str:
    """`since` excuses the approvals that they gave before they had a passkey."""
    return f"{name} {passkey.site} {passkey.key}" + (f" {since.isoformat()}" if since else "")


class Pins:
    def __init__(self) -> None:
        self.keys: defaultdict[str, list[Passkey]] = defaultdict(list)
        self._since: defaultdict[str, list[datetime | None]] = defaultdict(list)

    @classmethod
    def read(cls, path: Path) -> Self:
        pins = cls()
        for number, text in enumerate(read_text(path).splitlines(), start=1):
            if words := text.partition("#")[0].split():
                try:
                    pins._add(*words)
                except (TypeError, ValueError):
                    raise BadInput(
                        f"{path}:{number}: write NAME SITE KEY and perhaps a time, "
                        "as the person's account page shows them."
                    ) from None
        if not pins.keys:
            raise BadInput(f"{path}: it pins no passkey.")
        return pins

    def _add(self, name: str, site: str, key: str, since: str | None = None) -> None:
        time = datetime.fromisoformat(since) if since else None
        if time and time.tzinfo is None:
            raise ValueError("no zone")
        self.keys[actor := f"user:{name.lower()}"].append(Passkey(key=key, site=site))
        self._since[actor].append(time)

    def binds(self, actor: str, moment: datetime) -> bool:
        """Whether an approval of theirs has to be signed, in a ledger that has reached `moment`."""
        return any(since is None or since <= moment for since in self._since.get(actor, ()))
