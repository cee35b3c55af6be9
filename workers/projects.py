"""Projects: a repository, the agents that work on it, and what its commands need."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from ledger import home, log
from sayso import canonical
from sayso.contracts import CheckCommand, Command
from sayso.documents import read_text
from sayso.errors import BadInput, NotFound
from sayso.roles import Host
from sayso.schema import Name, checked, shaped
from sayso.tickets import REPOSITORY
from workers import adapters
from workers.git import GitFailed, git_line, without_credentials
from workers.mirrors import is_path
from workers.models import Project
from workers.triage.terms import Terms

_Variable = Annotated[str, shaped(r"[A-Za-z_]\w*=.*", "write it as NAME=VALUE")]
_GitHub = Annotated[str, shaped(REPOSITORY, "write it as OWNER/REPO")]
_SETTINGS = ("repo", "runner", "evaluator", "setup", "checks", "hosts", "env", "github", "triage")


def draft(name: str, repo: str, runner: str) -> Project:
    """A new project, checked but not yet saved."""
    if Project.objects.filter(name=checked(Name, name, "The project's name")).exists():
        raise BadInput(
            f"There is a project named {name} already. Change it with `sayso project set`."
        )
    project = Project(name=name, repo=_repository(repo), setup="", checks=[], hosts=[], env={})
    project.runner = project.evaluator = _runner(runner)
    return project


def configure(project: Project, options: Mapping[str, Any]) -> None:
    """Applies the options that are not None. Hosts are added; the others are replaced."""
    if (runner := options.get("runner")) is not None:
        follows = project.evaluator == project.runner
        project.runner = _runner(runner)
        project.evaluator = project.runner if follows else project.evaluator
    if (evaluator := options.get("evaluator")) is not None:
        project.evaluator = _runner(evaluator)
    if (setup := options.get("setup")) is not None:
        project.setup = setup and checked(Command, setup, "--setup")
    if (checks := options.get("check")) is not None:
        project.checks = [checked(CheckCommand, check, "--check") for check in checks if check]
    if (repo := options.get("moved_to")) is not None:
        project.repo = _repository(repo)
    if (github := options.get("github")) is not None:
        project.github = github and checked(_GitHub, github, "--github")
    if (path := options.get("triage")) is not None:
        terms = Terms.parse(str(path), read_text(Path(path)))
        project.triage = terms.model_dump(mode="json", exclude_defaults=True)
    if project.triage.get("mirror") and not project.github:
        raise BadInput("`mirror` needs the project's GitHub repository. Name it with --github.")
    for setting in options.get("env") or ():
        name, _, value = checked(_Variable, setting, "--env").partition("=")
        project.env = {n: v for n, v in (project.env | {name: value}).items() if v}
    added = [checked(Host, host, "--allow-host") for host in options.get("allow_host") or ()]
    removed = [host.lower() for host in options.get("remove_host") or ()]
    if unknown := set(removed) - set(project.hosts):
        raise BadInput(f"{project.name} does not list {min(unknown)}.")
    project.hosts = [host for host in dict.fromkeys(project.hosts + added) if host not in removed]


def save(project: Project, *, actor: str) -> Project:
    with log.writing():
        type = "project.changed" if project.pk else "project.added"
        project.save()
        log.append(
            type, actor, data={"project": project.name}, blobs={"settings": settings_of(project)}
        )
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
            "Leave credentials out of the URL, which the ledger keeps. Use a credential helper."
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
    if len(head.split()[0]) != 40:
        raise BadInput(f"{location} uses SHA-256 object names, which Sayso cannot work with.")
    return location


def _runner(runner: str) -> str:
    """An agent CLI is looked for by the worker, which may be on another machine."""
    if runner in adapters.BY_NAME:
        return runner
    path = Path(runner).expanduser()
    program = str(path.absolute()) if path.exists() else shutil.which(runner) or runner
    adapters.find(program)
    return program
