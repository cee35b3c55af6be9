import json
import subprocess

import pexpect
import pytest

from tests.support import acts
from workers import projects, trials
from workers.models import Project

# These are slow and no different on SQLite, whose pass has the wheel to install instead.
pytestmark = pytest.mark.postgres
NODE = {
    "package.json": json.dumps(
        {"name": "shop", "scripts": {"build": "echo built", "test": "echo ok"}}
    ),
    "package-lock.json": json.dumps(
        {"name": "shop", "lockfileVersion": 3, "packages": {"": {"name": "shop"}}}
    ),
    ".npmrc": "registry=https://packages.invalid/npm/\n",
}


def at_a_terminal(site, *arguments, **options):
    arguments = list(map(str, arguments))
    return pexpect.spawn(
        str(site.program), arguments, env=site.env, encoding="utf-8", timeout=90, **options
    )


@pytest.mark.parametrize(("answer", "added"), [("", 1), ("n", 0)])
def test_at_a_terminal_it_proposes_tries_and_asks_once(site, model, repository, answer, added):
    repository.commit(NODE)
    child = at_a_terminal(site, "project", "add", "shop", repository.path, "--runner", "claude")
    child.expect_exact("Add it? [Y/n]")
    for line in (
        "packages.invalid",
        "ok      maker: claude 2.",
        "ok      set-up: npm ci",
        "check: npm run test",
    ):
        assert line in child.before
    child.sendline(answer)
    child.expect(pexpect.EOF)
    saved = Project.objects.values_list("setup", "checks", "hosts")
    assert (
        list(saved) == [("npm ci", ["npm run build", "npm run test"], ["packages.invalid"])] * added
    )


def test_a_key_that_only_the_server_has_is_a_note_and_a_missing_node_is_a_failure(
    site, model, repository
):
    repository.commit(NODE | {".nvmrc": "4\n"})
    add = ["project", "add", "shop", repository.path, "--runner", "claude", "--yes"]
    done = site.sayso(*add, ANTHROPIC_API_KEY="")
    assert ("note    maker" in done.stdout, "FAILED  node" in done.stdout) == (True, True)
    assert "although something failed" in done.stderr


def test_without_a_terminal_it_takes_only_what_it_is_given_and_can_be_changed(site, repository):
    repository.commit(NODE)
    site.sayso(
        "project", "add", "shop", repository.path, "--runner", "codex", "--allow-host", "A.test"
    )
    assert Project.objects.values_list("setup", "checks", "hosts").get() == ("", [], ["a.test"])
    site.sayso(
        "project",
        "set",
        "shop",
        "--runner",
        "claude",
        "--allow-host",
        "b.test",
        "--remove-host",
        "a.test",
    )
    assert Project.objects.values_list("evaluator", "hosts").get() == ("claude", ["b.test"])
    assert (
        "write a host as"
        in site.sayso("project", "set", "shop", "--allow-host", "*", ok=False).stderr
    )
    site.sayso("ledger", "verify")


@pytest.mark.parametrize(
    ("files", "setup"),
    [
        (
            {"pyproject.toml": "[project]\noptional-dependencies.test = []"},
            "--quiet -e '.[test]' pytest",
        ),
        (
            {"requirements.txt": "", "requirements-dev.txt": ""},
            "-r requirements-dev.txt -r requirements.txt pytest",
        ),
        ({"pyproject.toml": "", "uv.lock": 'name = "pytest"'}, "uv sync --locked --all-extras"),
    ],
)
def test_what_is_proposed_for_python(site, model, repository, monkeypatch, files, setup):
    monkeypatch.setenv("PIP_INDEX_URL", f"http://me:secret@{model.address}/simple")
    repository.commit(files)
    with trials.of(projects.draft("shop", str(repository.path), "claude")) as trial:
        found = trial.proposal()
    assert found.setup[-1].endswith(setup)
    assert (found.checks, found.hosts) == ([".venv/bin/python -m pytest -q"], [model.address])
    assert found.env["PIP_INDEX_URL"] == f"http://{model.address}/simple"


