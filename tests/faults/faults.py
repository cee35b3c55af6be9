"""The faults, and the seeded plan that deals them out in bursts."""

import os
import random
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial

import psutil
import redis

from tests.faults.crowd import PATIENCE
from tests.faults.installation import LEASE, REDIS_PORT, kill
from tests.support import services

_CUES = (
    ["decision"],
    ["redemption"],
    ["maker", "pushed"],
    ["pushing", "command"],
    ["pushing", "maker"],
    ["pushed", "command"],
)
_FEWEST, _MOST = 3, 6


@dataclass
class Fault:
    kind: str
    delay: float
    """Seconds after its burst's cue."""
    dice: random.Random


@dataclass
class Burst:
    cues: list[str]
    hold: float
    faults: list[Fault]


class Saboteur:
    """Each method inflicts one fault, on processes that this trial started, and returns once it is
    over. `aim` is called first for the whole burst, so that no two faults share a victim."""

    def __init__(self, installation, crowd):
        self._installation, self._crowd = installation, crowd
        self._services = installation.services
        self._redis = redis.Redis("127.0.0.1", REDIS_PORT)

    def aim(self, faults, host):
        """Faults for workers go first to the one that gave the cue, then to one that is busy."""
        installation, aimed = self._installation, []
        workers = {
            service: services.eventually(partial(installation.worker_of, service), PATIENCE)
            for service in installation.worker_hosts
        }
        for fault in sorted(faults, key=lambda fault: fault.kind != "kill_web"):
            victim = None
            if fault.kind == "kill_web":
                victim = fault.dice.choice(installation.webs)
                workers.pop(victim, None)
            elif fault.kind in _FOR_WORKERS:
                hosts = fault.dice.sample(list(workers), len(workers))
                best = max(hosts, key=lambda s: (s.name == host, bool(_children(workers[s]))))
                victim = best, workers.pop(best)
            aimed.append((fault, victim))
        return aimed

    def inflict(self, fault, victim):
        time.sleep(fault.delay)
        getattr(self, fault.kind)(fault.dice, *filter(None, [victim]))

    def kill_web(self, dice, service):
        self._kill(service, family=dice.random() < 0.5)

    def kill_worker(self, dice, victim):
        service, process = victim
        service.killed = process is service.process
        kill(process, family=dice.random() < 0.5)

    def kill_redis(self, dice):
        self._kill(self._services["redis"], family=True, down=dice.uniform(0, 1))

    def kill_postgres(self, dice):
        """All of it, or else one of its processes, upon which it kills the others and recovers."""
        service = self._services["postgres"]
        if dice.random() < 0.3 and (children := _children(service.process)):
            kill(children[0], family=False)
        else:
            self._kill(service, family=True, down=dice.uniform(0, 1))

    def freeze_worker(self, dice, victim):
        """On PostgreSQL it stays frozen until a write has gone through without it."""
        _, process = victim
        process.suspend()
        try:
            time.sleep(LEASE + dice.uniform(0.5, 1.5))
            if self._installation.team:
                gate, _ = self._crowd.ask("send", "granted/never")
                self._crowd.call("POST", f"/gates/{gate['id']}/withdraw")
        finally:
            with suppress(psutil.NoSuchProcess):
                process.resume()

    def fill_disk(self, dice):
        """Leaves a little room or none, and takes whatever is freed meanwhile."""
        disk, spare = self._installation.disk, dice.choice([0, 0, 16_384, 131_072])
        assert os.path.ismount(disk)
        until = time.monotonic() + dice.uniform(0.3, 1.5)
        with (disk / "ballast").open("wb") as ballast:
            while time.monotonic() < until:
                if (room := shutil.disk_usage(disk).free - spare) > 0:
                    end = os.fstat(ballast.fileno()).st_size
                    with suppress(OSError):
                        os.posix_fallocate(
                            ballast.fileno(), end, max(room - 2**20, min(room, 2**20))
                        )
                else:
                    time.sleep(0.02)
        (disk / "ballast").unlink()

    def flush_broker(self, dice):
        """Messages stay only for an instant, so it is flushed again and again."""
        for _ in range(10):
            if self._installation.team:
                _insist(self._redis.flushall)
            else:
                _insist(self._empty_file)
            time.sleep(0.05)

    def repeat_messages(self, dice):
        """Every message that the latest runs can have sent, several times and out of order."""
        from workers import broker

        runs = list(self._crowd.evidence.submitted)[-4:]
        messages = [("work", "node"), ("work", "effect"), *(("advance", int(run)) for run in runs)]
        for message in dice.sample(messages * 3, len(messages) * 3):
            _insist(broker.send, *message)

    def _empty_file(self):
        path = self._installation.site.home / "broker.db"
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("DELETE FROM kombu_message")

    def _kill(self, service, *, family, down=0):
        service.wanted, service.killed = False, True
        kill(service.process, family=family)
        time.sleep(down)
        service.wanted = True


_FOR_WORKERS = ("kill_worker", "freeze_worker")
KINDS = {
    "embedded": ("kill_web", *_FOR_WORKERS, "flush_broker", "repeat_messages", "fill_disk"),
}
KINDS["team"] = (*KINDS["embedded"], "kill_redis", "kill_postgres")


def plan(setup, faults, seed):
    """Kinds are dealt like cards, so each comes once before any comes again."""
    dice, kinds, bursts = random.Random(f"{setup} {seed}"), KINDS[setup], []
    decks = (dice.sample(kinds, len(kinds)) for _ in range(faults // len(kinds) + 1))
    room = 0
    for kind in [kind for deck in decks for kind in deck][:faults]:
        held = {fault.kind for fault in bursts[-1].faults} if room else {kind}
        # Embedded, the web process takes one of the two workers with it.
        if kind in held or (setup == "embedded" and held | {kind} >= {"kill_web", *_FOR_WORKERS}):
            hold = dice.choice([0.3, 0.3, 0.3, LEASE + 2])
            bursts.append(Burst(dice.choice(_CUES), hold, []))
            room = dice.randint(_FEWEST, _MOST)
        delay = dice.choice([0, dice.uniform(0, 0.03), dice.uniform(0, 0.3)])
        bursts[-1].faults.append(Fault(kind, delay, random.Random(dice.random())))
        room -= 1
    return bursts


def _children(process):
    with suppress(psutil.Error):
        return process.children()
    return []


def _insist(act, *arguments):
    """Another fault of the burst may have taken the broker away for the moment."""

    def done():
        with suppress(Exception):
            act(*arguments)
            return True
        return False

    services.eventually(done, PATIENCE)
