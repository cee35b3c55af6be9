"""Agents and people, who use Sayso over HTTP as real ones do, and note what they were told."""

import itertools
import json
import random
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx

from tests.faults.checks import ATTEMPTS
from tests.faults.evidence import Asked, Decision, Effect
from tests.faults.installation import PEOPLE
from tests.support import services
from tests.support.site import Person, agent

PATIENCE = 180
"""Seconds after which something that has not happened never will. No check rests on speed."""
LIVE = ("running", "waiting")
_AGENTS, _RUNS_AT_ONCE, _GRANT_USES = 2, 4, 2
_CUES = {"push": ("pushing", "pushed"), "deploy": ("command",)}
_CHOICES = {"approve": 16, "reject": 2, "defer": 1, "revoke": 1}


def contract(title, shape):
    def node(name):
        # A maker writes its attempt's number, so these fail the first and every attempt.
        wanted = {"retried": f"{title} 2", "hopeless": "never"}.get(shape, title)
        checks = [{"file": f"{name}.txt", "contains": wanted}]
        limits = {"attempts": ATTEMPTS, "time": "1h"}
        return {"goal": f"Do {title}.", "checks": checks, "limits": limits}

    then = [{"push": {"branch": f"work/{title}"}}, {"effect": "ship"}]
    if shape != "graph":
        return {"title": title, **node("main"), "then": then}
    nodes = {name: node(name) | {"writes": [f"{name}.txt"]} for name in "ab"}
    outcome = [{"run": "test -s a.txt -a -s b.txt"}]
    return {"title": title, "goal": "Do both.", "nodes": nodes, "checks": outcome, "then": then}


