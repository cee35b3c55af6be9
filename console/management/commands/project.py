import sys
from argparse import ArgumentParser
from typing import Any

from console import checkups
from console.operator import OperatorCommand, note
from ledger.signing import OPERATOR
from sayso.errors import SaysoError
from sayso.text import visible
from workers import projects, trials
from workers.models import Project
from workers.triage.terms import Terms

_RUNNER = "claude, codex, opencode, gemini, cursor, or an executable's path"


class Command(OperatorCommand):
    help = "Add or change a repository for runs to work on."

    def add_arguments(self, parser: ArgumentParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        add = verbs.add_parser(
            "add", help="at a terminal, it proposes what you leave out, and tries it"
        )
        change = verbs.add_parser("set", help="change one, or with no options show it")
        for verb in (add, change):
            verb.add_argument("name", metavar="NAME")
            verb.add_argument("--runner", required=verb is add, metavar="R", help=_RUNNER)
            verb.add_argument("--evaluator", metavar="R", help="default: the runner, read-only")
            verb.add_argument("--setup", metavar="CMD", help="installs what the checks need")
            verb.add_argument(
                "--check", action="append", metavar="CMD", help="for issues with no proof"
            )
            verb.add_argument(
                "--allow-host", action="append", metavar="H", help="a host that it may reach"
            )
            verb.add_argument(
                "--env", action="append", metavar="NAME=VALUE", help="for its commands; no secrets"
            )
            verb.add_argument("--github", metavar="OWNER/REPO", help="for triage and pull requests")
            verb.add_argument("--triage", metavar="FILE", help="its sources, and what is automatic")
        change.add_argument("--repo", dest="moved_to", metavar="REPO", help="where it is now")
        add.add_argument("repo", metavar="REPO", help="a path or a git URL")
        add.add_argument(
            "--yes", action="store_true", help="accept the proposal without being asked"
        )
        change.add_argument("--remove-host", action="append", metavar="H")

    def handle(self, *, verb: str, name: str, **options: Any) -> None:
        adding = verb == "add"
        project = (
            projects.draft(name, options["repo"], options["runner"])
            if adding
            else projects.find(name)
        )
        before = projects.settings_of(project)
        projects.configure(project, options)
        if adding and (options["yes"] or sys.stdin.isatty()):
            _propose(project, options)
        else:
            _show(project)
        if adding or projects.settings_of(project) != before:
            projects.save(project, actor=OPERATOR)
            note(f"{'Added' if adding else 'Changed'} {name}.")


def _propose(project: Project, options: dict[str, Any]) -> None:
    with trials.of(project) as trial:
        found = trial.proposal()
        proposed = {"setup": " && ".join(found.setup), "check": found.checks}
        unset = {key: value for key, value in proposed.items() if options[key] is None}
        projects.configure(project, unset | {"allow_host": found.hosts})
        project.env = found.env | project.env
        _show(project)
        note("Trying these in the sandbox…")
        passed = checkups.report(trial.results(), lenient=True)
    question = "Add it? [Y/n] " if passed else "Add it all the same? [y/N] "
    if options["yes"] and not passed:
        note("Adding it although something failed. Mend that with `sayso project set`.")
    if not options["yes"] and not _confirm(question, default=passed):
        raise SaysoError("Nothing was added. Try again with --setup, --check or --allow-host.")


def _confirm(question: str, *, default: bool) -> bool:
    try:
        answer = input(question).strip().lower()
    except EOFError:
        return False
    return answer in ("y", "yes") if answer else default


def _show(project: Project) -> None:
    terms = Terms.of(project)
    rows = {
        "Repository": [project.repo],
        "Runner": [project.runner],
        "Evaluator": [project.evaluator],
        "Set-up": [project.setup],
        "Checks": project.checks,
        "Hosts": project.hosts,
        "Variables": [f"{name}={value}" for name, value in project.env.items()],
        "GitHub": [project.github],
        "Sources": [source.name for source in terms.sources],
        "Triage": ["fixes chores" if terms.automatic else "only reports"],
    }
    for title, values in rows.items():
        note(
            visible(
                f"{title:12}" + f"\n{'':12}".join(filter(None, values))
                if any(values)
                else f"{title:12}none"
            )
        )
