"""What lies outside Sayso, and suffers no fault: a git remote, and a witness that makers, commands
and the remote's hooks call. Their calls are also the cues that faults are timed to."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.faults.evidence import Effect
from tests.support.repositories import Repository, write_runner

WITNESS = "127.0.0.2:7000"
COMMAND = f"curl -fsS http://{WITNESS}/command/$(git rev-parse HEAD)/$FAULTS_HOST"
_MAKER = f"""title=$(grep -om1 'job-[0-9]*' "$1" | head -1)
curl -fsS http://{WITNESS}/maker/$title/$SAYSO_NODE || exit 1
echo "$title $SAYSO_ATTEMPT" >> $SAYSO_NODE.txt"""
_EVALUATOR = """[ "$SAYSO_ANSWER" = findings ] && echo '{"findings": []}' && exit
for id in ${SAYSO_CHECKS//,/ }; do
  all="$all${all:+,}"'{"id": '$id', "verdict": "pass", "evidence": "ok"}'
done
echo '{"checks": ['$all']}'"""


@dataclass
class Ambush:
    cues: list[str]
    hold: float
    """How long the witness keeps its caller waiting, as a slow remote would."""
    sprung: threading.Event = field(default_factory=threading.Event)
    cue: str | None = None
    host: str | None = None


class World:
    def __init__(self, root, evidence):
        self._evidence, self._ambush = evidence, None
        self.callers = 0
        self._counting = threading.Lock()
        self.runner = write_runner(root / "runner", _MAKER, _EVALUATOR)
        self.remote = root / "remote.git"
        logged = "--config=core.logAllRefUpdates=true"
        Repository(root / "shop").git("clone", "--bare", logged, ".", str(self.remote))
        (self.remote / "hooks").mkdir(exist_ok=True)
        for hook, cue in (("pre-receive", "pushing"), ("post-receive", "pushed")):
            script = self.remote / "hooks" / hook
            script.write_text(f"#!/bin/sh\ncurl -s http://{WITNESS}/{cue}/-/$FAULTS_HOST\n")
            script.chmod(0o755)
        self._listen()

    def await_cue(self, cues, hold, seconds):
        """The ambush then has the first of them that came, and the host whose work gave it."""
        self._ambush = ambush = Ambush(cues, hold)
        ambush.sprung.wait(seconds)
        self._ambush = None
        return ambush

    def awaits(self, *cues):
        ambush = self._ambush
        return ambush is not None and any(cue in ambush.cues for cue in cues)

    def cue(self, name, host=None):
        """Returns the seconds for which a call to the witness is to be held."""
        ambush = self._ambush
        if ambush is None or name not in ambush.cues or ambush.sprung.is_set():
            return 0
        ambush.cue, ambush.host = name, host
        ambush.sprung.set()
        return ambush.hold

    def pushes(self):
        folder = self.remote / "logs/refs/heads"
        logs = [path for path in folder.rglob("*") if path.is_file() and path.name != "main"]
        rows = [
            line.split("\t")[0].split() for log in logs for line in log.read_text().splitlines()
        ]
        # A reflog's clock has whole seconds, and this is the latest that one can mean.
        return [Effect(kind="push", what=row[1], at=int(row[-2]) + 1.1) for row in rows]

    def _called(self, cue, what, where):
        if cue == "maker":
            self._evidence.makers.append((what, where))
        elif cue == "command":
            self._evidence.effects.append(Effect(kind=cue, what=what, at=time.time()))
        with self._counting:
            self.callers += 1
        time.sleep(self.cue(cue, None if cue == "maker" else where))
        with self._counting:
            self.callers -= 1

    def _listen(world):
        class Witness(BaseHTTPRequestHandler):
            def do_GET(self):
                world._called(*self.path.split("/")[1:])
                with suppress(OSError):
                    self.send_response_only(204)
                    self.end_headers()

        host, port = WITNESS.split(":")
        server = ThreadingHTTPServer((host, int(port)), Witness)
        threading.Thread(target=server.serve_forever, daemon=True).start()
