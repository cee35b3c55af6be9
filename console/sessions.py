"""Finds who is signed in. Every page and every decision does, and the ORM would take as long to
build these two queries as a decision takes to record."""

from typing import Any

from allauth.account.auth_backends import AuthenticationBackend
from django.contrib.sessions.backends import db
from django.utils import timezone

from ledger import sql
from ledger.models import User


class SessionStore(db.SessionStore):
    def load(self) -> dict[str, Any]:
        where = "session_key = %s AND expire_date > %s"
        statement = f"SELECT session_data FROM django_session WHERE {where}"
        for (data,) in sql.rows(statement, self.session_key, timezone.now()):
            return self.decode(data)
        self._session_key = None
        return {}


class Backend(AuthenticationBackend):  # type: ignore[misc]
    def get_user(self, user_id: int) -> User | None:
        found = User.objects.raw("SELECT * FROM ledger_user WHERE id = %s AND is_active", [user_id])
        return next(iter(found), None)
