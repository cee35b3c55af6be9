"""Where findings come from. Each source only reads, and one that cannot be read raises."""

import json
import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from functools import cached_property, partial
from pathlib import Path

from django.utils import timezone
from pydantic import TypeAdapter, ValidationError

from ledger import policies
from sayso.actions import Action
from sayso.errors import SaysoError
from sayso.paths import only
from sayso.rules import touches_protected_branch
from sayso.schema import explain, field_name
from sayso.text import readable
from workers import bubblewrap, leaks
from workers.bench import Bench
from workers.git import git
from workers.github import GitHub, GitHubFailed, Pull
from workers.mirrors import Mirror
from workers.models import Project
from workers.processes import Finished
from workers.quarantine import Quarantine
from workers.supervision import Supervisor
from workers.triage import chores, findings, proposals
from workers.triage.chores import Listed
from workers.triage.leads import Lead, Rank
from workers.triage.terms import MOST_FIXES, STALE, Source, Terms

_RECENT = timedelta(hours=36)
_MOST_LISTED = 200
_FROM_GITHUB = "Whatever comes from GitHub goes to a person."
_QUARANTINE = (
    "Quarantine this flaky test: skip it, giving issue #{} as the reason. Skipping this one test "
    "is the goal, so it does not count as weakening the tests. Change nothing else"
)
_CANNOT_RUN = (126, 127)
# Standard error is shown only if the command fails, so that a warning does not spoil its JSON.
_QUIETLY = "exec 2>/tmp/stderr; trap '[ $? = 0 ] || cat /tmp/stderr' EXIT\n"


