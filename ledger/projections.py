"""Checks the rows of gates and people against their entries."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.db.models import Model

from ledger import log, models, records, stories
from sayso.errors import LedgerBroken

_BATCH = 100


def verify() -> None:
    _verify_gates()
    _verify_people()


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
    for record in records.of_many(told):
        story = record.story
        columns = stories.columns(
            story, target=record.action.target, summary=record.claims.summary, facts=record.facts
        )
        compare(f"Gate {story.gate}", rows[int(story.gate)], columns | {"kind": record.action.kind})
    moves = [(int(story.gate), entry) for story in told for entry in story.entries]
    same_rows(
        "the decision in entry",
        models.Decision.objects.filter(gate__in=ids).values_list(
            "entry", "gate", "actor", "decision"
        ),
        [
            (e.index, gate, e.actor, e.data["decision"])
            for gate, e in moves
            if e.type == "gate.decided"
        ],
    )
    same_rows(
        "the redemption of gate",
        models.Redemption.objects.filter(gate__in=ids).values_list("gate", "entry"),
        [(gate, entry.index) for gate, entry in moves if entry.type == "gate.redeemed"],
    )


def _data_of(type: str) -> list[dict[str, Any]]:
    return [
        entry.data for entry in log.read(models.Entry.objects.filter(type=type).order_by("index"))
    ]


def _verify_people() -> None:
    with log.writing():
        same_rows(
            "the user",
            models.User.objects.values_list("username", "role"),
            [(data["user"], data["role"]) for data in _data_of("user.added")],
        )
        agents = models.Agent.objects.values_list("name", "owner__username", "kinds")
        same_rows(
            "the agent",
            [(name, owner, *kinds) for name, owner, kinds in agents],
            [(data["agent"], data["owner"], *data["kinds"]) for data in _data_of("agent.added")],
        )
        same_rows(
            "a token of",
            models.Token.objects.values_list("agent__name", "digest"),
            [(data["agent"], data["token"]) for data in _data_of("token.issued")],
        )
