from typing import Any

from django.core.management.commands import migrate

from console.operator import OperatorCommand
from ledger import startup


class Command(OperatorCommand, migrate.Command):
    help = "Create or upgrade the database, and put its guards and role privileges in place."

    def prepare(self, options: dict[str, Any]) -> None:
        """The owner's role needs no key, so the ledger itself is started by the web's."""
        startup.connect()
