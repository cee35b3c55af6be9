"""One set-up's share of the faults, inside its enclosure: rounds of bursts, each then checked."""

import json
import re
import subprocess
import sys
import time
import traceback
from base64 import b64decode
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

from tests.faults import checks, faults
from tests.faults.crowd import LIVE, PATIENCE, Crowd
from tests.faults.evidence import Evidence, Snapshot
from tests.faults.installation import Installation, kill
from tests.faults.world import World

_BURSTS_A_ROUND = 10
_CUE_SECONDS = 3
_BEFORE_IT_ASKS_AGAIN = 100


class Trial:
    def __init__(self, setup, seed, root):
        self._setup, self._seed, self._root = setup, seed, root
        self.evidence, self.inflicted, self.on_cue, self.rounds = Evidence(), Counter(), 0, 0
        self._world = World(root, self.evidence)
        self._installation = installation = Installation(setup, root, root / "disk")
        tokens = installation.install(self._world)
        _wait("Sayso to start", installation.is_up)
        urls = [f"http://127.0.0.1:{web.port}" for web in installation.webs]
        self._crowd = Crowd(urls, tokens, self._world, self.evidence, seed)
        self._saboteur = faults.Saboteur(installation, self._crowd)

    def run(self, count):
        """Stops after the first round with a violation, and returns its violations."""
        bursts = faults.plan(self._setup, count, self._seed)
        for start in range(0, len(bursts), _BURSTS_A_ROUND):
            self.rounds += 1
            try:
                self._storm(bursts[start:][:_BURSTS_A_ROUND])
                self._settle()
            except Exception:
                self.evidence.surprises.append(traceback.format_exc())
            self._look(last=start + _BURSTS_A_ROUND >= len(bursts))
            if found := checks.violations(checks.Case(self.evidence)):
                return found
            self._say(f"round {self.rounds} is clean, after {self.inflicted.total()} faults")
        return []

    def _storm(self, bursts):
        with self._crowd.busy(self.rounds), ThreadPoolExecutor(8) as pool:
            for burst in bursts:
                if self.evidence.surprises:
                    return
                began, self._crowd.resting = time.monotonic(), True
                try:
                    _wait("every process to come back", self._installation.is_up)
                finally:
                    self._crowd.resting = False
                # On a machine that is slow to start a process, work is slow to reach its cue.
                seconds = max(_CUE_SECONDS, (time.monotonic() - began) / 2)
                ambush = self._world.await_cue(burst.cues, burst.hold, seconds)
                aimed = self._saboteur.aim(burst.faults, ambush.host)
                blows = [pool.submit(self._saboteur.inflict, *blow) for blow in aimed]
                kinds = [fault.kind for fault in burst.faults]
                with (self._root / "faults.log").open("a") as log:
                    print(time.strftime("%F %T"), ambush.cue or "-", *kinds, file=log)
                for blow in blows:
                    blow.result()
                self.inflicted.update(kinds)
                self.on_cue += len(kinds) * bool(ambush.cue)

    def _settle(self):
        """With one worker taken away, so that it cannot cover for another that is stuck."""
        installation, crowd = self._installation, self._crowd
        _wait("every process to come back", installation.is_up)
        lone = [host for host in installation.worker_hosts if host not in installation.webs]
        benched = lone[self.rounds % len(lone)]
        benched.wanted, benched.killed = False, True
        kill(benched.process, family=True)
        self._wake_an_agent()
        self._finish(_wait("a run to be accepted", lambda: crowd.submit("plain")))
        # What is still unsettled after this is for the checks to name.
        with suppress(AssertionError):
            _wait("runs to settle", lambda: not self._world.callers and self._is_settled())

    def _wake_an_agent(self):
        """It asks to wait for longer than anyone will, so only a wake-up can answer it."""
        crowd = self._crowd
        gate, asked = crowd.ask("send", "mail")
        with ThreadPoolExecutor(1) as pool:
            path = f"/gates/{gate['id']}?wait=300"
            waiter = pool.submit(crowd.call, "GET", path)
            time.sleep(0.1)
            _wait("an approval", lambda: crowd.decide(gate, "approve") or waiter.done())
            assert wait([waiter], _BEFORE_IT_ASKS_AGAIN).done, "A waiting agent was not woken."
        assert crowd.act(gate, asked), f"Gate {gate['id']} could not be redeemed."

    def _finish(self, run):
        def is_over():
            view = self._crowd.call("GET", f"/runs/{run}?wait=5").json()
            for gate in view["gates"]:
                if gate["state"] == "pending":
                    self._crowd.decide(gate, "approve")
            return view["state"] not in LIVE and view["state"]

        state = _wait(f"run {run} to end", is_over)
        assert state == "done", f"Run {run} is {state}, though all its gates were approved."

    def _is_settled(self):
        time.sleep(0.2)
        return all(
            run["state"] not in LIVE
            or (run["state"] == "waiting" and self._only_waits(run["gates"]))
            for run in self._runs().values()
        )

    def _only_waits(self, gates):
        states = {gate["state"] for gate in gates}
        return "pending" in states and not states & {"approved", "deferred"}

    def _runs(self):
        """One that had ended by the previous round is only listed again."""
        known, runs, before = self.evidence.now.runs, {}, ""
        while page := self._crowd.call("GET", f"/runs?limit=100&before={before}").json():
            for run in page:
                before, old = run["id"], known.get(run["id"])
                same = old and old["state"] == run["state"] and run["state"] not in LIVE
                runs[before] = old if same else self._crowd.call("GET", f"/runs/{before}").json()
        return runs

    def _look(self, *, last):
        evidence, crowd, now = self.evidence, self._crowd, Snapshot()
        others = [effect for effect in evidence.effects if effect.kind != "push"]
        evidence.effects[:] = others + self._world.pushes()
        now.runs = self._runs()
        now.queue = re.findall(r'class="row" data-gate="(\d+)"', crowd.page("/?view=team"))
        export = self._root / "export.jsonl"
        export.write_text(crowd.page("/ledger/export/"))
        now.leaves, now.actions = _read(export)
        now.complaint = self._complaint("ledger", "verify")
        if last:
            now.complaint += self._complaint("verify", export, "--key", self._installation.key)
        evidence.before, evidence.now = evidence.now.leaves, now
        for host in self._installation.worker_hosts:
            host.wanted = True

    def _complaint(self, *arguments):
        site = self._installation.site
        done = subprocess.run(
            [site.program, *arguments], env=site.env, capture_output=True, text=True
        )
        return f"It exited with {done.returncode}. {done.stderr}" if done.returncode else ""

    def _say(self, text):
        print(f"{self._setup}: {text}", file=sys.stderr, flush=True)

    def tallies(self):
        case, evidence = checks.Case(self.evidence), self.evidence
        effects = Counter(effect.kind for effect in evidence.effects)
        states = Counter(run["state"] for run in evidence.now.runs.values())
        acknowledged = sum(decision.acknowledged for decision in evidence.decisions)
        sayso = {*self._installation.webs, *self._installation.worker_hosts}
        return {
            "faults": self.inflicted.total(),
            **{
                f"… {kind.replace('_', ' ')}": self.inflicted[kind] for kind in faults.KINDS["team"]
            },
            "faults timed to a cue": self.on_cue,
            "rounds": self.rounds,
            "ledger entries": len(case.entries),
            "gates": len(case.gates),
            "decisions acknowledged": acknowledged,
            "decisions refused or unanswered": len(evidence.decisions) - acknowledged,
            "redemptions": len(case.redeemed),
            "runs": states.total(),
            "… done": states["done"],
            "… rejected or capped": states["rejected"] + states["capped"],
            "… waiting at a gate": states["waiting"],
            "makers started": len(evidence.makers),
            "effects": effects.total(),
            "… agents' acts": effects["act"],
            "… pushes": effects["push"],
            "… commands": effects["command"],
            "outcomes left unknown": sum(gate.outcome == "unknown" for gate in case.redeemed),
            "exits of Sayso's own accord": sum(service.exits for service in sayso),
        }


def _wait(what, probe):
    deadline = time.monotonic() + PATIENCE
    while not (value := probe()):
        assert time.monotonic() < deadline, f"Waited in vain for {what}."
        time.sleep(0.2)
    return value


def _read(export):
    """The leaves, and the actions that they name."""
    lines = [json.loads(line) for line in export.read_text().split("\n") if line]
    leaves = [line["leaf"] for line in lines if "leaf" in line]
    named = {json.loads(leaf).get("blobs", {}).get("action") for leaf in leaves} - {None}
    blobs = (line for line in lines if line.get("blob") in named)
    return leaves, {n["blob"]: json.loads(b64decode(n["base64"])) for n in blobs}


def main(setup, count, seed, root):
    trial = Trial(setup, seed, root := Path(root))
    try:
        violations = trial.run(int(count))
    except Exception:
        violations = [*trial.evidence.surprises, traceback.format_exc()]
    (root / "evidence.json").write_text(trial.evidence.model_dump_json())
    tallies = trial.tallies() | {"violations": len(violations)}
    (root / "result.json").write_text(json.dumps({"tallies": tallies, "violations": violations}))


if __name__ == "__main__":
    main(*sys.argv[1:])
