import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from django.test import Client

from ledger import agents, log
from ledger.models import User
from tests.support import acts
from tests.support.repositories import write_runner
from tests.support.site import PASSWORD


@pytest.mark.sqlite
def test_people_teams_tokens_and_policy_from_the_command_line(site, tmp_path, agent_with):
    acts.decide(acts.ask(), "reject", reason="No")
    policy = tmp_path / "policy.yaml"
    policy.write_text(
        "rules: [{name: r, match: {kind: send}, effect: ask, team: ops, approvals: 2}]"
    )
    assert "no team named ops" in site.sayso("policy", "test", policy, ok=False).stderr
    site.sayso("team", "add", "ops", "ben")
    report = site.sayso("policy", "test", policy).stdout
    assert "gate 1, send mail/ops (rejected): 1 approval → 2 approvals from ops by “r”" in report
    assert ("cannot be met" in report, log.latest("policy.set")) == (True, None)
    assert "+rules: [" in site.sayso("policy", "set", policy).stderr
    assert "only admin" in site.sayso("user", "deactivate", "ana", ok=False).stderr
    assert Client().get(urlsplit(site.sayso("user", "reset", "ana").stdout).path).status_code == 200
    token = site.sayso("agent", "rotate", "bot").stdout.strip()
    assert agent_with(token).get("/gates").status_code == 200
    site.sayso("agent", "revoke", "bot")
    assert agent_with(token).get("/gates").status_code == 401


@pytest.mark.sqlite
@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("SAYSO_OIDC_ISSUER", "http://login.example.com", "must start with https://"),
        ("SAYSO_EMAIL_URL", "smtp://mail.example.com", "set SAYSO_EMAIL_FROM too"),
        ("SAYSO_NOTIFY_ALLOW", "intranet", "must list addresses or networks"),
    ],
)
def test_a_setting_that_cannot_work_stops_the_start(site, name, value, message):
    assert message in site.sayso("serve", ok=False, **{name: value}).stderr


def test_a_home_is_made_on_first_use_and_is_private(empty_site):
    if empty_site.postgres:
        empty_site.migrate()
    for report in ("ledger verify", "ledger export", "ledger passkeys", "backup -"):
        assert "There is no ledger in" in empty_site.sayso(*report.split(), ok=False).stderr
    made = empty_site.sayso("ledger", "key")
    key = made.stdout
    assert made.stderr == f"Started a new ledger in {empty_site.home}.\n"
    assert key.count("\n") == 1
    assert empty_site.home.stat().st_mode & 0o777 == 0o700
    assert (empty_site.home / "ledger.key").stat().st_mode & 0o777 == 0o600
    assert empty_site.sayso("ledger", "verify").stdout.startswith("Verified 1 entry")


def test_a_ledger_is_never_given_a_second_key(site):
    for name in ("ledger.key", "ledger.pub"):
        (site.home / name).unlink()
    assert "its key is not in" in site.sayso("policy", "show", ok=False).stderr
    assert not (site.home / "ledger.key").exists()


@pytest.mark.sqlite
def test_people_agents_and_policy(site, tmp_path):
    site.sayso(
        "user", "add", "Dee", "--role", "auditor", "--password-stdin", stdin=f"{PASSWORD}\r\n"
    )
    assert User.objects.get(username="dee").check_password(PASSWORD)
    printed = site.sayso(
        "agent", "add", "till", "--owner", "ben", "--kinds", "payment, send"
    ).stdout
    till = agents.authenticate(printed.removesuffix("\n"))
    assert (till.owner, till.kinds) == ("ben", ["payment", "send"])
    policy = "# Ours\nrules: [{name: é, match: {kind: read}, effect: allow}]\n"
    (tmp_path / "p.yaml").write_text(policy, encoding="utf-8-sig")
    site.sayso("policy", "set", tmp_path / "p.yaml")
    assert site.sayso("policy", "show").stdout == policy


@pytest.mark.sqlite
def test_mistakes_are_one_or_two_plain_lines_and_record_nothing(site, repository, tmp_path):
    runner, size = write_runner(tmp_path / "runner", "true"), log.size()
    (tmp_path / "latin.yaml").write_bytes(b"title: x\ngoal: caf\xe9")
    project, user = ["project", "add", "shop"], ["user", "add", "--role", "admin"]
    for arguments, message in (
        ([*user, "ana", "--password-stdin"], "too short"),
        ([*user, "dee"], "Use --password-stdin"),
        (["agent", "add", "bot"], "named bot already"),
        (["agent", "add", "a:b"], "The agent's name: use up to 64"),
        (["agent", "add", "x", "--owner", "nobody"], "no user named nobody"),
        ([*project, tmp_path, "--runner", runner], "not the top of a git repository"),
        ([*project, repository.path, "--runner", tmp_path / "latin.yaml"], "chmod +x"),
        ([*project, "https://me:secret@localhost/x", "--runner", runner], "Leave credentials out"),
        (["policy", "set", tmp_path / "none.yaml"], "none.yaml: No such file"),
        (["check", tmp_path / "latin.yaml"], "latin.yaml:2: this is not UTF-8"),
        (["status"], "No server is set up"),
        (["approve", "1"], "no command `approve`"),
    ):
        said = site.sayso(*arguments, ok=False).stderr
        assert (message in said, said.count("\n") <= 2) == (True, True), said
    assert "DATABASE_URL must" in site.sayso("serve", ok=False, DATABASE_URL="mysql://x").stderr
    assert log.size() == size


@pytest.mark.sqlite
def test_check_shows_the_plan_without_a_server(site, tmp_path):
    (tmp_path / "a.md").write_text("label: bug\ntitle: Fix\x1b[2J\n\nProof: `make` exits 0")
    printed = site.sayso("check", tmp_path / "a.md").stdout
    for line in (
        "Fix<U+001B>[2J",
        "maker. The label “bug”",
        "1. run: `make` exits 0",
        "attempts 2",
    ):
        assert line in printed


@pytest.mark.sqlite
def test_the_commands_are_manage_py_commands_too(site, checkout):
    command = [sys.executable, checkout / "manage.py", "ledger", "key"]
    assert (
        subprocess.check_output(command, env=site.env, text=True)
        == site.sayso("ledger", "key").stdout
    )
