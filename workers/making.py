"""The maker's half of an attempt: its workspace and prompt, and keeping what it leaves. The maker
is a runner in the sandbox, or a host's own agent, whose work is held to the same rules."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.utils import timezone

from ledger import blobs
from sayso.contracts import Contract
from sayso.roles import Role
from sayso.turns import Handover
from workers import attempts, briefs, changes, grading, guides, leaks, prompts, rejections
from workers.attempts import CHANGE, Ruling
from workers.bench import Bench
from workers.changes import Unusable
from workers.gateway.desk import Desk
from workers.leases import Lease
from workers.models import Attempt, Job, Node
from workers.runners import OUTBOX, Runner

HOST = "host"
_OFFER_LASTS = timedelta(days=7)


@dataclass
class _Work:
    """What a maker wrote. It has a commit, or else the reason that it has none."""

    tree: str = ""
    commit: str = ""
    bundle: bytes = b""
    diff: bytes = b""
    fault: str = ""


class Making:
    def __init__(self, lease: Lease[Node], contract: Contract, bench: Bench, role: Role) -> None:
        self._lease, self._node, self._contract = lease, lease.job, contract
        self._bench, self._repository, self._role = bench, bench.repository, role
        self._carried = self._node.attempts.filter(base=bench.base).exclude(bundle="").last()

    def attempt(self, number: int, maker: Runner) -> tuple[Attempt, Ruling | None]:
        """The attempt and, unless it has a commit to grade, the verdict that fails it."""
        bench, carried = self._bench, self._carried
        brief = bench.box.path(f"{OUTBOX}/{briefs.FILE}")
        facts, contents = self._brief(number, brief)
        facts |= {"runner": maker.runner, "model": maker.model or ""}
        tree = self._starting_tree()
        # If the maker's own earlier change broke set-up, it is the maker's to mend.
        with suppress(Unusable):
            bench.prepare(bench.base, files=tree)
        changes.ignore_untracked(bench.box)
        with self._lease.writing():
            facts["confined"] = bench.box.confined
            attempt = attempts.start(self._node, number, facts, **contents)
        bench.begin("The maker")
        env = {"SAYSO_ROLE": "maker", "SAYSO_ATTEMPT": str(number), "SAYSO_BRIEF": brief}
        made = maker.call(bench.box, contents["prompt"].decode(), env, Desk(self._lease))
        work = self._collect(
            number,
            lambda: changes.collect(bench.box, self._repository, bench.base),
            maker.adapter.secrets.values(),
        )
        said = briefs.read(briefs.left_in(bench.box.root / OUTBOX), made.answer)
        # After a pause, it may have had nothing left to do.
        resumed = carried is not None and carried.state == "paused"
        self._keep(
            attempt,
            work,
            unchanged=work.tree == tree and made.done.status == 0 and not resumed,
            output=made.transcript,
            refused="\n".join(made.refused),
            brief=maker.without_own_key(said.model_dump_json()) if said else "",
        )
        if made.trouble:
            raise made.trouble
        if made.done.status != 0:
            tail = made.transcript[-2000:].rstrip()
            work.fault = f"{tail}\nThe maker {made.done.ending}.".lstrip()
        if (work.fault or attempt.unchanged) and not made.done.cut:
            bench.wait_for_access()
        return attempt, self._hand_in(attempt, work, made.done.seconds)

    def offer(self, number: int) -> None:
        """Starts the attempt, and leaves the node for a host to claim."""
        node, repository, base = self._node, self._repository, self._bench.base
        facts, contents = self._brief(number, "a file for `sayso turn complete --brief`")
        start, tree = base, self._starting_tree()
        if tree != repository.tree_of(base):
            start, contents["offer"] = repository.squash(tree, base, "The work so far")
        facts |= {"runner": HOST, "model": "", "confined": False, "start": start}
        with self._lease.writing(release=True):
            attempts.start(node, number, facts, **contents)
            node.state, node.lease_until = Job.State.OFFERED, timezone.now() + _OFFER_LASTS
            node.save(update_fields=["state", "lease_until"])

    def take_in(self, attempt: Attempt) -> Ruling | None:
        """What a host handed in."""
        repository, handed = self._repository, Handover.model_validate_json(attempt.turn.parcel)
        if attempt.offer:
            repository.receive(blobs.get(attempt.offer))
        work, output = _Work(fault="The host gave up."), leaks.masked_text(handed.output)
        if handed.bundle:
            work = self._collect(
                attempt.number, lambda: changes.accept(repository, handed.bundle, attempt.base)
            )
        elif output:
            work.fault = f"{output[-2000:].rstrip()}\n{work.fault}"
        written = handed.brief.model_dump_json().encode() if handed.brief else b""
        said = briefs.read(written, output)
        unchanged = work.tree == repository.tree_of(attempt.start)
        brief = said.model_dump_json() if said else ""
        self._keep(attempt, work, unchanged=unchanged, output=output, brief=brief)
        return self._hand_in(attempt, work)

    def _starting_tree(self) -> str:
        """The last attempt's files, less any that were out of bounds."""
        base, repository = self._bench.base, self._repository
        if self._carried is None:
            return repository.tree_of(base)
        commit = repository.receive(blobs.get(self._carried.bundle))
        refused = changes.objections(repository, self._contract, base, commit)
        kept = [c for c in repository.changes(base, commit) if c.path not in refused]
        return repository.apply(base, kept)

    def _brief(self, number: int, brief: str) -> tuple[dict[str, Any], dict[str, bytes]]:
        """Runs the checks on the base, and writes the prompt."""
        node, role, contract = self._node, self._role, self._contract
        before, baseline = grading.baseline(node, contract, self._bench)
        found = guides.find(self._repository.tree(node.base), [*role.skills, *contract.skills])
        failed = node.attempts.filter(state="failed", base=node.base)
        # If the last attempt crashed, the one before it still has the diagnosis.
        told = {a.number: a for a in (failed.exclude(commit="").last(), failed.last()) if a}
        verdicts = attempts.verdicts(list(told.values()), contract)
        prompt = prompts.for_maker(
            contract,
            role,
            found,
            number=number,
            limit=node.limits["attempts"],
            brief=brief,
            failures={n: [v for v in each if v.verdict == "fail"] for n, each in verdicts.items()},
            carried=self._carried.number if self._carried else None,
            guidance=blobs.get(node.guidance).decode() if node.guidance else "",
            rejections=rejections.of(node.run),
        )
        facts = {"role": contract.role, "skipped": found.skipped, "before": before}
        return facts, {"prompt": prompt.encode(), "baseline": baseline.encode()}

    def _collect(
        self, number: int, receive: Callable[[], str], known: Collection[str] = ()
    ) -> _Work:
        """`known` are the secrets that the maker holds."""
        base, repository, work = self._bench.base, self._repository, _Work()
        try:
            result = receive()
            work.tree = repository.tree_of(result)
            if work.tree == repository.tree_of(base):
                raise Unusable("The maker changed nothing.")
            # The ledger forgets nothing, so a change with a secret in it is not stored.
            if found := leaks.added(repository, base, result, known):
                raise Unusable("\n".join([*found, "The change was not kept."]))
        except Unusable as error:
            work.fault = str(error)
            return work
        trailers = f"Sayso-Run: {self._node.run_id}\nSayso-Attempt: {number}\n"
        message = f"{self._contract.title}\n\n{trailers}"
        work.commit, work.bundle = repository.squash(result, base, message)
        work.diff = leaks.masked(repository.diff(base, work.commit))
        return work

    def _keep(self, attempt: Attempt, work: _Work, *, unchanged: bool, **said: str) -> None:
        """What it said and, however it ended, what it wrote."""
        contents = {name: text.encode() for name, text in said.items()}
        contents |= {"bundle": work.bundle, "diff": work.diff}
        with self._lease.writing():
            attempts.record_work(attempt, contents, unchanged=unchanged)

    def _hand_in(self, attempt: Attempt, work: _Work, seconds: float = 0) -> Ruling | None:
        if work.fault:
            return Ruling(CHANGE, False, self._bench.remarks() + work.fault, seconds)
        with self._lease.writing():
            attempts.hand_in(attempt, work.commit)
        return None
