"""One attempt: maker, commit, boundary, checks, evaluator."""

from contextlib import suppress
from itertools import count
from pathlib import Path

from django.db.models import Q

from ledger import blobs, policies, records
from ledger.models import Gate
from sayso.contracts import Contract
from sayso.errors import SaysoError
from sayso.text import readable
from sayso.wire import Precedent
from workers import (
    attempts,
    briefs,
    bubblewrap,
    changes,
    checks,
    demo,
    evaluator,
    guides,
    leaks,
    prompts,
)
from workers.access import RunHosts
from workers.attempts import CHANGE, Finding, Grade
from workers.bench import Bench
from workers.changes import Unusable
from workers.gateway.desk import Desk
from workers.leases import Lease
from workers.mirrors import Mirror
from workers.models import Attempt, Job, Node
from workers.quarantine import Quarantine
from workers.runners import OUTBOX, Result, Runner
from workers.sandbox import Sandbox
from workers.supervision import Supervisor

# A bug can be a hang, so the checks on the base commit get only a share of the time.
_BASELINE_SHARE = 0.25


class Turn:
    """Raises SaysoError for a fault in the set-up, and Paused when it has to wait."""

    def __init__(self, lease: Lease[Node], root: Path, contract: Contract) -> None:
        self._lease, self._contract = lease, contract
        self._node = node = lease.job
        project, policy = node.run.project, policies.current().policy
        self._number = node.attempts.exclude(state="paused").count() + 1
        tier = (contract.retry_tier if self._number > 1 else None) or contract.tier
        self._maker = Runner(project, policy, contract.role, tier)
        self._evaluator = Runner(project, policy, "evaluator")
        mirror = Mirror(project)
        self._repository = Quarantine(root, mirror)
        self._choose_base(mirror)
        sandbox = Sandbox
        if trouble := bubblewrap.trouble():
            runners = [self._maker.runner, self._evaluator.runner]
            if not demo.runs_only_our_code(runners, project, contract, self._repository, node.base):
                raise SaysoError(trouble)
            sandbox = demo.Unconfined
        supervisor = Supervisor(lease.meter, RunHosts(lease), lease.check, lease.live)
        self._bench = Bench(
            project,
            self._repository,
            supervisor,
            base=node.base,
            setup=contract.setup or project.setup or None,
            hosts=self._maker.role.hosts,
            sandbox=sandbox,
        )

    def _choose_base(self, mirror: Mirror) -> None:
        """The tip of the first branch to be pushed to if it exists, or else the project's HEAD."""
        node = self._node
        effects = list(node.run.effects.exclude(state=Job.State.DONE).order_by("id"))
        if node.base:
            mirror.require(node.base, mirror.url(effects[0].remote if effects else ""))
            return
        tips = {}
        for effect in effects:
            branches = mirror.branches(mirror.url(effect.remote))
            names = (f"sayso/{node.run_id}" + f"-{n}" * (n > 1) for n in count(1))
            effect.branch = effect.branch or next(name for name in names if name not in branches)
            tips[effect] = branches.get(effect.branch)
        base = next(iter(tips.values()), None) or mirror.head()
        for effect, tip in tips.items():
            if tip and not self._repository.contains(base, tip):
                raise SaysoError(
                    f"One commit cannot go to all of its branches: {effect.branch} has diverged."
                )
        node.base = base
        with self._lease.writing():
            node.save(update_fields=["base"])
            for effect in effects:
                effect.save(update_fields=["branch"])

    def take(self) -> Grade:
        node, bench, maker = self._node, self._bench, self._maker
        before, baseline = self._baseline()
        carried = node.attempts.filter(base=node.base).exclude(bundle="").last()
        start = self._prepare_workspace(carried)
        if carried and carried.state == "paused":
            # It may have finished its work just before the pause.
            start = ""
        found = guides.find(
            self._repository.tree(node.base), [*maker.role.skills, *self._contract.skills]
        )
        prompt = self._prompt(found, carried)
        facts = {"role": maker.role_name, "runner": maker.runner, "model": maker.model or ""}
        facts |= {"confined": bench.box.confined, "skipped": found.skipped, "before": before}  # type: ignore[dict-item]
        with self._lease.writing():
            attempt = attempts.start(node, self._number, facts, prompt=prompt, baseline=baseline)
        bench.supervisor.live.begin("The maker")
        bench.supervisor.hosts.blocked.clear()
        env = {
            "SAYSO_ROLE": "maker",
            "SAYSO_ATTEMPT": str(attempt.number),
            "SAYSO_BRIEF": self._brief,
        }
        made = maker.call(bench.box, prompt, env, Desk(self._lease))
        failure = self._keep_work(attempt, made, start)
        if made.trouble:
            raise made.trouble
        if (failure or attempt.unchanged) and not made.done.cut:
            bench.wait_for_access()
        if failure:
            return Grade(
                attempt, [Finding(CHANGE, False, bench.remarks() + failure, made.done.seconds)]
            )
        with self._lease.writing():
            attempts.hand_in(attempt, self._commit)
        return self._grade(attempt)

    def resume(self, attempt: Attempt) -> Grade:
        """For an attempt that has its commit, and was cut off before its verdicts."""
        self._repository.receive(blobs.get(attempt.bundle))
        return self._grade(attempt)

    @property
    def _brief(self) -> str:
        return self._bench.box.path(f"{OUTBOX}/{briefs.FILE}")

    def _baseline(self) -> tuple[dict[str, str], str]:
        """Each check's verdict on the base commit, and their output. They run once for a base."""
        if earlier := self._node.attempts.filter(base=self._node.base).first():
            return earlier.before, ""
        seconds = self._contract.limits.time * _BASELINE_SHARE
        found = checks.measure(
            self._bench, self._contract.numbered("run", "file"), self._node.base, seconds
        )
        output = "\n\n".join(
            f"## Check {finding.number}\n\n{finding.evidence}" for finding in found
        )
        return {
            str(f.number): "pass" if f.passed else "fail" for f in found if f.conclusive
        }, output

    def _prepare_workspace(self, carried: Attempt | None) -> str:
        """Returns the tree that the maker starts from."""
        base, repository = self._node.base, self._repository
        commit = repository.receive(blobs.get(carried.bundle)) if carried else None
        refused = changes.objections(repository, self._contract, base, commit) if commit else {}
        # If the maker's own earlier change broke set-up, it is the maker's to mend.
        with suppress(Unusable):
            self._bench.prepare(base, files=commit, revert=refused)
        changes.ignore_untracked(self._bench.box)
        return repository.checked_out

    def _prompt(self, found: guides.Guides, carried: Attempt | None) -> str:
        node = self._node
        failed = node.attempts.filter(state="failed", base=node.base)
        graded = failed.exclude(commit="").last()
        told = list({a.number: a for a in (graded, failed.last()) if a}.values())
        verdicts = attempts.verdicts(told, self._contract)
        return prompts.for_maker(
            self._contract,
            self._maker.role,
            found,
            number=self._number,
            limit=node.limits["attempts"],
            brief=self._brief,
            failures={
                n: [v for v in given if v.verdict == "fail"] for n, given in verdicts.items()
            },
            carried=carried.number if carried else None,
            guidance=blobs.get(node.guidance).decode() if node.guidance else "",
            rejections=self._rejections(),
        )

    def _rejections(self) -> list[Precedent]:
        """Of this project's runs with the same title, or that pushed to the same branch."""
        run = self._node.run
        targets = [f"{run.project.name}:{effect.branch}" for effect in run.effects.all()]
        same = Q(summary=run.title, target__startswith=f"{run.project.name}:") | Q(
            target__in=targets
        )
        among = Gate.objects.filter(
            same, requester__startswith="run:", kind__in=["push", "escalation"]
        )
        return records.precedents(among, kind=None, target=None, limit=3)

    def _keep_work(self, attempt: Attempt, made: Result, start: str) -> str | None:
        """Stores what the maker said and, however it ended, what it wrote. Returns why that cannot
        be graded, if it cannot."""
        base, repository, box = self._node.base, self._repository, self._bench.box
        brief = briefs.read(box.root / OUTBOX, made.answer)
        said = {"output": made.transcript, "refused": "\n".join(made.refused)}
        said["brief"] = self._maker.without_own_key(brief.model_dump_json()) if brief else ""
        contents, failure, unchanged = (
            {name: text.encode() for name, text in said.items()},
            None,
            False,
        )
        try:
            result = changes.collect(box, repository, base)
            unchanged = repository.tree_of(result) == start and made.done.status == 0
            if not repository.changes(base, result):
                raise Unusable("The maker changed nothing.")
            trailers = f"Sayso-Run: {self._node.run_id}\nSayso-Attempt: {attempt.number}\n"
            message = f"{self._contract.title}\n\n{trailers}"
            self._commit, bundle = repository.squash(result, base, message)
            diff = repository.diff(base, self._commit)
            # The ledger forgets nothing, so a change with a secret in it is not stored.
            if found := leaks.added(
                repository, base, self._commit, self._maker.adapter.secrets.values()
            ):
                raise Unusable("\n".join([*found, "The change was not kept."]))
            contents |= {"bundle": bundle, "diff": leaks.masked(diff)}
        except Unusable as error:
            failure = str(error)
        with self._lease.writing():
            attempts.record_work(attempt, contents, unchanged=unchanged)
        if made.done.status != 0:
            return f"{made.transcript[-2000:].rstrip()}\nThe maker {made.done.ending}.".lstrip()
        return failure

    def _grade(self, attempt: Attempt) -> Grade:
        """Each stage runs only if everything before it passed."""
        contract, bench, repository = self._contract, self._bench, self._repository
        findings = [changes.judge(repository, contract, attempt.base, attempt.commit)]
        if not findings[0].passed:
            return Grade(attempt, findings)
        findings += checks.measure(bench, contract.numbered("run", "file"), attempt.commit)
        if not all(finding.passed for finding in findings):
            bench.wait_for_access()
            return Grade(attempt, findings)
        # The checks ran the maker's code, so this is a new checkout. Its guides are the base's.
        changed = (change.path for change in repository.changes(attempt.base, attempt.commit))
        repository.checkout(
            attempt.base, files=attempt.commit, revert=list(filter(guides.is_guide, changed))
        )
        role, numbers = self._evaluator.role, list(contract.numbered("judge"))
        found = guides.find(repository.tree(attempt.base), [*role.skills, *contract.skills])
        prompt = prompts.for_evaluator(
            contract, role, found, readable(blobs.get(attempt.diff)), findings[1:]
        )
        bench.supervisor.live.begin("The evaluator")
        bench.supervisor.hosts.blocked.clear()
        env = {"SAYSO_ROLE": "evaluator", "SAYSO_ATTEMPT": str(attempt.number)}
        judged = self._evaluator.call(
            bench.box, prompt, env | {"SAYSO_CHECKS": ",".join(map(str, numbers))}
        )
        if judged.trouble:
            raise judged.trouble
        return Grade(attempt, findings + evaluator.findings(judged, numbers), judged.transcript)
