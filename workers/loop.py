"""One turn of a node's bounded loop: maker, commit, boundary, checks, evaluator."""

import time
from collections.abc import Sequence
from pathlib import Path

from ledger import blobs
from sayso import durations
from sayso.contracts import Contract
from sayso.errors import SaysoError
from sayso.text import count, readable
from workers import (
    attempts,
    changes,
    checks,
    demo,
    engine,
    evaluator,
    prompts,
    questions,
    runners,
    runs,
    sandbox,
)
from workers.attempts import CHANGE, Finding
from workers.changes import Unusable
from workers.leases import Lease
from workers.mirrors import Mirror, is_path
from workers.models import Attempt, Job, Node
from workers.quarantine import Quarantine
from workers.sandbox import Sandbox

_INTERRUPTED = "The worker stopped while the maker was running."


def work(lease: Lease[Node], root: Path) -> None:
    """Takes the node through one attempt, or through the rest of one that was cut off."""
    node = lease.job
    contract = runs.contract_of(node)
    if contract is None:
        raise SaysoError("The node has no contract.")
    last = node.attempts.last()
    if last and last.state == "running" and not last.commit:
        conclude(lease, contract, last, [Finding(CHANGE, False, _INTERRUPTED)])
    elif last and last.state == "running":
        turn = Turn(lease, root, contract)
        turn.repository.receive(blobs.get(last.bundle))
        turn.grade(last)
    else:
        turn = Turn(lease, root, contract)
        if attempt := turn.make(last):
            turn.grade(attempt)


def conclude(
    lease: Lease[Node],
    contract: Contract,
    attempt: Attempt,
    findings: Sequence[Finding],
    **outputs: str,
) -> None:
    """Record how the attempt ended, and with it what comes next."""
    node = lease.job
    with lease.writing(release=True):
        attempts.finish(attempt, contract, findings, **outputs)
        if attempt.state == "passed":
            node.move(Job.State.DONE)
        elif attempt.number >= node.max_attempts or node.seconds >= node.max_seconds:
            _escalate(node, [finding.number for finding in findings if not finding.passed])
        engine.advance(node.run_id)


def _escalate(node: Node, failed: Sequence[int]) -> None:
    spent = count(node.attempts.count(), "attempt")
    if node.seconds >= node.max_seconds:
        limit = durations.describe(node.max_seconds)
        questions.escalate(node, note="out of time", why=f"Its {limit} ran out, after {spent}.")
        return
    times = node.attempts.filter(verdicts__number=failed[0], verdicts__passed=False).count()
    note = f"check {failed[0]} failed {'once' if times == 1 else f'{times} times'}"
    if failed[0] == CHANGE:
        note = "no acceptable change"
    questions.escalate(node, note=note, why=f"Its budget is spent: {spent}, and none passed.")


