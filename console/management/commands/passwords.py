from argparse import ArgumentParser
from pathlib import Path
from secrets import token_hex
from typing import Any

from django.conf import settings
from psycopg import sql

from console.operator import OperatorCommand
from ledger import home


class Command(OperatorCommand):
    help = "Make a team's passwords, in a folder for each service. Any that exist are kept."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, metavar="FOLDER")

    def prepare(self, options: dict[str, Any]) -> None:
        """There is no database yet."""

    def handle(self, *, folder: Path, **_: Any) -> None:
        roles = {
            "owner": "sayso_owner",
            "web": settings.SAYSO_WEB_ROLE,
            "worker": settings.SAYSO_WORKER_ROLE,
        }
        made = {
            name: _password(folder / name / "password") for name in (*roles, "postgres", "redis")
        }
        statements = [
            *(
                sql.SQL("CREATE ROLE {} LOGIN PASSWORD {};")
                .format(sql.Identifier(role), made[name])
                .as_string()
                for name, role in roles.items()
            ),
            "CREATE DATABASE sayso OWNER sayso_owner ENCODING 'UTF8';",
        ]
        home.write(folder / "postgres/roles.sql", "\n".join(statements) + "\n")
        home.write(folder / "redis/redis.conf", f"requirepass {made['redis']}\n")
        # These two run as users of their own. Only the services that need a folder are given it.
        for file in [*folder.glob("postgres/*"), *folder.glob("redis/*")]:
            file.chmod(0o644)


def _password(file: Path) -> str:
    if not file.exists():
        home.write(file, token_hex(24))
    return file.read_text().strip()
