"""A witness: it keeps the last checkpoint, and takes only one that extends it."""

import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from sayso import merkle
from sayso.commands.verify import read_note
from sayso.connections import Blocking, finish
from sayso.errors import BadInput, LedgerBroken, NoServer, Refused
from sayso.exports import Header, Proof, unbase64
from sayso.keyring import Keyring
from sayso.notes import Checkpoint, Verifier
from sayso.text import count, visible

FORKED = 3


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--key", required=True, metavar="VKEY", help="from `sayso ledger key`")
    parser.add_argument(
        "--state",
        type=Path,
        default=Path("sayso.checkpoint"),
        metavar="FILE",
        help="where the last checkpoint is kept; default: sayso.checkpoint",
    )
    parser.add_argument("--every", type=float, default=60, metavar="SECONDS", help="default: 60")
    parser.add_argument("--once", action="store_true", help="look once, as from cron")


def handle(options: Namespace) -> int:
    if not 0 < options.every <= 86400:
        raise BadInput("--every takes a number of seconds, up to a day's.")
    connection, pinned = Blocking(), Verifier.parse(options.key)
    while True:
        try:
            look(connection, pinned, options.state, quiet=not options.once)
        except (LedgerBroken, Refused) as error:
            print(visible(f"THE LEDGER CANNOT BE TRUSTED. {error}"), file=sys.stderr)
            return FORKED
        except NoServer as error:
            if options.once:
                raise
            print(visible(str(error)), file=sys.stderr, flush=True)
        if options.once:
            return 0
        time.sleep(options.every)


def look(connection: Blocking, pinned: Verifier, state: Path, *, quiet: bool) -> None:
    head = finish(connection.call(Header, "GET", "/ledger/head"))
    keys = Keyring(pinned, head.rotations)
    new = keys.open(head.checkpoint)
    seen = read_note(state) if state.exists() else None
    try:
        old = keys.open(seen, remembered=True) if seen else None
        sound = not old or _extends(connection, old, new)
    except LedgerBroken:
        # It was signed by a key that this history has never heard of.
        old, sound = None, False
    if seen and not sound:
        _keep(evidence := state.with_name(f"{state.name}.fork"), new)
        size = Checkpoint.size_in(seen)
        raise LedgerBroken(
            f"It was {'rolled back' if new.size < size else 'rewritten'}: its checkpoint of "
            f"{new.size:,} entries does not extend the one of {size:,} seen before. "
            f"Both are signed, and are in {state} and {evidence}."
        )
    if grown := (not old or old.size < new.size):
        _keep(state, new)
    if grown or not quiet:
        since = (
            f", which extend the {old.size:,} seen before" if old else ". This is the first look"
        )
        print(f"The ledger has {count(new.size, 'entry', 'entries')}{since}.", flush=True)


def _extends(connection: Blocking, old: Checkpoint, new: Checkpoint) -> bool:
    steps = []
    if old.size < new.size:
        path = f"/ledger/consistency?old={old.size}&new={new.size}"
        steps = [unbase64(step) for step in finish(connection.call(Proof, "GET", path)).proof]
    return merkle.check_consistency(old.size, new.size, steps, old.root, new.root)


def _keep(file: Path, checkpoint: Checkpoint) -> None:
    with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as draft:
        draft.write(checkpoint.note.encode())
    Path(draft.name).replace(file)
