"""The hook as a process, its installation, and the real agent CLIs against the mock model."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from sayso import gates
from sayso.errors import BadInput
from sayso.hooks import asking, installs
from sayso.hooks.concerns import SentBack
from sayso.hooks.hosts import HOSTS
from tests.support import mock_model
from tests.support.pages import text
from tests.support.site import Site
from tests.workers.test_adapters import shell

pytestmark = pytest.mark.postgres
CODEX_CONFIG = """\
# Mine
model = "gpt-6.2-sol"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features = {{ plugins = false, apps = false }}

[model_providers.mock]
name = "Mock"
base_url = "http://{address}"
wire_api = "responses"
env_key = "OPENAI_API_KEY"
"""
HEADLESS = {
    "claude": ["claude", "-p", "--allowedTools", "Bash"],
    "codex": ["codex", "exec", "--ephemeral", "-s", "danger-full-access", "-"],
}


@pytest.fixture
def remote(repository, tmp_path):
    """Gives the commit that the repository's remote has."""
    repository.git("init", "--bare", str(tmp_path / "remote.git"))
    repository.git("remote", "add", "origin", str(tmp_path / "remote.git"))
    return lambda: repository.git("ls-remote", "origin", "main").partition("\t")[0]


@pytest.fixture
def hook(repository, bare_env):
    def run(env, event, *arguments, host="claude", flags=()):
        if isinstance(event, str):
            event = {"tool_name": "Bash", "tool_input": {"command": event}}
        done = subprocess.run(
            [sys.executable, *flags, Site.program, "hook", host, *arguments],
            input=json.dumps({"cwd": str(repository.path)} | event).encode()
            if isinstance(event, dict)
            else event,
            cwd=repository.path,
            env=bare_env | env,
            capture_output=True,
            check=True,
        )
        answer = json.loads(done.stdout)
        run.stderr = done.stderr.decode()
        return answer.get("hookSpecificOutput", answer)

    return run


def refusal(answer):
    assert answer["permissionDecision"] == "deny"
    return answer["permissionDecisionReason"]


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_a_real_agent_pushes_only_what_was_approved(
    console, repository, remote, bare_env, no_server, background, tmp_path, cli
):
    with mock_model.serve() as model:
        env = bare_env | {
            "PATH": f"{sys.prefix}/clis/node_modules/.bin:{bare_env['PATH']}",
            "ANTHROPIC_BASE_URL": f"http://{model.address}",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            **dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY"), mock_model.KEY),
        }
        config = tmp_path / "home/.codex/config.toml"
        config.parent.mkdir()
        config.write_text(CODEX_CONFIG.format(address=model.address))
        subprocess.run([Site.program, "hook", "install", cli], env=env, cwd=tmp_path, check=True)
        assert config.read_text().startswith("# Mine\n")
        # A file of the repository must not be imported in the hook's place.
        first = repository.commit({"sayso.py": "print('{}')\n"})

        def work(server, *commands):
            """Returns all that the model was told."""
            model.script = lambda _: [*(shell(cli, line) for line in commands), {"text": "Done"}]
            subprocess.run(
                HEADLESS[cli],
                input=b"Go",
                cwd=repository.path,
                env=env | server,
                capture_output=True,
                timeout=180,
                check=True,
            )
            return json.dumps(model.requests[-1][2])

        pushes = ["git push origin main", "git push origin main:other"]
        told = background(work, console.env, *pushes)
        [gate] = console.pending()
        assert (gate["action"]["target"], gate["action"]["params"]["commit"]) == (
            "shop:main",
            first,
        )
        assert remote() == ""
        console.approve()
        console.reject("We have no use for that branch")
        assert "rejected by ben: We have no use for that branch" in told.result()
        assert repository.git("ls-remote", "origin") == f"{first}\trefs/heads/main"
        outcome = "succeeded" if cli == "claude" else None
        assert console.states() == [("redeemed", outcome), ("rejected", None)]

        repository.commit({"app.py": "PRICE = 2\n"})
        assert "No Sayso server answered" in work(no_server, "touch edited", pushes[0])
        assert (remote(), (repository.path / "edited").exists()) == (first, True)


