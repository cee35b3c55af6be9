"""Runs a contract's `run` and `file` checks on a fresh checkout of the attempt's commit."""

from sayso.contracts import Check, Contract
from workers.attempts import Finding
from workers.processes import Finished
from workers.quarantine import WORKSPACE, Quarantine
from workers.sandbox import Sandbox


def shell(box: Sandbox, command: str) -> Finished:
    """A command of several lines, or a pipeline, fails if any part of it does."""
    return box.run(["bash", "-e", "-o", "pipefail", "-c", "--", command], write=[WORKSPACE])


def measure(box: Sandbox, repository: Quarantine, contract: Contract, commit: str) -> list[Finding]:
    """In order and in one checkout, so that a check can use what an earlier one built."""
    set_up = None
    if contract.numbered("run"):
        repository.checkout(commit)
        set_up = shell(box, contract.setup) if contract.setup else None
    findings = []
    for number, check in contract.numbered("run", "file").items():
        if check.run is None:
            findings.append(_check_file(number, check, repository.file(commit, str(check.file))))
        elif set_up and set_up.status != 0:
            evidence = f"{set_up.output}\nNot run: the set-up command {set_up.ending}."
            findings.append(Finding(number, False, evidence.lstrip()))
        else:
            done = shell(box, check.run)
            evidence = f"{done.output.rstrip()}\nThe command {done.ending}."
            findings.append(Finding(number, done.status == 0, evidence.lstrip("\n"), done.seconds))
    return findings


def _check_file(number: int, check: Check, content: bytes | None) -> Finding:
    if content is None:
        return Finding(number, False, f"{check.file} is not a regular file in the commit.")
    content = content.replace(b"\r\n", b"\n")
    if missing := [f"`{text}`" for text in check.contains if text.encode() not in content]:
        return Finding(number, False, f"{check.file} does not contain {', '.join(missing)}.")
    return Finding(number, True, f"{check}.")
