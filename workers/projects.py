"""Projects: a repository, and the programs that make and evaluate changes to it."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from ledger import home, log
from sayso import canonical
from sayso.contracts import Command
from sayso.errors import BadInput, NotFound
from sayso.schema import Name, checked
from workers import runners
from workers.git import GitFailed, git_line, without_credentials
from workers.mirrors import is_path
from workers.models import Project

_SETTINGS = ("repo", "runner", "evaluator", "setup", "checks")
_AGENT_CLIS = ("claude", "codex", "opencode", "gemini", "cursor")


def add_project(
    name: str,
    repo: str,
    *,
    runner: str,
    evaluator: str | None = None,
    setup: str | None = None,
    checks: Sequence[str] = (),
    actor: str,
) -> Project:
    project = Project(
        name=checked(Name, name, "The project's name"),
        repo=_repository(repo),
        runner=_program(runner),
        evaluator=_program(evaluator or runner),
        setup=checked(Command, setup, "--setup") if setup else "",
        checks=[checked(Command, check, "--check") for check in checks],
    )
    with log.writing():
        if Project.objects.filter(name=name).exists():
            raise BadInput(f"There is a project named {name} already.")
        project.save()
        contents = {"settings": settings_of(project)}
        log.append("project.added", actor, data={"project": name}, blobs=contents)
    return project


def settings_of(project: Project) -> bytes:
    return canonical.dumps({name: getattr(project, name) for name in _SETTINGS})


def find(name: str | None) -> Project:
    """A name is needed only when there are several."""
    projects = {project.name: project for project in Project.objects.order_by("name")}
    if not projects:
        raise NotFound("There is no project yet. Add one with `sayso project add`.")
    if name is None and len(projects) == 1:
        [name] = projects
    if name is None:
        raise BadInput(f"Say which project, with --project: {', '.join(projects)}.")
    if name not in projects:
        raise NotFound(f"There is no project named {name}. There is: {', '.join(projects)}.")
    return projects[name]


def _repository(repo: str) -> str:
    if without_credentials(repo) != repo:
        raise BadInput(
            "Leave credentials out of the URL, which the ledger keeps. Use a git credential helper."
        )
    location = str(Path(repo).expanduser().resolve()) if is_path(repo) else repo
    try:
        head = git_line(home.path(), "ls-remote", "--", location, "HEAD", as_operator=True)
    except GitFailed as error:
        raise BadInput(
            f"{location} is not the top of a git repository. {str(error).splitlines()[0]}"
        ) from None
    if not head:
        raise BadInput(
            f"{location} has no commit at HEAD. Commit something, or set its default branch."
        )
    return location


def _program(runner: str) -> str:
    if runner in _AGENT_CLIS:
        raise BadInput(
            f"This version has no adapter for {runner}, and its sandbox has no network. "
            "Give the path of an executable."
        )
    path = Path(runner).expanduser()
    program = str(path.absolute()) if path.exists() else shutil.which(runner) or runner
    runners.require(program)
    return program
