"""Gives a new site a long past: `python -m tests.bench.history ENTRIES PENDING`.

Gates are asked, decided and redeemed over a year, by 20 agents and 8 people. The entries are built
and signed as the ledger builds them, and it verifies, but they are stored in bulk."""

import os
import random
import sys
from collections import defaultdict
from datetime import timedelta

import django
import time_machine

os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
django.setup()

from django.db import connection, transaction  # noqa: E402
from django.utils import timezone  # noqa: E402

from ledger import (  # noqa: E402
    agents,
    home,
    log,
    people,
    records,
    rosters,
    search,
    signing,
    stories,
    trust,
)
from ledger.models import Cursor  # noqa: E402
from sayso import canonical, entries  # noqa: E402
from sayso.actions import Action, Claims  # noqa: E402
from sayso.merkle import Frontier  # noqa: E402
from sayso.moves import Decided, Opened, Redeemed, Reported  # noqa: E402
from sayso.notes import Checkpoint  # noqa: E402
from sayso.rules import HIGH_RISK, Terms  # noqa: E402
from sayso.story import Story  # noqa: E402

KINDS = {"send": 50, "push": 25, "payment": 15, "deploy": 9, "delete": 1}
WORDS = ["refund", "invoice", "release", "customer", "report", "weekly", "hotfix", "ledger"]
TABLES = ("blob", "entry", "gate", "decision", "redemption", "word")


class Writer:
    def __init__(self):
        self.tree = Frontier.load(log.size(), log.read_hashes)
        self.prev = log.latest("token.issued").hash
        self.signer = signing.signer(trust.keys().current)
        self.roster = rosters.current().index
        self.rows, self.stored = defaultdict(list), set()
        self.chance = random.Random(1)

    def append(self, type, actor, gate, time, data, contents):
        blobs = {name: canonical.digest(content) for name, content in contents.items()}
        for name, digest in blobs.items():
            self.contents[digest] = contents[name]
            if digest not in self.stored:
                self.stored.add(digest)
                self.rows["blob"].append({"digest": digest, "content": contents[name]})
        told = {"type": type, "actor": actor, "gate": str(gate)}
        fields = {"index": self.tree.size, "prev": self.prev, "time": entries.timestamp(time)}
        fields |= told | {"data": data.model_dump(mode="json"), "blobs": blobs}
        entry, leaf = entries.encode(fields, self.signer)
        hashes, self.prev = b"".join(self.tree.append(leaf)), entry.hash
        row = {"idx": entry.index, "leaf": leaf.decode(), "hashes": hashes, "time": time}
        self.rows["entry"].append(row | told | {"origin": ""})
        return entry

    def gate(self, number, time, settled):
        chance, self.contents = self.chance, {}
        [kind], agent = chance.choices(list(KINDS), KINDS.values()), f"bot{chance.randrange(20)}"
        target = f"{chance.choice(['prod', 'staging', 'orders'])}/{chance.randrange(50_000)}"
        action = Action(kind=kind, target=target, params={"number": number, "note": "x" * 100})
        claims = Claims(summary=" ".join([*chance.sample(WORDS, 2), f"case{number}"]))
        terms = Terms(risk="high" if kind in HIGH_RISK else "routine")
        whose = {"kind": kind, "agent": agent, "owner": "user:person0"}
        opened = Opened(**whose, terms=terms, policy=None, expires_at=time + timedelta(days=30))
        said = {"action": action.text, "claims": canonical.dumps(claims.model_dump())}
        story = Story(self.append("gate.opened", f"agent:{agent}", number, time, opened, said))

        def move(type, actor, data, **contents):
            at = story.last_move.time + timedelta(seconds=1)
            story.apply(entry := self.append(type, actor, number, at, data, contents))
            return entry

        if settled:
            choice = "approve" if chance.random() < 0.93 else "reject"
            decided = Decided(**dict(story.bound("")), decision=choice, milliseconds=4000)
            person = f"user:person{chance.randrange(8)}"
            entry = move("gate.decided", person, decided, reason=chance.choice(WORDS).encode())
            self.rows["decision"].append(stories.decision_columns(entry))
        if story.state == "approved":
            redeemed = Redeemed(digest=story.digest, policy=None, roster=self.roster)
            entry = move("gate.redeemed", story.requester, redeemed)
            self.rows["redemption"].append({"gate_id": number, "entry_id": entry.index})
            move("gate.outcome", story.requester, Reported(status="succeeded"), detail=b"Done")
        record = records.Record(story, self.contents)
        self.rows["gate"].append({"id": number, **record.columns})
        self.rows["word"] += ({"word": w, "gate_id": number} for w in search.words_of(record))

    def store(self):
        with connection.cursor() as cursor:
            for table in filter(self.rows.get, TABLES):
                names = ", ".join(f'"{name}"' for name in self.rows[table][0])
                rows = (list(row.values()) for row in self.rows[table])
                if connection.vendor == "postgresql":
                    with cursor.copy(f"COPY ledger_{table} ({names}) FROM STDIN") as copy:
                        for row in rows:
                            copy.write_row(row)
                else:
                    places = ", ".join(["%s"] * len(self.rows[table][0]))
                    rows = ([*map(naive, row)] for row in rows)
                    cursor.executemany(
                        f"INSERT INTO ledger_{table} ({names}) VALUES ({places})", rows
                    )
        self.rows.clear()


def naive(value):
    return str(value.replace(tzinfo=None)) if hasattr(value, "tzinfo") else value


def main(size, pending):
    with time_machine.travel(timezone.now() - timedelta(days=366)):
        signing.start_log()
        users = [
            people.add_user(f"person{n}", "approver", None, actor="operator") for n in range(8)
        ]
        for number in range(20):
            agents.add_agent(f"bot{number}", users[0], actor="operator")
    if connection.vendor == "sqlite":
        connection.cursor().execute("PRAGMA cache_size = -2000000")
    writer, now, number = Writer(), timezone.now(), 0
    with transaction.atomic():
        while writer.tree.size < size:
            left, number = size - writer.tree.size, number + 1
            ago = timedelta(minutes=1) + timedelta(days=365) * left / size
            writer.gate(number, now - ago, settled=left > pending)
            if number % 5000 == 0:
                writer.store()
        writer.store()
        Cursor.objects.update_or_create(pk="search", defaults={"next": writer.tree.size})
    signed = Checkpoint.sign(writer.tree.size, writer.tree.root(), writer.signer)
    home.write(home.path(trust.CHECKPOINT), signed.note)


main(*map(int, sys.argv[1:]))
