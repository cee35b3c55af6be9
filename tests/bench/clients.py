"""The ways in, each timed as a whole process."""

import json
import subprocess
import sys

from tests.bench.gates import ms, timed
from tests.support.site import agent

CALLS = {
    "an edit": ("Edit", {"file_path": "app.py"}),
    "a short line": ("Bash", {"command": "git status"}),
    "a chain": (
        "Bash",
        {"command": "cd . && rm -rf dist && CI=1 npm test 2>&1 | tail -n 20 > log"},
    ),
}


def hook(site):
    site.sayso("hook", "install", "claude", "--project", site.root)
    settings = json.loads((site.root / ".claude/settings.local.json").read_text())
    command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]

    def run(tool, arguments, **env):
        event = json.dumps({"cwd": str(site.root), "tool_name": tool, "tool_input": arguments})
        answer = subprocess.check_output(
            command, shell=True, input=event.encode(), env=site.env | env
        )
        assert answer == b"{}\n"

    yield "Python doing nothing", ms(timed(lambda: subprocess.run([sys.executable, "-c", ""]), 51))
    for name, call in CALLS.items():
        yield f"a hook that lets {name} proceed", ms(timed(lambda call=call: run(*call), 51))
    (site.root / "policy.yaml").write_text("rules: [{name: a, match: {kind: exec}, effect: allow}]")
    site.sayso("policy", "set", site.root / "policy.yaml")
    with site.serve(worker=False) as web:
        env = {"SAYSO_URL": web.url, "SAYSO_TOKEN": site.token}
        seconds = timed(lambda: run("Bash", {"command": "protoc"}, **env))
        with agent(web.url, site.token) as bot:
            assert len(bot.get("/gates?state=redeemed").json()) == 15
        yield "a hook that asks, and is allowed by policy", ms(seconds)
