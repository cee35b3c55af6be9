"""Turns a file on disk into a request for a run."""

from pathlib import Path

from sayso.documents import Document, read_text
from sayso.run_wire import RunRequest
from sayso.text import visible
from sayso.tickets import REFERENCE


def from_file(path: Path, project: str | None, **options: bool) -> RunRequest:
    """`owner/repo#12` names an issue on GitHub, which the server fetches."""
    document = Document(visible(str(path)))
    source = "" if REFERENCE.fullmatch(str(path)) and not path.exists() else read_text(path)
    document.data = {"filename": document.name, "source": source, "project": project}
    document.data |= options
    return document.validate(RunRequest)
