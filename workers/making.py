"""The maker's half of an attempt: its workspace and prompt, and keeping what it leaves."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ledger import blobs
from sayso.contracts import Contract
from workers import attempts, briefs, changes, grading, guides, leaks, prompts, rejections
from workers.attempts import CHANGE, Finding
from workers.bench import Bench
from workers.changes import Unusable
from workers.gateway.desk import Desk
from workers.leases import Lease
from workers.models import Attempt, Node
from workers.runners import OUTBOX, Result, Runner


@dataclass
class _Work:
    """What a maker wrote. It has a commit, or else the reason that it has none."""

    tree: str = ""
    commit: str = ""
    bundle: bytes = b""
    diff: bytes = b""
    fault: str = ""


class Making:
    def __init__(self, lease: Lease[Node], contract: Contract, bench: Bench, maker: Runner) -> None:
        self._lease, self._node, self._contract = lease, lease.job, contract
        self._bench, self._repository, self._maker = bench, bench.repository, maker
        self._brief = bench.box.path(f"{OUTBOX}/{briefs.FILE}")

    def attempt(self, number: int) -> tuple[Attempt, Finding | None]:
        """The attempt and, unless it has a commit to grade, the verdict that fails it."""
        bench = self._bench
        before, baseline = grading.baseline(self._node, self._contract, bench)
        carried = self._node.attempts.filter(base=bench.base).exclude(bundle="").last()
        self._prepare_workspace(carried)
        # After a pause, it may have had nothing left to do.
        start = "" if carried and carried.state == "paused" else self._repository.checked_out
        attempt, prompt = self._start(number, carried, before, baseline)
        bench.begin("The maker")
        env = {"SAYSO_ROLE": "maker", "SAYSO_ATTEMPT": str(number), "SAYSO_BRIEF": self._brief}
        made = self._maker.call(bench.box, prompt, env, Desk(self._lease))
        work = self._collect(number)
        self._keep(attempt, made, work, unchanged=work.tree == start and made.done.status == 0)
        if made.trouble:
            raise made.trouble
        if made.done.status != 0:
            said = made.transcript[-2000:].rstrip()
            work.fault = f"{said}\nThe maker {made.done.ending}.".lstrip()
        if (work.fault or attempt.unchanged) and not made.done.cut:
            bench.wait_for_access()
        if work.fault:
            return attempt, Finding(CHANGE, False, bench.remarks() + work.fault, made.done.seconds)
        with self._lease.writing():
            attempts.hand_in(attempt, work.commit)
        return attempt, None

    def _prepare_workspace(self, carried: Attempt | None) -> None:
        base, repository = self._bench.base, self._repository
        commit = repository.receive(blobs.get(carried.bundle)) if carried else None
        refused = changes.objections(repository, self._contract, base, commit) if commit else {}
        # If the maker's own earlier change broke set-up, it is the maker's to mend.
        with suppress(Unusable):
            self._bench.prepare(base, files=commit, revert=refused)
        changes.ignore_untracked(self._bench.box)

    def _start(
        self, number: int, carried: Attempt | None, before: dict[str, str], baseline: str
    ) -> tuple[Attempt, str]:
        node, maker, contract = self._node, self._maker, self._contract
        found = guides.find(
            self._repository.tree(node.base), [*maker.role.skills, *contract.skills]
        )
        failed = node.attempts.filter(state="failed", base=node.base)
        # If the last attempt crashed, the one before it still has the diagnosis.
        told = {a.number: a for a in (failed.exclude(commit="").last(), failed.last()) if a}
        verdicts = attempts.verdicts(list(told.values()), contract)
        prompt = prompts.for_maker(
            contract,
            maker.role,
            found,
            number=number,
            limit=node.limits["attempts"],
            brief=self._brief,
            failures={n: [v for v in each if v.verdict == "fail"] for n, each in verdicts.items()},
            carried=carried.number if carried else None,
            guidance=blobs.get(node.guidance).decode() if node.guidance else "",
            rejections=rejections.of(node.run),
        )
        facts: dict[str, Any] = {
            "role": maker.role_name,
            "runner": maker.runner,
            "model": maker.model or "",
            "confined": self._bench.box.confined,
            "skipped": found.skipped,
            "before": before,
        }
        with self._lease.writing():
            return attempts.start(node, number, facts, prompt=prompt, baseline=baseline), prompt

    def _collect(self, number: int) -> _Work:
        base, repository, work = self._bench.base, self._repository, _Work()
        try:
            result = changes.collect(self._bench.box, repository, base)
            work.tree = repository.tree_of(result)
            if work.tree == repository.tree_of(base):
                raise Unusable("The maker changed nothing.")
            # The ledger forgets nothing, so a change with a secret in it is not stored.
            if found := leaks.added(repository, base, result, self._maker.adapter.secrets.values()):
                raise Unusable("\n".join([*found, "The change was not kept."]))
        except Unusable as error:
            work.fault = str(error)
            return work
        trailers = f"Sayso-Run: {self._node.run_id}\nSayso-Attempt: {number}\n"
        message = f"{self._contract.title}\n\n{trailers}"
        work.commit, work.bundle = repository.squash(result, base, message)
        work.diff = leaks.masked(repository.diff(base, work.commit))
        return work

    def _keep(self, attempt: Attempt, made: Result, work: _Work, *, unchanged: bool) -> None:
        """What it said and, however it ended, what it wrote."""
        brief = briefs.read(self._bench.box.root / OUTBOX, made.answer)
        said = {
            "output": made.transcript,
            "refused": "\n".join(made.refused),
            "brief": self._maker.without_own_key(brief.model_dump_json()) if brief else "",
        }
        contents = {name: text.encode() for name, text in said.items()}
        contents |= {"bundle": work.bundle, "diff": work.diff}
        with self._lease.writing():
            attempts.record_work(attempt, contents, unchanged=unchanged and bool(work.tree))