class Turn:
    def __init__(self, lease: Lease[Node], root: Path, contract: Contract) -> None:
        self._lease, self._contract = lease, contract
        self._node = node = lease.job
        self._project = project = node.run.project
        runners.require(project.runner)
        runners.require(project.evaluator)
        mirror = Mirror(project)
        self._choose_base(mirror)
        self.repository = Quarantine(root, mirror)
        kind = Sandbox
        if trouble := sandbox.trouble():
            if not demo.runs_only_our_code(project, contract, self.repository, node.base):
                raise SaysoError(trouble)
            kind = demo.Unconfined
        self._box = kind(
            root,
            private=[Path(project.repo)] if is_path(project.repo) else [],
            deadline=time.monotonic() + node.max_seconds - lease.seconds,
            interrupt=lease.check,
        )

    def _choose_base(self, mirror: Mirror) -> None:
        """The tip of the branch to be pushed to if that exists, or else the repository's HEAD."""
        node = self._node
        effect = node.run.effects.exclude(state=Job.State.DONE).order_by("id").first()
        url = mirror.url(effect.remote if effect else "")
        if node.base:
            mirror.require(node.base, url)
            return
        node.base = (effect and mirror.branches(url).get(effect.branch)) or mirror.head()
        with self._lease.writing():
            node.save(update_fields=["base"])

    def make(self, last: Attempt | None) -> Attempt | None:
        """Returns the attempt if it has a commit to grade. Otherwise it has been concluded."""
        node, contract = self._node, self._contract
        carried = self._prepare_workspace()
        number = last.number + 1 if last else 1
        verdicts = attempts.verdicts([last], contract)[last.number] if last else []
        prompt = prompts.for_maker(
            contract,
            number=number,
            limit=node.max_attempts,
            failures=[verdict for verdict in verdicts if verdict.verdict == "fail"],
            carried=carried,
            guidance=blobs.get(node.guidance).decode() if node.guidance else "",
        )
        with self._lease.writing():
            attempt = attempts.start(node, number, prompt, confined=self._box.confined)
        done = runners.call(self._box, self._project.runner, prompt, role="maker", attempt=number)
        try:
            if done.status != 0:
                raise Unusable(f"{done.output[-2000:].rstrip()}\nThe maker {done.ending}.".lstrip())
            result = changes.collect(self._box, self.repository, node.base)
        except Unusable as error:
            failure = Finding(CHANGE, False, str(error), done.seconds)
            conclude(self._lease, contract, attempt, [failure], output=done.output)
            return None
        message = f"{contract.title}\n\nSayso-Run: {node.run_id}\nSayso-Attempt: {number}\n"
        commit, bundle = self.repository.squash(result, node.base, message)
        diff = self.repository.diff(node.base, commit)
        with self._lease.writing():
            attempts.record_change(attempt, commit, bundle=bundle, diff=diff, output=done.output)
        return attempt

    def _prepare_workspace(self) -> bool:
        """Returns whether an earlier attempt's work was carried over."""
        base, contract = self._node.base, self._contract
        earlier = self._node.attempts.filter(base=base).exclude(commit="").last()
        if earlier:
            commit = self.repository.receive(blobs.get(earlier.bundle))
            refused = changes.objections(self.repository.changes(base, commit), contract.boundary())
            self.repository.checkout(base, files=commit, revert=refused)
        else:
            self.repository.checkout(base)
        changes.watch(self._box)
        if contract.setup:
            done = checks.shell(self._box, contract.setup)
            # If the maker's own earlier change broke set-up, it is the maker's to mend.
            if done.status != 0 and not earlier:
                raise SaysoError(f"The set-up command {done.ending}.\n{done.output[-2000:]}")
            changes.ignore_set_up(self._box, strict=not earlier)
        return earlier is not None

    def grade(self, attempt: Attempt) -> None:
        """Each stage runs only if everything before it passed."""
        contract, repository = self._contract, self.repository
        change = changes.judge(
            repository.changes(attempt.base, attempt.commit), contract.boundary()
        )
        measured = (
            checks.measure(self._box, repository, contract, attempt.commit) if change.passed else []
        )
        findings, evaluation = [change, *measured], ""
        if all(finding.passed for finding in findings):
            # The checks ran the maker's code, which could have dressed up their checkout.
            repository.checkout(attempt.commit)
            numbers = list(contract.numbered("judge"))
            prompt = prompts.for_evaluator(contract, readable(blobs.get(attempt.diff)), measured)
            done = runners.call(
                self._box,
                self._project.evaluator,
                prompt,
                role="evaluator",
                attempt=attempt.number,
                checks=numbers,
            )
            findings += evaluator.findings(done, numbers)
            evaluation = done.output
        conclude(self._lease, contract, attempt, findings, evaluation=evaluation)


def give_up(lease: Lease[Node], why: str) -> None:
    """For a fault that is not the maker's. A change that awaits its checks keeps waiting."""
    node = lease.job
    contract, last = runs.contract_of(node), node.attempts.last()
    if contract and last and last.state == "running" and not last.commit:
        attempts.finish(last, contract, [Finding(CHANGE, False, why)])
    questions.escalate(node, note="could not run", why=why)