def test_a_branch_that_moves_during_the_wait_is_not_pushed(
    console, hook, repository, remote, background
):
    answer = background(hook, console.env, "git push origin main")
    console.pending()
    repository.commit({"app.py": "PRICE = 0\n"})
    console.approve()
    assert "has changed since it was asked about" in refusal(answer.result())
    assert console.states() == [("withdrawn", None)]
    page = console.server.person.http.get(console.gates()[0]["url"])
    assert "withdrew it, saying “What it would do has changed" in text(page)


def test_a_line_with_two_concerns_needs_both(console, hook, remote, background):
    line = "git push origin main; rm -rf tests"
    answer = background(hook, console.env, line)
    push, delete = console.pending(2)
    console.approve(push)
    console.reject("Keep the tests", delete)
    assert "Keep the tests" in refusal(answer.result())
    assert console.states() == [("withdrawn", None), ("rejected", None)]


def test_the_time_taken_to_ask_counts_against_the_wait(console, repository, monkeypatch):
    """Or the agent's own timeout could come first, and let the call run."""
    clock, opening = SimpleNamespace(monotonic=lambda: 0), gates.Gates.open

    async def slowly(*arguments):
        clock.monotonic = lambda: 61
        return await opening(*arguments)

    monkeypatch.setattr(gates, "time", clock)
    monkeypatch.setattr(gates.Gates, "open", slowly)
    monkeypatch.delattr(gates.Gates, "get")
    event = {"cwd": str(repository.path), "tool_name": "mcp__mail__send", "tool_input": {}}
    call = HOSTS["claude"].call(event)
    with pytest.raises(SentBack, match="Make the same call again"):
        asking.ask(call, call.concerns(), HOSTS["claude"], 60)


def test_a_call_that_outlasts_its_wait_is_made_again_and_reported(console, hook):
    call = {"tool_name": "mcp__mail__send", "tool_input": {"to": "ana"}, "tool_use_id": "t1"}
    assert "Make the same call again" in refusal(hook(console.env, call, "--wait", "0"))
    assert console.approve()["action"]["params"]["to"] == "ana"
    assert hook(console.env, call, "--wait", "0")["permissionDecision"] == "allow"
    hook(console.env, call | {"hook_event_name": "PostToolUseFailure", "error": "Bounced"})
    assert [gate["outcome"] for gate in console.gates()] == [
        {"status": "failed", "detail": "Bounced"}
    ]


def test_a_grant_covers_pushes_to_its_branches_and_never_one_to_main(
    console, hook, repository, remote
):
    from tests.support import acts

    def push(words):
        return hook(console.env, f"git push {words}", "--wait", "0")["permissionDecision"]

    repository.git("switch", "-c", "agent/docs")
    acts.grant(agent=console.agent, kind="push", target=["shop:agent/*", "shop:main"])
    assert push("-u origin HEAD") == "allow"
    assert push("origin --force agent/docs") == push("origin :agent/docs") == "deny"
    assert push("origin agent/docs HEAD:main") == "deny"
    repository.git("config", "remote.origin.push", "HEAD:refs/heads/main")
    assert push("") == "deny"
    assert [state for state, _ in console.states()] == ["redeemed", *["pending"] * 5]


def test_policy_answers_without_a_person(console, hook):
    assert hook(console.env, "some-linter src") == {}
    assert "“frozen” denies" in refusal(hook(console.env, "some-linter; rm -rf /srv/frozen"))


