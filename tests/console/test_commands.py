import subprocess
import sys

import pytest

from ledger import agents, log
from ledger.models import User
from tests.support.repositories import write_runner
from tests.support.site import PASSWORD


def test_a_home_is_made_on_first_use_and_is_private(empty_site):
    if empty_site.postgres:
        empty_site.migrate()
    key = empty_site.sayso("ledger", "key").stdout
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
