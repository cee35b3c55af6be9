"""Runs a contract's `run` and `file` checks on a fresh checkout of a commit."""

from collections.abc import Mapping

from sayso.contracts import Check
from workers.attempts import Ruling
from workers.bench import Bench
from workers.changes import Unusable
from workers.leaks import masked_text


def measure(
    bench: Bench,
    checks: Mapping[int, Check],
    commit: str,
    seconds: float = float("inf"),
    *,
    env: Mapping[str, str] | None = None,
    where: str = "",
) -> list[Ruling]:
    """In order and in one checkout, so that a check can use what an earlier one built. `seconds`
    is for them all."""
    supervisor, not_run = bench.supervisor, None
    if any(check.run for check in checks.values()):
        try:
            bench.prepare(commit)
        except Unusable as error:
            not_run = f"Not run, because set-up failed on this change.\n{error}"
    bench.begin("The checks")
    rulings = []
    for number, check in checks.items():
        if check.run is None:
            rulings.append(
                _check_file(number, check, bench.repository.file(commit, str(check.file)))
            )
        elif not_run:
            rulings.append(Ruling(number, False, not_run, conclusive=False))
        else:
            supervisor.live.begin(f"Check {number}{where}")
            done = bench.shell(check.run, "check", seconds, env)
            seconds -= done.seconds
            remarks = bench.remarks() if done.status != 0 else ""
            evidence = f"{masked_text(done.output).rstrip()}\n{remarks}The command {done.ending}."
            conclusive = done.status == 0 or not (done.cut or supervisor.hosts.blocked)
            rulings.append(
                Ruling(number, done.status == 0, evidence.lstrip("\n"), done.seconds, conclusive)
            )
            not_run = "Not run: the time had run out." if done.cut == "time" else None
    return rulings


def _check_file(number: int, check: Check, content: bytes | None) -> Ruling:
    if content is None:
        return Ruling(number, False, f"{check.file} is not a regular file in the commit.")
    content = content.replace(b"\r\n", b"\n")
    if missing := [f"`{text}`" for text in check.contains if text.encode() not in content]:
        return Ruling(number, False, f"{check.file} does not contain {', '.join(missing)}.")
    return Ruling(number, True, f"{check}.")
