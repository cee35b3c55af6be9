"""Where findings come from. Each source only reads, and one that cannot be read raises."""

import json
import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import timedelta
from functools import cached_property, partial
from pathlib import Path

from django.utils import timezone
from pydantic import TypeAdapter, ValidationError

from ledger import policies
from sayso.errors import SaysoError
from sayso.matching import fits
from sayso.schema import explain, field_name
from sayso.text import readable
from workers import bubblewrap, leaks
from workers.bench import Bench
from workers.git import git
from workers.github import GitHub
from workers.mirrors import Mirror
from workers.models import Project
from workers.processes import Finished
from workers.quarantine import Quarantine
from workers.supervision import Supervisor
from workers.triage import chores, findings
from workers.triage.chores import Listed
from workers.triage.leads import Lead, Rank
from workers.triage.terms import Source, Terms

_RECENT, _STALE = timedelta(hours=36), timedelta(hours=72)
_MOST_LISTED = 200
_FROM_GITHUB = "Whatever comes from GitHub goes to a person."
_CANNOT_RUN = (126, 127)
# Standard error is shown only if the command fails, so that a warning does not spoil its JSON.
_QUIETLY = "exec 2>/tmp/stderr; trap '[ $? = 0 ] || cat /tmp/stderr' EXIT\n"


class Sources:
    def __init__(self, project: Project, root: Path, supervisor: Supervisor) -> None:
        self._project, self._root, self._supervisor = project, root, supervisor
        self._terms, self._mirror = Terms.of(project), Mirror(project)
        self._known = set(findings.standing(project).values_list("key", flat=True))
        self.green: list[str] = []
        """The project's checks that passed."""

    def all(self) -> dict[str, Callable[[], Iterator[Lead]]]:
        found = {"checks": self._checks, "commits": self._commits}
        if self._project.github:
            found |= {"branch": self._branch, "pulls": self._pulls, "issues": self._issues}
        return found | {
            source.name: partial(self._check if source.check else self._list, source)
            for source in self._terms.sources
        }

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
        return GitHub(self._project)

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

    def _checks(self) -> Iterator[Lead]:
        """In one checkout, as a run has them."""
        for number, command in enumerate(self._project.checks):
            if (done := self._run(command, fresh=not number)).status == 0:
                self.green.append(command)
            else:
                title = f"The default branch fails “{command}”"
                yield Lead("checks", command, title, _evidence(done), Rank.RED_MAIN, command)

    def _commits(self) -> Iterator[Lead]:
        since = f"--since={(timezone.now() - _RECENT).isoformat()}"
        path = self._mirror.path
        for line in readable(git(path, "log", "-z", "--format=%H %s", since, self._head)).split(
            "\0"
        )[:-1]:
            commit, _, subject = line.partition(" ")
            options = ["-r", "-z", "-c", "--root", "--name-only", "--no-commit-id"]
            changed = readable(git(path, "diff-tree", *options, commit)).split("\0")[:-1]
            if risky := self._terms.risky(changed):
                title = f"Commit {commit[:7]} touches risky paths: {subject}"
                doubt = "A person should look at this change."
                yield Lead(
                    "commits", commit, title, "\n".join(risky), doubt=doubt, actionable=False
                )

    def _branch(self) -> Iterator[Lead]:
        branch = self._github.default_branch()
        if red := self._github.failing(f"heads/{branch}"):
            title, detail = f"{branch} is red on GitHub", "\n".join(red)
            yield Lead("branch", "red", title, detail, Rank.RED_MAIN, doubt=_FROM_GITHUB)

    def _pulls(self) -> Iterator[Lead]:
        protected = policies.current().policy.all_protected_branches
        for pull in self._github.pulls():
            head, red = pull.head, self._github.failing(pull.head.sha)
            ours = head.repo and head.repo.full_name.lower() == self._github.name.lower()
            writable = bool(
                ours and head.repo and not fits(head.ref, [head.repo.default_branch, *protected])
            )
            troubles = {
                "is failing": bool(red),
                "has conflicts": not pull.mergeable,
                "has gone stale": pull.updated_at < timezone.now() - _STALE and not pull.draft,
            }
            for trouble in filter(troubles.get, troubles):
                failing = trouble == "is failing"
                yield Lead(
                    "pulls",
                    f"{pull.number} {trouble}",
                    f"Pull request #{pull.number} {trouble}: {pull.title}",
                    "\n".join([pull.html_url, *(red if failing else ())]),
                    Rank.OTHER if trouble == "has gone stale" else Rank.FAILING_PULL,
                    doubt=_FROM_GITHUB,
                    branch=head.ref,
                    actionable=failing and writable,
                    certain=trouble != "has conflicts" or pull.mergeable is False,
                )

    def _issues(self) -> Iterator[Lead]:
        """One that gains a label such as `security` is a new finding, with the new route."""
        routes = policies.current().policy.all_routes
        for issue in self._github.issues(self._terms.bugs):
            labels = {name.strip().casefold() for name in issue.label_names}
            held = sorted(label for label in labels if routes.get(label, "maker") != "maker")
            if issue.number != self._terms.mirror:
                yield Lead(
                    "issues",
                    " ".join([str(issue.number), *held]),
                    f"Issue #{issue.number}: {issue.title}",
                    issue.body or "",
                    Rank.BUG,
                    doubt=_FROM_GITHUB,
                    labels=issue.label_names,
                )

    def _check(self, source: Source) -> Iterator[Lead]:
        command = str(source.check)
        if (done := self._run(command)).status != 0:
            lead = Lead(
                source.name,
                "check",
                f"{source.name}: “{command}” fails",
                _evidence(done),
                signal=command,
                configured=source,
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
            lead = Lead(
                source.name,
                item.id,
                item.title,
                "\n".join([item.detail, *item.paths, *tracked]),
                signal=signal,
                configured=source,
            )
            yield self._classified(lead, source, item, fails)

    def _classified(
        self, lead: Lead, source: Source, item: Listed | None, fails: Callable[[], bool] | None
    ) -> Lead:
        """Only a new one is worth reproducing."""
        if lead.key in self._known:
            return lead
        return replace(lead, doubt=chores.doubt(self._terms, source, item, fails))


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