class Crowd:
    def __init__(self, urls, tokens, world, evidence, seed):
        self._world, self.evidence, self._seed = world, evidence, seed
        self._apis = {name: [agent(url, t) for url in urls] for name, t in tokens.items()}
        self._people = {name: Person(urls[n % len(urls)], name) for n, name in enumerate(PEOPLE)}
        self._numbers, self._turns = itertools.count(1), itertools.count()
        self._granted = ""
        self.resting = False
        """Nothing new is begun, which leaves the processor to the processes that are starting."""

    def call(self, method, path, *expected, by="bot", key=None, once=False, **request):
        """Asks until there is an answer, as Sayso's own client does. With `once`, None for none."""
        headers = {"Idempotency-Key": key} if key else {}

        def answer():
            api = self._apis[by][next(self._turns) % len(self._apis[by])]
            return self._answer(lambda: api.request(method, path, headers=headers, **request))

        response = answer() if once else services.eventually(answer, PATIENCE)
        if response:
            said = f"{method} {path} gave {response.status_code}: {response.text[:300]}"
            assert response.status_code in (expected or [200]), said
        return response

    def page(self, path):
        response = services.eventually(
            lambda: self._answer(lambda: self._browser.get(path)), PATIENCE
        )
        assert response.status_code == 200, f"{path} gave {response.status_code}"
        return response.text

    @property
    def _browser(self):
        return self._people[PEOPLE[0]].http

    def _answer(self, send):
        try:
            if (response := send()).status_code < 500:
                return response
        except httpx.TransportError:
            pass
        time.sleep(0.2)
        return None

    @contextmanager
    def busy(self, round):
        """People stay until the agents have finished what they began."""
        self._give_grant(f"granted/{round}")
        agents = [self._keep_runs_going, *[self._ask_and_act] * _AGENTS]
        with self._repeating(round, self._review), self._repeating(round, *agents):
            yield

    @contextmanager
    def _repeating(self, round, *habits):
        over = threading.Event()

        def repeat(number, habit):
            dice = random.Random(f"{self._seed} {round} {habit.__name__} {number}")
            while not over.wait(dice.uniform(0.1, 0.5)):
                try:
                    if not self.resting:
                        habit(dice)
                except Exception:
                    self.evidence.surprises.append(traceback.format_exc())
                    return

        with ThreadPoolExecutor(len(habits)) as pool:
            pool.map(repeat, itertools.count(), habits)
            try:
                yield
            finally:
                over.set()

    def ask(self, kind, folder):
        """Each action is like no other."""
        target = f"{folder}/{next(self._numbers)}"
        body = {"action": {"kind": kind, "target": target}, "summary": "Do something"}
        gate = self.call("POST", "/gates", 200, 201, key=target, json=body).json()
        self.evidence.asked.append(asked := Asked(gate=gate["id"], digest=gate["digest"]))
        return gate, asked

    def _ask_and_act(self, dice):
        """It tries its luck whatever the gate's state: before the answer, and after a no."""
        time.sleep(dice.uniform(0, 1.5))
        kind, folder = dice.choice([("send", "mail"), ("payment", "orders"), ("send", None)])
        gate, asked = self.ask(kind, folder or self._granted)
        path = f"/gates/{gate['id']}"
        if folder and dice.random() < 0.3:
            self.act(gate, asked)
        deadline = time.monotonic() + PATIENCE
        while folder and gate["state"] in ("pending", "deferred") and not self.evidence.surprises:
            assert time.monotonic() < deadline, f"Gate {gate['id']} was never decided."
            gate = self.call("GET", f"{path}?wait=5").json()
        if dice.random() < 0.2:
            other = {"action": gate["action"] | {"target": "elsewhere"}}
            self.call("POST", f"{path}/redeem", 409, json=other)
            self.call("POST", f"{path}/redeem", 404, by="other", json={"action": gate["action"]})
        if not self.act(gate, asked) and not folder:
            self.call("POST", f"{path}/withdraw")

    def act(self, gate, asked):
        """Two hands race to redeem it, each under a key of its own, and each acts on a 200."""
        path, action = f"/gates/{gate['id']}", gate["action"]

        def hand(key):
            response = self.call(
                "POST", f"{path}/redeem", 200, 409, key=key, json={"action": action}
            )
            if response.status_code == 200:
                self.evidence.effects.append(
                    Effect(kind="act", what=action["target"], at=time.time())
                )
                self.call("POST", f"{path}/outcome", json={"status": "succeeded"})
                asked.outcome_acknowledged = True

        self._world.cue("redemption")
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(hand, [f"hand {next(self._numbers)}" for _ in range(2)]))
        return asked.outcome_acknowledged

    def submit(self, shape):
        """Once, since a submission has no key. Returns the run if it was acknowledged."""
        title = f"job-{next(self._numbers)}"
        body = {"filename": "job.yaml", "source": json.dumps(contract(title, shape))}
        if response := self.call("POST", "/runs", 201, once=True, json=body):
            self.evidence.submitted[run := response.json()["id"]] = title
            return run
        return None

    def _keep_runs_going(self, dice):
        runs = self.call("GET", "/runs?limit=20").json()
        if sum(run["state"] in LIVE for run in runs) < _RUNS_AT_ONCE:
            self.submit(dice.choice(["plain"] * 7 + ["retried", "hopeless", "graph"]))
        time.sleep(0.5)

    def _review(self, dice):
        for gate in self.call("GET", "/gates?state=pending").json():
            if gate["action"]["target"].startswith("granted/"):
                continue
            # An effect is over in a moment, so it is approved while a burst lies in wait for it.
            if (cues := _CUES.get(gate["action"]["kind"])) and not self._world.awaits(*cues):
                continue
            [choice] = dice.choices(list(_CHOICES), _CHOICES.values())
            if gate["action"]["kind"] == "escalation" and dice.random() < 0.4:
                choice = "reject"
            heard = {d["by"] for d in gate["decisions"] if d["decision"] == "approve"}
            person = dice.choice([name for name in PEOPLE if name not in heard])
            # An approval that is taken back at once races with its redemption.
            for step in ("approve", "revoke") if choice == "revoke" else [choice]:
                self.decide(gate, step, person)

    def decide(self, gate, choice, by=PEOPLE[0]):
        reason = f"Reason {next(self._numbers)}"
        sent = Decision(gate=gate["id"], by=by, choice=choice, reason=reason, at=time.time())
        self.evidence.decisions.append(sent)
        path = f"/gates/{gate['id']}/{'revoke' if choice == 'revoke' else 'decide'}/"
        form = {"decision": choice, "digest": gate["digest"], "reason": reason, "confirm": "yes"}
        self._world.cue("decision")
        if response := self._answer(lambda: self._people[by].post(path, **form, until="2s")):
            place = response.headers.get("Location", "")
            said = f"{path} gave {response.status_code} {place}"
            # A short deferral can be over before the write lock is free.
            assert response.status_code in (302, 409, *[422] * (choice == "defer")), said
            assert "login" not in place, said
            sent.acknowledged = response.status_code == 302
        return sent.acknowledged

    def _give_grant(self, folder):
        self._granted, self.evidence.grants[folder] = folder, _GRANT_USES
        scope = {"agent": "bot", "kind": "send", "target": f"{folder}/*", "uses": _GRANT_USES}
        form = scope | {"do": "give", "lasts": "1h", "reason": "Routine"}
        response = self._people[PEOPLE[1]].post("/settings/grants/", **form)
        assert response.status_code < 400, response.text
