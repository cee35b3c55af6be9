"""Turns a file on disk into a request for a run."""

from pathlib import Path

from sayso.documents import Document, read_text
from sayso.text import visible
from sayso.wire import RunRequest


def from_file(path: Path, project: str | None, **options: bool) -> RunRequest:
    document = Document(visible(str(path)))
    document.data = {"filename": document.name, "source": read_text(path), "project": project}
    document.data |= options
    return document.validate(RunRequest)
