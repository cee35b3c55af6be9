from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from sayso import narration, verification
from sayso.documents import read_text
from sayso.notes import Checkpoint, Verifier
from sayso.pins import Pins
from sayso.replay import Redemption
from sayso.text import count, visible


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="an export or a receipt")
    add_trust(parser, key_required=True)


def add_trust(parser: ArgumentParser, *, key_required: bool) -> None:
    """What the verifier holds for itself."""
    parser.add_argument(
        "--key", required=key_required, metavar="VKEY", help="from `sayso ledger key`"
    )
    parser.add_argument(
        "--since",
        type=Path,
        metavar="CHECKPOINT_FILE",
        help="a checkpoint that you saved earlier, which the export must extend",
    )
    parser.add_argument(
        "--passkeys",
        type=Path,
        metavar="PINS_FILE",
        help="people's passkeys, one to a line; each of their approvals must be signed by one",
    )


def read_note(path: Path) -> str:
    return "\n".join(read_text(path).splitlines()) + "\n"


def check(
    options: Namespace, keep: Callable[[Redemption], bool] | None = None
) -> tuple[verification.Verified, list[str]]:
    """The file, verified, and the lines that say so."""
    verifier = None if options.key is None else Verifier.parse(options.key)
    since = options.since and read_note(options.since)
    pins = options.passkeys and Pins.read(options.passkeys)
    with options.file.open("rb") as file:
        result = verification.verify(file, verifier, since, pins, keep)
    lines = list(narration.summary(result))
    if since:
        size = count(Checkpoint.size_in(since), "entry", "entries")
        lines.append(f"It extends the checkpoint of {size}.")
    return result, lines


def handle(options: Namespace) -> int:
    result, lines = check(options)
    if result.told:
        lines += ["", *narration.story(result.told, result.replay)]
    print(visible("\n".join(lines)))
    return 0
