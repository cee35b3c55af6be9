"""The cycle that docs/turns.md gives for cron, run as it is written, against a real server."""

import re
import subprocess

import pytest

from tests.support import services
from tests.support.site import Person, agent


@pytest.mark.postgres
def test_a_cron_script_takes_a_run_to_its_push(site, job, repository, checkout, tmp_path):
    run = job("exit 9", hosted=True, checks=[{"run": "grep 2 app.py"}])
    [script] = re.findall(r"```sh\n(#!.*?)```", (checkout / "docs/turns.md").read_text(), re.DOTALL)
    (tools := tmp_path / "tools").mkdir()
    (tools / "my-agent").write_text(
        "#!/bin/sh\nif grep -q 'Why attempt 1'; then echo 2 >> app.py; else echo 3 > app.py; fi\n"
    )
    (tools / "my-agent").chmod(0o755)
    with site.serve() as web, agent(web.url, site.tokens["bot"]) as bot:
        env = site.env | {"SAYSO_URL": web.url, "SAYSO_TOKEN": site.tokens["bot"]}
        env["PATH"] = f"{tools}:{site.program.parent}:{env['PATH']}"

        def wake():
            command = ["sh", "-c", script]
            done = subprocess.run(command, cwd=repository.path, env=env, capture_output=True)
            return (done.stdout + done.stderr).decode()

        for said in ("fail  1. `grep 2 app.py`", "It passed, and spent one slot"):
            services.eventually(lambda: bot.get("/turns").json()["advice"]["run"])
            assert said in wake()
        [gate] = bot.get(f"/runs/{run.id}?wait=120").json()["gates"]
        assert wake().startswith("Not now. 1 gate of this agent's must be decided first.")
        Person(web.url, "ben").decide(gate)
        services.eventually(lambda: run.state == "done")
        assert "Quota: 1 spent and 0 held" in site.sayso("turn", "status", **env).stdout
    assert repository.git("show", "sayso/1:app.py") == "3\n2"
    assert repository.git("status", "--porcelain") == ""
    assert len(repository.git("worktree", "list").splitlines()) == 1
