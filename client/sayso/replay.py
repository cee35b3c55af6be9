"""Replays the rules over a ledger: each redemption must have had both keys at the time."""

from bisect import bisect
from collections.abc import Mapping

from sayso import rules
from sayso.actions import Action
from sayso.entries import Entry
from sayso.errors import LedgerBroken, Refused
from sayso.policy import Policy
from sayso.story import OPEN, Story


class Replay:
    """Give it entries in order, and the blobs that it `wants`, then call `finish`."""

    def __init__(self) -> None:
        self._policies: list[Entry] = []
        self._open: dict[str, Story] = {}
        self._stopped = False
        self._seen: set[str] = set()
        self._redeemed: list[Story] = []
        self.wants: set[str] = set()
        self._contents: dict[str, bytes] = {}

    def add(self, entry: Entry) -> None:
        if entry.type == "policy.set":
            self._policies.append(entry)
            self.wants.add(entry.blobs["policy"])
        elif entry.type in ("agents.stopped", "agents.resumed"):
            self._stopped = entry.type == "agents.stopped"
        elif entry.type == "gate.redeemed" and self._stopped:
            raise LedgerBroken(f"Entry {entry.index} redeems a gate while all agents are stopped.")
        elif entry.gate and entry.gate not in self._seen:
            self._seen.add(entry.gate)
            self._open[entry.gate] = Story(entry)
        elif entry.gate:
            if (story := self._open.get(entry.gate)) is None:
                raise LedgerBroken(f"Entry {entry.index} moves gate {entry.gate}, which was over.")
            story.apply(entry)
            if entry.type == "gate.redeemed":
                self._redeemed.append(story)
                self.wants.add(story.digest)
            elif story.state not in OPEN:
                del self._open[entry.gate]

    def supply(self, contents: Mapping[str, bytes]) -> None:
        self._contents |= {d: content for d, content in contents.items() if d in self.wants}

    def finish(self) -> None:
        indexes = [entry.index for entry in self._policies]
        read: dict[int, Policy] = {0: Policy()}
        for story in self._redeemed:
            entry = next(entry for entry in story.entries if entry.type == "gate.redeemed")
            try:
                if (version := bisect(indexes, entry.index)) not in read:
                    digest = self._policies[version - 1].blobs["policy"]
                    read[version] = Policy.model_validate_json(self._contents[digest])
                action = Action.model_validate_json(self._contents[story.digest])
                asked = {"kind": action.kind, "target": action.target, "agent": story.opened.agent}
                story.authorise(rules.assess(read[version], **asked), entry.time)
            except (Refused, ValueError) as error:
                raise LedgerBroken(
                    f"Entry {entry.index} redeems gate {story.gate} without authority. {error}"
                ) from None