class Sources:
    def __init__(self, project: Project, root: Path, supervisor: Supervisor) -> None:
        self._project, self._root, self._supervisor = project, root, supervisor
        self._terms, self._mirror = Terms.of(project), Mirror(project)
        standing, open_to_fixing = findings.standing(project), findings.untouched(project)
        decided = standing.exclude(pk__in=open_to_fixing.filter(run=None))
        self._decided, self._automatic = set(decided.values_list("key", flat=True)), 0
        self._proposed = list(standing.filter(state="proposed"))
        self.green = list(project.checks)
        """The project's checks, less those that were seen to fail."""
        self.endings: dict[str, proposals.Ending] = {}
        """By finding, for proposed changes that are no longer on offer."""

    def all(self) -> dict[str, Callable[[], Iterable[Lead]]]:
        """Proposals come first, so that what the others read is later than any merge."""
        found: dict[str, Callable[[], Iterable[Lead]]] = {}
        if self._proposed:
            found["proposals"] = self._proposals
        found |= {"checks": self._checks, "commits": self._commits}
        if self._project.github:
            found |= {"branch": self._branch, "pulls": self._pulls, "issues": self._issues}
        return found | {
            source.name: partial(self._check if source.check else self._list, source)
            for source in self._terms.sources
        }

    def keep_time(self) -> None:
        self._supervisor.interrupt()
        if (meter := self._supervisor.meter).used.time >= meter.limits.time:
            raise SaysoError("The scan's time had run out.")

    @cached_property
    def _head(self) -> str:
        return self._mirror.head()

    @cached_property
    def _bench(self) -> Bench:
        if trouble := bubblewrap.trouble():
            raise SaysoError(trouble)
        head, project = self._head, self._project
        repository = Quarantine(self._root, self._mirror)
        return Bench(project, repository, self._supervisor, base=head, setup=project.setup or None)

    @cached_property
    def _github(self) -> GitHub:
        return GitHub(self._project, self.keep_time)

    def _run(self, command: str, *, fresh: bool = True) -> Finished:
        """A command that was cut off, or could not start, has neither passed nor failed."""
        bench = self._bench
        if fresh:
            bench.prepare(self._head)
        bench.begin("Triage")
        done = bench.shell(command, "check")
        if (
            done.cut
            or done.status in _CANNOT_RUN
            or (done.status and bench.supervisor.hosts.blocked)
        ):
            raise SaysoError(bench.remarks() + _evidence(done))
        return done

    def _fails(self, command: str) -> bool:
        return self._run(command).status != 0

    def _proposals(self) -> list[Lead]:
        github = self._github if self._project.github else None
        for finding in self._proposed:
            if ending := proposals.ending(finding, self._mirror, self._head, github):
                self.endings[finding.key] = ending
        return []

    def _checks(self) -> Iterator[Lead]:
        """In one checkout, as a run has them."""
        for number, command in enumerate(self._project.checks):
            if (done := self._run(command, fresh=not number)).status != 0:
                self.green.remove(command)
                title, doubt = (
                    f"The default branch fails “{command}”",
                    "A red main goes to a person.",
                )
                yield Lead("checks", command, title, _evidence(done), Rank.RED_MAIN, command, doubt)

    def _commits(self) -> Iterator[Lead]:
        """A merge counts for all that it brought in, however long ago that was written."""
        since = f"--since={(timezone.now() - _RECENT).isoformat()}"
        log = partial(git, self._mirror.path, "log", "-z", "--first-parent")
        for line in readable(log("--format=%H %s", since, self._head)).split("\0")[:-1]:
            commit, _, subject = line.partition(" ")
            listed = log("-1", "-m", "--no-renames", "--name-only", "--format=", commit)
            changed = readable(listed).split("\0")[:-1]
            if risky := self._terms.risky(changed):
                title = f"Commit {commit[:7]} touches risky paths: {subject}"
                doubt = "A person should look at this change."
                told = log("-1", "-m", "--shortstat", "--format=%an%x00%P", commit)
                author, parents, size = readable(told).split("\0")
                # Without this, git shows a merge only where it had conflicts.
                whole = "--first-parent " * (" " in parents)
                about = [f"Author: {author}", f"Size: {size.strip()}"]
                about += [f"To read it: git show {whole}{commit}", "", "Risky paths:", *risky]
                yield Lead(
                    "commits", commit, title, "\n".join(about), doubt=doubt, actionable=False
                )

    def _branch(self) -> Iterator[Lead]:
        branch = self._github.default_branch()
        red, unfinished = self._github.checks(f"heads/{branch}")
        if red or unfinished:
            title = f"{branch} is red on GitHub"
            lead = Lead("branch", "red", title, _failing(red), Rank.RED_MAIN, doubt=_FROM_GITHUB)
            yield replace(lead, certain=bool(red))

    def _pulls(self) -> Iterator[Lead]:
        for pull in self._github.pulls():
            red, unfinished = self._github.checks(pull.head.sha)
            # None where GitHub cannot say yet.
            troubles = {
                "is failing": bool(red) or (None if unfinished else False),
                "has conflicts": None if pull.mergeable is None else not pull.mergeable,
                "has gone stale": pull.updated_at < timezone.now() - STALE and not pull.draft,
            }
            for trouble in (name for name, has in troubles.items() if has is not False):
                failing = trouble == "is failing"
                yield Lead(
                    "pulls",
                    f"{pull.number} {trouble}",
                    f"Pull request #{pull.number} {trouble}: {pull.title}",
                    _failing(red) if failing else "",
                    Rank.OTHER if trouble == "has gone stale" else Rank.FAILING_PULL,
                    doubt=_FROM_GITHUB,
                    branch=pull.head.ref,
                    link=pull.html_url,
                    actionable=failing and self._may_push(pull),
                    certain=bool(troubles[trouble]),
                )

    def _may_push(self, pull: Pull) -> bool:
        """Not to a fork, nor where that would be a push to a protected branch."""
        home, branch = pull.head.repo, pull.head.ref
        if not home or home.full_name.lower() != self._github.name.lower():
            return False
        push = Action(kind="push", target=f"{self._project.name}:{branch}")
        protected = touches_protected_branch(push, policies.current().policy)
        return branch != home.default_branch and not protected

    def _issues(self) -> Iterator[Lead]:
        """One that gains a label such as `security` is a new finding, with the new route."""
        routes = policies.current().policy.all_routes
        for issue in self._github.issues(self._terms.bugs):
            labels = {name.strip().casefold() for name in issue.label_names}
            held = sorted(label for label in labels if routes.get(label, "maker") != "maker")
            human = [label for label in held if routes[label] == "human"]
            if issue.number != self._terms.mirror:
                yield Lead(
                    "issues",
                    " ".join([str(issue.number), *held]),
                    f"Issue #{issue.number}: {issue.title}",
                    issue.body or "",
                    Rank.BUG,
                    doubt=f"The label “{human[0]}” goes to a person." if human else _FROM_GITHUB,
                    actionable=not human,
                    labels=issue.label_names,
                    link=issue.html_url,
                )

    def _check(self, source: Source) -> Iterator[Lead]:
        command = str(source.check)
        if (done := self._run(command)).status != 0:
            lead = Lead(
                source.name,
                "check",
                source.title or f"{source.name}: “{command}” fails",
                _evidence(done),
                signal=command,
            )
            yield self._classified(lead, source, None, partial(self._fails, command))

    def _list(self, source: Source) -> Iterator[Lead]:
        for item in _items(self._run(_QUIETLY + str(source.list))):
            signal = fails = None
            if source.reproduce:
                signal = f"export SAYSO_FINDING={shlex.quote(item.id)}\n{source.reproduce}"
                fails = partial(self._fails, signal)
                if source.category == "flaky":
                    again = f"bash -e -o pipefail -c {shlex.quote(signal)}"
                    signal = f"for _ in $(seq {chores.FLAKY_RUNS}); do {again}; done"
            tracked = [f"Tracked in #{item.issue}."] * bool(item.issue)
            versions = [f"From {item.current} to {item.wanted}."] * bool(item.wanted)
            detail = "\n".join([item.detail, *versions, *item.paths, *tracked])
            lead = Lead(source.name, item.id, item.title, detail, signal=signal)
            if source.category == "flaky" and item.issue:
                tests = list(map(only, item.paths))
                lead = replace(lead, aim=_QUARANTINE.format(item.issue), writes=tests)
            yield self._classified(lead, source, item, fails)

    def _classified(
        self, lead: Lead, source: Source, item: Listed | None, fails: Callable[[], bool] | None
    ) -> Lead:
        """Only one that this scan could start a fix for is worth reproducing."""
        doubt: str | None = ""
        if lead.key not in self._decided:
            doubt = chores.doubt(self._terms, source, item, fails is not None)
            if not doubt and self._automatic >= MOST_FIXES:
                doubt = f"A scan starts at most {MOST_FIXES} fixes. A later one may take this."
            if not doubt and fails:
                doubt = self._untracked(source, item) or chores.unproven(source, fails)
            self._automatic += doubt is None
        writes = source.writes or lead.writes
        return replace(lead, doubt=doubt, category=source.category or "", writes=writes)

    def _untracked(self, source: Source, item: Listed | None) -> str | None:
        if not (source.category == "flaky" and item and item.issue and self._project.github):
            return None
        try:
            is_open = self._github.issue(item.issue).state == "open"
        except GitHubFailed as error:
            return f"Its tracking issue could not be read. {error}"
        return None if is_open else f"Its tracking issue, #{item.issue}, is closed."


def _failing(red: list[str]) -> str:
    return "\n".join(f"Failing: {name}" for name in red)


def _evidence(done: Finished) -> str:
    return f"{leaks.masked_text(done.output)[-4000:].rstrip()}\nThe command {done.ending}.".lstrip()


def _items(done: Finished) -> list[Listed]:
    if done.status != 0:
        raise SaysoError(_evidence(done))
    try:
        items = TypeAdapter(list[Listed]).validate_python(json.loads(bytes(done.stdout)))
    except ValidationError as error:
        place, why = explain(error.errors()[0])
        raise SaysoError(f"Its output{field_name(place)}: {why}.") from None
    except (ValueError, RecursionError):
        raise SaysoError("It must print a JSON list, which is `[]` for no findings.") from None
    if len(items) > _MOST_LISTED or len({item.id for item in items}) < len(items):
        raise SaysoError(f"It must list at most {_MOST_LISTED} findings, each with its own `id`.")
    return items