def test_cursor(console, hook, background, repository):
    def event(name, **fields):
        roots = {"cwd": "", "workspace_roots": [str(repository.path)]}
        return hook(console.env, {"hook_event_name": name, **roots, **fields}, host="cursor")

    assert event("beforeShellExecution", command="touch a") == {"permission": "allow"}
    mcp = background(event, "beforeMCPExecution", tool_name="drop_table", tool_input='{"t": 1}')
    console.reject("Keep it")
    assert (mcp.result()["permission"], mcp.result()["agent_message"][-7:]) == ("deny", "Keep it")
    write = {"tool_name": "Write", "tool_input": {"file_path": ".cursor/hooks.json"}}
    answer = background(event, "preToolUse", **write)
    assert console.approve()["action"]["kind"] == "settings"
    assert answer.result() == {"permission": "allow"}


@pytest.mark.parametrize(
    "event", [b"", b"[]", b"\xff", {"tool_name": "Bash", "tool_input": {"command": ["ls"]}}]
)
def test_an_event_that_makes_no_sense_is_refused(hook, event):
    assert refusal(hook({}, event)).startswith("Sayso did not let this run.")


def test_a_call_that_proceeds_loads_only_the_standard_library_and_the_parser(hook):
    def loaded(log):
        return {line.split("|")[-1].strip().split(".")[0] for line in log.splitlines()}

    flags = ["-X", "importtime"]
    python = subprocess.run([sys.executable, *flags, "-c", "import copy"], capture_output=True)
    assert hook({}, "git status && npm test", flags=flags) == {}
    extra = loaded(hook.stderr) - loaded(python.stderr.decode()) - sys.stdlib_module_names
    assert extra == {"sayso", "tree_sitter"}


def test_a_hook_that_cannot_start_blocks(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/no such/python")
    command = installs.command(HOSTS["claude"], 1)
    assert subprocess.run(["sh", "-c", command], capture_output=True).returncode == 2


def test_installing_keeps_all_that_was_there(tmp_path):
    theirs = {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint é"}]}
    by_hand = {"type": "command", "command": "sayso hook claude"}
    mixed = theirs | {"hooks": [*theirs["hooks"], by_hand]}
    before = {"model": "opus", "hooks": {"Stop": [theirs], "PreToolUse": [mixed]}, "z": 2**60}
    real, link = tmp_path / "dotfile", tmp_path / "settings.json"
    text = json.dumps(before, indent="\t", ensure_ascii=False).replace("\n", "\r\n")
    real.write_bytes(text.encode("utf-8-sig"))
    real.chmod(0o640)
    link.symlink_to(real)
    for wait in (5, 60):
        installs.install(HOSTS["claude"], link, wait)
    after = json.loads(real.read_bytes())
    kept, ours = after["hooks"]["PreToolUse"]
    assert (list(after), after["z"]) == (list(before), 2**60)
    assert (after["hooks"]["Stop"], kept) == ([theirs], theirs)
    [handler] = ours["hooks"]
    assert (handler["onFailure"], "--wait 60 " in handler["command"]) == ("block", True)
    assert handler["timeout"] > 60
    assert b'\r\n\t"hooks"' in real.read_bytes()
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)


@pytest.mark.parametrize(
    "text",
    ["{ // mine\n}", "[]", '{"a": 1, "a": 2}', '{"hooks": []}', '{"disableAllHooks": true}'],
)
def test_settings_that_cannot_be_merged_are_left_alone(tmp_path, text):
    (path := tmp_path / "settings.json").write_text(text)
    with pytest.raises(BadInput, match=r"settings\.json"):
        installs.install(HOSTS["claude"], path, 60)
    assert path.read_text() == text


def test_cursor_is_set_to_fail_closed(tmp_path):
    installs.install(HOSTS["cursor"], path := tmp_path / "hooks.json", 60)
    settings = json.loads(path.read_text())
    assert settings["version"] == 1
    assert [handler["failClosed"] for [handler] in settings["hooks"].values()] == [True] * 3


def test_an_untrusted_codex_hook_is_not_passed_over_in_silence(bare_env):
    command = [Site.program, "hook", "install", "codex"]
    done = subprocess.run(command, env=bare_env | {"PATH": "/nowhere"}, capture_output=True)
    assert b"Nothing is gated until you trust it" in done.stderr
