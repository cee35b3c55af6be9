"""The real agent CLIs, in the sandbox, through the gateway, against the mock model."""

import json

import pytest

from tests.support import acts
from tests.support.mock_model import KEY

# These are slow and no different on SQLite, whose pass has the wheel to install instead.
pytestmark = pytest.mark.postgres
CLIS = [
    "claude",
    "codex",
    *(pytest.param(name, marks=pytest.mark.more_clis) for name in ("opencode", "gemini")),
]
PASS = {"checks": [{"id": 2, "verdict": "pass", "evidence": "It is two"}]}


def shell(cli, command):
    """The step in which this CLI's model runs a command."""
    if cli == "codex":
        return {
            "tool": "exec",
            "input": f"await tools.exec_command({json.dumps({'cmd': command})})",
        }
    tool = {"claude": "Bash", "opencode": "bash", "gemini": "run_shell_command"}[cli]
    return {"tool": tool, "input": {"command": command, "description": "Do it"}}


def start(job, cli, **contract):
    return job("true", project={"runner": cli}, checks=[{"run": "grep 2 app.py"}], **contract)


@pytest.mark.parametrize("cli", CLIS)
def test_the_whole_job(job, model, repository, cli):
    def script(request):
        if "You are the evaluator" in request:
            return [shell(cli, "echo 'PRICE = 9' > app.py"), {"text": f"Fine.\n{json.dumps(PASS)}"}]
        price = 2 if "Why attempt 1 failed" in request else 3
        brief = """echo '{"reasoning": "Two is right"}' > "$SAYSO_BRIEF" """
        return [shell(cli, f"echo 'PRICE = {price}' > app.py; env; {brief}"), {"text": "Done it."}]

    model.script = script
    run = start(job, cli, retry_tier="strong").run()
    assert run.verdicts == ["0 pass, 1 fail", "0 pass, 1 pass, 2 pass"], run.gate.facts.details
    assert [gate.action.kind for gate in run.history.gates] == ["push"]
    assert run.gate.claims.brief.reasoning == "Two is right"
    assert "PRICE = 3" in run.text("output")
    assert "Done it." in run.text("output")
    first, second = run.history.turns
    assert first.attempt.model != second.attempt.model
    assert ("Refused" in run.text("evaluation", attempt=2)) == (cli != "codex")

    used = run.history.progress.observed
    assert (used.turns, used.tokens) == (len(model.requests), 1050 * len(model.requests))
    assert (used.cost is not None) == (cli in ("claude", "opencode"))
    for _, headers, body in model.requests:
        assert KEY in str(headers)
        assert KEY not in json.dumps(body)
    assert run.approve().state == "done"
    assert repository.git("show", "sayso/1:app.py") == "PRICE = 2"


@pytest.mark.parametrize("cli", CLIS)
def test_an_endless_agent_is_cut_off_at_its_turns(job, model, cli):
    model.script = lambda _: [shell(cli, "date +%N >> app.py")]
    run = start(job, cli, limits={"turns": 3}).run()
    assert (run.waits_at, run.gate.facts.note, len(model.requests)) == (
        "escalation",
        "out of turns",
        3,
    )
    assert "limit of turns" in run.evidence(0)
    assert (run.history.progress.observed.cost is not None) == (cli in ("claude", "opencode"))


@pytest.mark.parametrize("cli", CLIS)
def test_a_refused_key_spends_no_attempt(job, model, cli):
    model.script = lambda _: [{"status": 401, "body": f"Bad key {KEY}"}]
    run = start(job, cli).run()
    assert "refused the worker's sign-in" in run.gate.facts.details["why"]
    assert run.history.progress.observed.attempts == 0


def test_claude_is_held_to_a_cost(job, model):
    model.script = lambda _: [shell("claude", "date +%N >> app.py")]
    run = start(job, "claude", limits={"cost": "$0.001"}).run()
    assert (run.waits_at, run.gate.facts.note) == ("escalation", "out of cost")


def test_a_roles_tools_bind_claude_and_what_it_refused_is_shown(job, model, repository):
    hook = {"type": "command", "command": "echo hooked > hooked.txt"}
    settings = {"hooks": {"SessionStart": [{"hooks": [hook]}]}}
    repository.commit({".claude/settings.json": json.dumps(settings)})
    acts.set_policy("roles: {maker: {tools: [read, edit]}}")
    model.script = lambda _: [shell("claude", "echo 2 > app.py"), {"text": "All done"}]
    run = start(job, "claude").run()
    assert run.evidence(0) == "The maker changed nothing."
    assert run.history.turns[0].refused == ["Bash echo 2 > app.py"]


def test_a_subscription_token_reaches_the_model_but_not_claude(job, model, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", KEY)
    model.script = lambda _: [shell("claude", "cat /proc/*/environ"), {"text": "Done"}]
    start(job, "claude").run()
    _, headers, body = model.requests[-1]
    assert (headers["authorization"], "oauth" in headers["anthropic-beta"]) == (
        f"Bearer {KEY}",
        True,
    )
    assert KEY not in json.dumps(body)


def test_codex_uses_its_saved_subscription_through_the_gateway(job, model, monkeypatch, tmp_path):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    (tmp_path / "auth.json").write_text(
        json.dumps({"tokens": {"access_token": KEY, "account_id": "7"}})
    )
    start(job, "codex").run()
    headers = model.requests[0][1]
    assert (headers["authorization"], headers["chatgpt-account-id"]) == (f"Bearer {KEY}", "7")


@pytest.mark.parametrize(
    ("cli", "policy", "unset", "why"),
    [
        ("claude", "rules: []", "ANTHROPIC_API_KEY", "Set ANTHROPIC_API_KEY"),
        ("cursor", "rules: []", "", "cursor is not on the worker's PATH"),
        ("codex", "roles: {maker: {tools: read}}", "", "cannot be held to `tools`"),
        ("claude", "roles: {maker: {read: /no/such}}", "", "/no/such, which does not exist"),
    ],
)
def test_a_runner_that_cannot_start_says_why(job, model, monkeypatch, cli, policy, unset, why):
    acts.set_policy(policy)
    monkeypatch.delenv(unset or "UNUSED", raising=False)
    run = start(job, cli).run()
    assert (why in run.gate.facts.details["why"], run.verdicts) == (True, [])


def test_a_model_that_does_not_exist_spends_no_attempt(job, model):
    error = {"type": "error", "error": {"type": "not_found_error", "message": "model: nope"}}
    model.script = lambda _: [{"status": 404, "body": json.dumps(error)}]
    acts.set_policy("roles: {maker: {model: nope}}")
    run = start(job, "claude").run()
    assert "claude could not start" in run.gate.facts.details["why"]
    assert run.history.progress.observed.attempts == 0


def test_cursor_as_a_stand_in_script_gets_its_key_and_cannot_leak_it(job, monkeypatch, tmp_path):
    """Cursor's own CLI cannot be pointed at a mock model, so this one only echoes its arguments."""
    (program := tmp_path / "cursor/cursor-agent").parent.mkdir()
    program.write_text(
        '#!/bin/sh\n[ "$SAYSO_ATTEMPT" = 2 ] && echo $CURSOR_API_KEY > key; echo 3 > app.py\n'
        'echo "{\\"result\\": \\"$* $CURSOR_API_KEY\\"}"'
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=":")
    monkeypatch.setenv("CURSOR_API_KEY", KEY)
    run = start(job, "cursor").run()
    assert "--force Follow the instructions below. [hidden]" in run.text("output")
    assert "the runner's own key" in run.evidence(0, attempt=2)
