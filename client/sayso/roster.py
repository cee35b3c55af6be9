"""Who may decide, as one signed entry has it."""

from pydantic import BaseModel, ConfigDict

from sayso.passkeys import Passkey
from sayso.rules import Terms


class Roster(BaseModel):
    model_config = ConfigDict(frozen=True)

    people: dict[str, list[str]] = {}
    """Each active admin and approver, as an actor, with their teams."""
    passkeys: dict[str, list[Passkey]] = {}
    """Those of them who have ever had one. They sign every approval, even with none left."""
    restored: int = 0
    """The entry of the latest restore. No approval or grant from before it counts."""

    def panel(self, terms: Terms, *, escalated: bool) -> set[str]:
        """Those to whom a gate with these terms is put."""
        teams = {terms.team, terms.escalate.to if escalated and terms.escalate else None}
        return {p for p, theirs in self.people.items() if not terms.team or teams & {*theirs}}

    def approvers(self, terms: Terms, owner: str | None, *, escalated: bool) -> set[str]:
        """Those whose approval counts."""
        able = self.panel(terms, escalated=escalated) - ({owner} if terms.independent else set())
        return {person for person in able if not self.lacks_passkey(person, terms)}

    def lacks_passkey(self, person: str, terms: Terms) -> bool:
        return not self.passkeys.get(person) and (terms.passkey or person in self.passkeys)

    def shortfall(self, terms: Terms, owner: str | None) -> int:
        """How many more people the quorum needs than could ever approve."""
        able = len(self.approvers(terms, owner, escalated=True))
        return max(terms.approvals - able, 0) if terms.effect == "ask" else 0
