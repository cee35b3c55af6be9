from argparse import ArgumentParser, Namespace
from base64 import b64encode
from pathlib import Path

from sayso import exports
from sayso.documents import read_text
from sayso.notes import Checkpoint, Verifier
from sayso.text import count, visible


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="an export or a receipt")
    parser.add_argument("--key", required=True, metavar="VKEY", help="from `sayso ledger key`")
    parser.add_argument(
        "--since",
        type=Path,
        metavar="CHECKPOINT_FILE",
        help="a checkpoint that you saved earlier, which the export must extend",
    )


def handle(options: Namespace) -> int:
    verifier = Verifier.parse(options.key)
    since = None
    if options.since:
        since = Checkpoint.open("\n".join(read_text(options.since).splitlines()), verifier)
    with options.file.open("rb") as file:
        result = exports.verify(file, verifier, since)
    print(
        f"Verified {count(result.entries, 'entry', 'entries')} and {count(result.blobs, 'blob')} "
        f"under the root {b64encode(result.checkpoint.root).decode()}, signed by {verifier.name}."
    )
    if since:
        print(f"It extends the checkpoint of {count(since.size, 'entry', 'entries')}.")
    if story := result.story:
        print(visible(f"Gate {story.gate}, for the action {story.digest}:"))
        for entry in story.entries:
            detail = entry.data.get("decision") or entry.data.get("status") or ""
            line = f"  {entry.time:%Y-%m-%d %H:%M:%S} UTC  {entry.actor}  {entry.type} {detail}"
            print(visible(line.rstrip()))
    return 0