def test_the_doctor_names_each_fix(site, model, repository):
    assert "sayso project add" in site.sayso("doctor", ok=False).stdout
    site.sayso("project", "add", "shop", repository.path, "--runner", "claude", "--check", "true")
    assert "FAILED" not in site.sayso("doctor").stdout
    site.sayso("project", "set", "shop", "--check", "curl -sS https://a.invalid")
    acts.set_policy("effects: {ship: {kind: deploy, target: t, run: make, secrets: SHIP_KEY}}")
    printed = site.sayso("doctor", ok=False, ANTHROPIC_API_KEY="wrong").stdout
    for fix in (
        "refused the sign-in (401). Set ANTHROPIC_API_KEY",
        "set shop --allow-host a.invalid",
        "ship needs SHIP_KEY in the worker's environment.",
    ):
        assert fix in printed


def test_init_writes_starters_that_work_and_overwrites_nothing(site, tmp_path):
    (shop := tmp_path / "new").mkdir()
    (shop / "AGENTS.md").write_text("Ours")
    (shop / "GEMINI.md").symlink_to(tmp_path / "elsewhere")
    assert site.sayso("init", shop).stdout.count("wrote") == 4
    assert ((shop / "AGENTS.md").read_text(), (tmp_path / "elsewhere").exists()) == ("Ours", False)
    assert "goes to a maker" in site.sayso("check", shop / "issues/example.md").stdout


@pytest.fixture
def person(site, tmp_path):
    """A person's home, with a file of their own and an agent's saved sign-in."""
    (home := tmp_path / "person/.claude").mkdir(parents=True)
    (home / "login").write_text("signed in\n")
    (home.parent / "diary").write_text("private\n")
    site.env["HOME"] = str(home.parent)
    return home.parent


def test_confine_hides_saysos_home_even_inside_the_working_directory(
    site, repository, person, tmp_path
):
    site.env["SAYSO_HOME"] = str(site.home.rename(repository.path / "home"))
    site.env["SAYSO_GITHUB_TOKEN"] = "dummy"
    agent = tmp_path / "claude"
    agent.write_text(
        "#!/bin/sh\ncat home/ledger.key ~/diary ~/.claude/login\n"
        "env | grep -E 'SAYSO_HOME|DATABASE|SAYSO_GITHUB'\n"
        "echo edited > app.py; echo x >> .git/config; mv .git moved; exit 7"
    )
    agent.chmod(0o755)
    before = (repository.path / ".git/config").read_text()
    command = [site.program, "confine", "--", agent]
    done = subprocess.run(
        command, cwd=repository.path, env=site.env, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (7, "signed in\n")
    assert (repository.path / "app.py").read_text() == "edited\n"
    assert (repository.path / ".git/config").read_text() == before
    refused = subprocess.run(command, cwd=person, env=site.env, capture_output=True, text=True)
    assert "whole home" in refused.stderr


def test_confine_works_from_a_subfolder_and_keeps_a_first_sign_in(
    site, repository, person, tmp_path
):
    (agent := tmp_path / "codex").write_text(
        '#!/bin/sh\ngit log --format=%s; echo "$1" > ~/.codex/login'
    )
    agent.chmod(0o755)
    command = [site.program, "confine", agent, "--version"]
    printed = subprocess.check_output(
        command, cwd=repository.path / "tests", env=site.env, text=True
    )
    assert (printed, (person / ".codex/login").read_text()) == ("Change things\n", "--version\n")


def test_a_confined_agent_has_a_terminal_of_its_own(site, repository, person):
    script = "trap 'echo interrupted; exit 3' INT; stty size; read line; echo got $line; sleep 60"
    child = at_a_terminal(
        site, "confine", "--", "bash", "-c", script, cwd=repository.path, dimensions=(33, 99)
    )
    child.expect("33 99")
    child.sendline("hello")
    child.expect("got hello")
    child.sendintr()
    child.expect("interrupted")
    child.expect(pexpect.EOF)
    assert child.wait() == 3
