"""Checks the rows of gates, people and agents against their entries."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.db.models import Model

from ledger import agents, log, models, people, records, rosters, stalls, stories
from sayso import canonical
from sayso.entries import Entry, timestamp
from sayso.errors import LedgerBroken

_BATCH = 100


def verify() -> None:
    _verify_gates()
    _verify_people()
    _verify_agents()


def compare(name: str, row: Model, told: Mapping[str, Any]) -> None:
    for column, value in told.items():
        if (stored := getattr(row, column)) != value:
            raise LedgerBroken(f"{name} has {column} {stored!r}, but its entries say {value!r}.")


def same_rows(name: str, stored: Iterable[Sequence[Any]], told: Iterable[Sequence[Any]]) -> None:
    """Each row starts with what identifies it."""
    if differing := set(map(tuple, stored)) ^ set(map(tuple, told)):
        raise LedgerBroken(
            f"The row for {name} {min(differing, key=str)[0]} differs from the entries."
        )


def _verify_gates() -> None:
    with log.writing():
        rows = set(map(str, models.Gate.objects.values_list("id", flat=True)))
        named = set(models.Entry.objects.exclude(gate="").values_list("gate", flat=True).distinct())
    same_rows("gate", zip(rows), zip(named))
    # Holding off writers, a batch at a time, keeps rows and entries in step on a live server.
    ids = sorted(map(int, rows))
    for start in range(0, len(ids), _BATCH):
        with log.writing():
            _verify_batch(ids[start : start + _BATCH])


def _verify_batch(ids: list[int]) -> None:
    rows = models.Gate.objects.in_bulk(ids)
    told = stories.load_many(ids)
    for record in stalls.working_through(records.of_many(told)):
        gate = record.story.gate
        compare(f"Gate {gate}", rows[int(gate)], record.columns | {"kind": record.action.kind})
    moves = [(int(story.gate), entry) for story in told for entry in story.entries]
    decided = [stories.decision_columns(e) for _, e in moves if e.type in stories.DECISIONS]
    names = ("entry_id", "gate_id", "actor", "decision", "preset", "bulk", "milliseconds", "time")
    same_rows(
        "the decision in entry",
        models.Decision.objects.filter(gate__in=ids).values_list(*names),
        [[columns[name] for name in names] for columns in decided],
    )
    same_rows(
        "the redemption of gate",
        models.Redemption.objects.filter(gate__in=ids).values_list("gate", "entry"),
        [(gate, entry.index) for gate, entry in moves if entry.type == "gate.redeemed"],
    )


def _latest(key: str, *types: str) -> list[Entry]:
    """The last entry about each thing."""
    return list({entry.data[key]: entry for entry in log.of_type(*types)}.values())


def _verify_people() -> None:
    with log.writing():
        users = models.User.objects.prefetch_related("teams")
        same_rows(
            "the user",
            [
                (
                    u.username,
                    canonical.dumps(people.describe(u)),
                    canonical.digest(u.email.encode()),
                )
                for u in users
            ],
            [
                (e.data["user"], canonical.dumps(e.data), e.blobs["email"])
                for e in _latest("user", "user.added", "user.changed")
            ],
        )
        keys = _latest("credential", "passkey.added", "passkey.removed")
        names = ("user", "credential", "key", "site")
        same_rows(
            "a passkey of",
            models.Passkey.objects.values_list("user__username", *names[1:]),
            [[e.data[name] for name in names] for e in keys if e.type == "passkey.added"],
        )
        if people.roster_of_rows() != rosters.current().roster:
            raise LedgerBroken("The signed roster differs from the users' entries.")
        teams = _latest("team", "team.added", "team.removed")
        same_rows(
            "the team",
            models.Team.objects.values_list("name"),
            [[entry.data["team"]] for entry in teams if entry.type == "team.added"],
        )


def _verify_agents() -> None:
    with log.writing():
        rows = models.Agent.objects.select_related("owner")
        told = _latest("agent", "agent.added", "agent.changed")
        same_rows(
            "the agent",
            [(agent.name, canonical.dumps(agents.describe(agent))) for agent in rows],
            [(entry.data["agent"], canonical.dumps(entry.data)) for entry in told],
        )
        tokens = models.Token.objects.values_list("agent__name", "digest", "ends_at")
        told = _latest("token", "token.issued", "token.revoked")
        same_rows(
            "a token of",
            [(agent, digest, end and timestamp(end)) for agent, digest, end in tokens],
            [(e.data["agent"], e.data["token"], e.data.get("from")) for e in told],
        )
