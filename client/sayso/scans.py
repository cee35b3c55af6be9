"""What the API says of a triage scan. It holds counts, and nothing that was found."""

from typing import Literal

from pydantic import BaseModel

from sayso.schema import Name, Strict


class ScanRequest(Strict):
    project: Name | None = None


class Tally(BaseModel):
    """`found` is every finding that stands after the scan, and the sum of the next four."""

    found: int = 0
    inbox: int = 0
    fixing: int = 0
    proposed: int = 0
    dismissed: int = 0
    new: int = 0
    closed: int = 0

    def __str__(self) -> str:
        return (
            f"{self.found} found ({self.new} new): {self.inbox} in the inbox, {self.fixing} being "
            f"fixed, {self.proposed} proposed, {self.dismissed} dismissed. {self.closed} closed."
        )


class Survey(BaseModel):
    sources: dict[str, Literal["read", "failed"]]
    tally: Tally

    @property
    def failed(self) -> list[str]:
        return [name for name, state in self.sources.items() if state == "failed"]


class ScanView(BaseModel):
    id: str
    project: str
    url: str
    survey: Survey | None
    """Present once it has finished."""
