from collections.abc import Iterator
from typing import Any

from console import checkups
from console.operator import OperatorCommand
from ledger import halts, people, policies, trust
from sayso.errors import SaysoError
from workers import bubblewrap, operations, trials
from workers.models import Project
from workers.trials import Result


class Command(OperatorCommand):
    help = "Test the sandbox, effects' secrets, and each project's runners, set-up and checks."

    def handle(self, **_: Any) -> None:
        if not checkups.report(_examine()):
            raise SaysoError("Something needs mending: see above.")


def _examine() -> Iterator[Result]:
    alarm, trouble = trust.alarm(), bubblewrap.trouble()
    yield Result(not alarm, "the ledger", f"{alarm} See `sayso ledger verify`.")
    yield Result(bool(people.first_admin()), "an admin", "Run `sayso serve`, and open its link.")
    yield Result(not halts.current(), "agents may run", "An admin can resume them in the console.")
    yield Result(not trouble, "the sandbox", trouble or "")
    yield Result(Project.objects.exists(), "a project", "Add one with `sayso project add`.")
    for name, operation in policies.current().policy.effects.items() if not alarm else ():
        lack = operations.lacking(name, operation)
        yield Result(not lack, f"the secrets of the effect {name}", f"{lack}\n{trials.HERE}")
    for project in Project.objects.order_by("name") if not trouble else ():
        try:
            with trials.of(project) as trial:
                for result in trial.results():
                    yield Result(result.passed, f"{project.name}, {result.what}", result.detail)
        except SaysoError as error:
            yield Result(False, project.name, str(error))
