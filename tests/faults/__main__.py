"""Drives agents, people and runs through faults, and checks that nothing was lost."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from pathlib import Path

from tests.faults import enclosure

_SETUPS = ("embedded", "team")
_CHECKOUT = Path(__file__).parents[2]


def start(setup, faults, seed, root):
    """It inherits nothing that could point it at another Sayso, a proxy or anyone's settings."""
    (root / "disk").mkdir(parents=True)
    (root / "user").mkdir()
    env = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    trial = [sys.executable, "-m", "tests.faults.trial", setup, str(faults), seed, root]
    command = enclosure.wrap(trial, root / "disk", megabytes=160 + faults // 3)
    env["HOME"] = str(root / "user")
    # In the caller's session, a shell that ends could hang up on a process that is frozen.
    return subprocess.Popen(command, cwd=_CHECKOUT, env=env, start_new_session=True)


def table(tallies):
    rows = [["", *tallies], ["---", *["---:"] * len(tallies)]]
    for name in next(iter(tallies.values())):
        rows.append([name, *(f"{column[name]:,}" for column in tallies.values())])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main():
    parser = ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("--faults", type=int, default=100, help="shared between the set-ups")
    parser.add_argument("--seed", default="1")
    parser.add_argument("--setup", choices=_SETUPS, help="default: both, side by side")
    parser.add_argument("--keep", type=Path, help="a new folder for the logs and the evidence")
    options = parser.parse_args()
    setups = [options.setup] if options.setup else _SETUPS
    if options.faults < len(setups):
        parser.error("--faults must give each set-up at least one.")
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists already.")
    root = (options.keep or Path(tempfile.mkdtemp(prefix="sayso-faults-"))).resolve()
    trials = {
        setup: start(setup, (options.faults + n) // len(setups), options.seed, root / setup)
        for n, setup in enumerate(setups)
    }
    tallies, failures = {}, []
    for setup, trial in trials.items():
        if trial.wait():
            failures.append(f"{setup}: the trial itself failed.")
            continue
        result = json.loads((root / setup / "result.json").read_text())
        tallies[setup] = result["tallies"]
        failures += [f"{setup}: {violation}" for violation in result["violations"]]
    if tallies:
        print(table(tallies))
    if failures:
        sys.exit("\n".join([*failures, f"The logs and the evidence are in {root}."]))
    if not options.keep:
        shutil.rmtree(root)


main()
