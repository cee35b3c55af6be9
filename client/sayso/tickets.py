"""A GitHub issue, as `gh issue view --json number,title,body,labels` prints it."""

import re
from typing import Annotated

from pydantic import BaseModel, Field

from sayso import canonical
from sayso.documents import Document
from sayso.issues import Issue
from sayso.text import shorten

REPOSITORY = r"[A-Za-z0-9][A-Za-z0-9-]{0,38}/(?!\.\.?(?:#|$))[A-Za-z0-9._-]{1,100}"
REFERENCE = re.compile(rf"({REPOSITORY})#([1-9][0-9]{{0,8}})")
Number = Annotated[int, Field(ge=1, lt=10**9)]


class _Label(BaseModel):
    name: str


class Ticket(BaseModel):
    """GitHub says more than this, and the rest is ignored."""

    number: Number
    title: str
    body: str | None
    labels: Annotated[list[_Label | str], Field(fail_fast=True)]

    @property
    def label_names(self) -> list[str]:
        return [label if isinstance(label, str) else label.name for label in self.labels]


class TicketIssue(Issue):
    """Anyone can write the body, so it has no header: only the labels on GitHub route it."""

    def __init__(self, name: str, ticket: Ticket) -> None:
        self.ticket = ticket
        super().__init__(name, ticket.body or "")
        self.stray_labels = []

    def _read_header(self) -> int:
        title = shorten(self.ticket.title, 300) or f"Issue {self.ticket.number}"
        self.data |= {"title": title, "label": self.ticket.label_names}
        return 0


def read(name: str, text: str) -> TicketIssue | None:
    """None for anything else, such as a contract in JSON."""
    document = Document(name)
    try:
        document.data = data = canonical.loads(text)
    except ValueError as error:
        if name.lower().endswith(".json") and '"body"' in text and "goal" not in text:
            why = f"this is not valid JSON: {getattr(error, 'msg', error)}."
            raise document.error_at(getattr(error, "lineno", 1), why) from None
        return None
    if not isinstance(data, dict) or "goal" in data or not {"number", "body"} & data.keys():
        return None
    if missing := [key for key in Ticket.model_fields if key not in data]:
        fix = f"Save it with `gh issue view N --json {','.join(Ticket.model_fields)}`."
        raise document.error_at(1, f"this issue has no `{missing[0]}`. {fix}")
    return TicketIssue(name, document.validate(Ticket))
