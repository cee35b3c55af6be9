"""The maker's half of an attempt: its workspace and prompt, and keeping what it leaves. The maker
is a runner in the sandbox, or a host's own agent, whose work is held to the same rules."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.utils import timezone
from pydantic_core import to_json

from ledger import blobs
from sayso.roles import Role
from sayso.turns import Handover
from workers import (
    attempts,
    briefs,
    changes,
    grading,
    handoffs,
    leaks,
    merges,
    prompts,
    reading,
    rejections,
    replies,
)
from workers.attempts import CHANGE, Ruling
from workers.changes import Unusable
from workers.gateway.desk import Desk
from workers.models import Attempt, Job
from workers.runners import OUTBOX, Runner
from workers.shifts import Shift

HOST = "host"
_OFFER_LASTS = timedelta(days=7)


@dataclass
class _Work:
    """What a maker wrote. It has a commit, or else the reason that it has none."""

    tree: str = ""
    commit: str = ""
    contents: dict[str, bytes] = field(default_factory=dict)
    fault: str = ""
    usable: bool = True


class Making:
    def __init__(self, shift: Shift, role: Role) -> None:
        self._shift, self._role, self._repository = shift, role, shift.repository
        self._carried = shift.node.attempts.filter(root=shift.root).exclude(bundle="").last()

    def attempt(self, maker: Runner) -> tuple[Attempt, Ruling | None]:
        """The attempt and, unless it has a commit to grade, the verdict that fails it."""
        shift, bench = self._shift, self._shift.bench
        brief = bench.box.path(f"{OUTBOX}/{briefs.FILE}")
        facts, texts = self._brief(brief)
        tree = self._starting_tree()
        # If the maker's own earlier change broke set-up, it is the maker's to mend.
        with suppress(Unusable):
            bench.prepare(shift.base, files=tree)
        changes.ignore_untracked(bench.box)
        attempt = shift.start(maker, facts, base=shift.base, **texts)
        bench.begin("The maker")
        env = shift.env("maker", attempt, "output" * bool(shift.contract.output))
        made = maker.call(
            bench.box, texts["prompt"], env | {"SAYSO_BRIEF": brief}, Desk(shift.lease)
        )
        work = self._collect(
            attempt,
            lambda: changes.collect(bench.box, self._repository, shift.base),
            maker.adapter.secrets.values(),
        )
        if made.done.status == 0:
            self._take_output(work, made.answer)
        said = briefs.read(briefs.left_in(bench.box.root / OUTBOX), made.answer)
        self._keep(
            attempt,
            work,
            unchanged=work.tree == tree and made.done.status == 0,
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

    def offer(self) -> None:
        """Starts the attempt, and leaves the node for a host to claim."""
        shift, node, repository = self._shift, self._shift.node, self._repository
        facts, texts = self._brief("a file for `sayso turn complete --brief`")
        contents = {name: text.encode() for name, text in texts.items()}
        start, tree = shift.root, self._starting_tree()
        if shift.base != start or tree != repository.tree_of(start):
            start, contents["offer"] = repository.squash(
                tree, shift.base, "The work so far", since=shift.root
            )
        facts |= {"role": shift.contract.role, "runner": HOST, "confined": False, "start": start}
        with shift.lease.writing(release=True):
            attempts.start(node, shift.number, shift.base, facts, **contents)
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
                attempt, lambda: changes.accept(repository, handed.bundle, attempt.base)
            )
            self._take_output(work, output)
        elif output:
            work.fault = f"{output[-2000:].rstrip()}\n{work.fault}"
        written = handed.brief.model_dump_json().encode() if handed.brief else b""
        said = briefs.read(written, output)
        unchanged = work.tree == repository.tree_of(attempt.start)
        brief = said.model_dump_json() if said else ""
        self._keep(attempt, work, unchanged=unchanged, output=output, brief=brief)
        return self._hand_in(attempt, work)

    def _starting_tree(self) -> str:
        """The last attempt's files, less any that were out of bounds, or whose base has changed."""
        base, repository, carried = self._shift.base, self._repository, self._carried
        if carried is None:
            return repository.tree_of(base)
        commit = repository.receive(blobs.get(carried.bundle))
        parent = f"{commit}^"
        dropped = set(changes.objections(repository, self._shift.contract, parent, commit))
        moved = {change.path for change in repository.changes(parent, base)}
        kept = [
            change
            for change in repository.changes(parent, commit)
            if change.path not in dropped and not any(merges.nest(change.path, p) for p in moved)
        ]
        return repository.apply(base, kept)

    def _brief(self, brief: str) -> tuple[dict[str, Any], dict[str, str]]:
        """Runs the checks on the base, and writes the prompt."""
        shift, role = self._shift, self._role
        before, baseline = grading.baseline(shift, shift.base)
        found = shift.guides(role.skills)
        prompt = prompts.for_maker(
            shift.contract,
            role,
            found,
            handoffs.of(shift),
            number=shift.number,
            limit=shift.node.limits["attempts"],
            brief=brief,
            carried=self._carried,
            rejections=rejections.of(shift.node.run),
        )
        return {"skipped": found.skipped, "before": before}, {
            "prompt": prompt,
            "baseline": baseline,
        }

    def _collect(
        self, attempt: Attempt, receive: Callable[[], str], known: Collection[str] = ()
    ) -> _Work:
        """`known` are the secrets that the maker holds."""
        shift, base, repository, work = self._shift, attempt.base, self._repository, _Work()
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
        trailers = f"Sayso-Run: {shift.node.run_id}\nSayso-Attempt: {attempt.number}\n"
        work.commit, work.contents = shift.keep(result, f"{shift.contract.title}\n\n{trailers}")
        work.contents["paths"] = merges.manifest(repository.changes(base, result))
        return work

    def _take_output(self, work: _Work, answer: str) -> None:
        if self._shift.contract.output and not work.fault:
            try:
                work.contents["result"] = to_json(reading.output(self._shift, answer), indent=2)
            except ValueError as error:
                work.fault, work.usable = replies.unusable(error), False

    def _keep(self, attempt: Attempt, work: _Work, *, unchanged: bool, **said: str) -> None:
        """What it said and, however it ended, what it wrote."""
        contents = {name: text.encode() for name, text in said.items()} | work.contents
        # Only a maker that was shown how these very files failed has stalled by leaving them.
        last = self._carried
        stalled = not last or (last.state, last.base, last.fault) == ("failed", attempt.base, "")
        with self._shift.lease.writing():
            attempts.record_work(
                attempt, contents, unchanged=unchanged and stalled, usable=work.usable
            )

    def _hand_in(self, attempt: Attempt, work: _Work, seconds: float = 0) -> Ruling | None:
        if work.fault:
            return Ruling(CHANGE, False, self._shift.bench.remarks() + work.fault, seconds)
        with self._shift.lease.writing():
            attempts.hand_in(attempt, work.commit)
        return None
