"""`sayso audit` and `sayso ledger watch`, which run away from the server."""

import shutil
from datetime import UTC, datetime

import pytest
from django.db import connection

from ledger import agents, passkeys, signing, trust
from ledger.models import User
from sayso import outside
from sayso.actions import Action
from sayso.errors import BadInput
from tests.support import acts, files
from tests.support.passkey import SoftKey
from tests.support.site import agent

pytestmark = pytest.mark.sqlite
RISKY = {"reason": "Fine", "confirmed": True}


def test_was_every_production_deploy_approved_by_two_people(site, tmp_path, time_machine):
    keys = {"ben": SoftKey().enrol("ben")}

    def deploy(day, target, *people):
        time_machine.move_to(datetime(2040, *day, 10, tzinfo=UTC))
        gate = acts.ask(
            action := Action(kind="deploy", target=target, params={"commit": "abcdef12"})
        )
        for name in people:
            (keys[name].does if name in keys else lambda act, *a, **k: act(*a, **k))(
                acts.decide, gate, by=name, **RISKY
            )
        acts.redeem(gate, action)

    deploy((1, 9), "prod/web", "cy")
    acts.rule("effect: ask, approvals: 2", kind="deploy")
    deploy((4, 2), "prod/web", "ben", "cy"), deploy((6, 30), "prod/db", "ana", "cy")
    acts.rule("effect: ask", kind="deploy")
    deploy((6, 30), "prod/api", "ana"), deploy((6, 30), "staging/web", "ana")
    (export := tmp_path / "export").write_text("".join(files.export()))
    (pins := tmp_path / "pins").write_text("\n".join(passkeys.pin_lines(User.objects.all())))
    (done := tmp_path / "deploys.csv").write_text(
        "\ufeffTarget;Time;Commit\r\nprod/web;2040-04-02T12:05:00+02:00;abcdef1\r\n"
        "prod/web;2040-04-02 10:06:00;\r\n\r\nprod/db;2040-06-30;0000000\r\n"
        "prod/api;2040-06-30;\r\nprod/web;2040-01-09;\r\nstaging/x;2040-05-01;\r\n"
    )
    asked = ["audit", export, "--kind", "deploy", "--target", "prod/*", "--from", "2040-04-01"]

    report = site.sayso(*asked, "--to", "2040-06-30", "--approvals", 2, "--against", done, ok=False)
    assert report.returncode == 3
    for line in (
        "No --key was given",
        "Of 3 actions, 1 had under 2 approvals.",
        "gate 4, deploy prod/api: approved by ana",
        "The policy was changed 1 time in the period.",
        "4 of the 6 rows",
        "no gate covers 2 of those",
        "line 3, prod/web",
        "line 5, prod/db",
    ):
        assert line in report.stdout
    april = [*asked, "--to", "2040-04-30", "--approvals", 2, "--key", trust.keys().current]
    assert "Yes: every one" in site.sayso(*april).stdout
    assert "approved by ben\n" in site.sayso(*april, "--passkeys", pins, ok=False).stdout
    # A row just inside the period rests on a redemption from just before it.
    done.write_text("target,time,kind\nprod/api,2040-06-30T10:30:00,Deploy\n")
    late = ["audit", export, "--from", "2040-06-30T10:20", "--approvals", 2, "--against", done]
    assert "gate 4, deploy prod/api" in site.sayso(*late, ok=False).stdout
    assert "Nothing matched" in site.sayso("audit", export, "--kind", "depoly", ok=False).stdout


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"service,time\nx,2040-01-01", "one column `target`"),
        (b"target,time\nx,01/02/2040", "2: write its time as"),
        (b"target,time\nx,9999-12-31", "2: write its time as"),
        (b"target,time\nx,2040-01-01,more", "2: it has no target, or more cells"),
        (b'target,time\n"x,2040-01-01', "not well-formed"),
        (b"target,time\ncaf\xe9,2040-01-01", "not UTF-8"),
    ],
)
def test_an_outside_list_that_cannot_be_read_is_never_skipped_over(tmp_path, content, message):
    (tmp_path / "list.csv").write_bytes(content)
    with pytest.raises(BadInput, match=message):
        outside.read(tmp_path / "list.csv")


def test_a_watcher_follows_growth_and_a_new_key_and_catches_a_rollback_and_a_fork(site, tmp_path):
    token, key = agents.add_agent("eye", None, watcher=True, actor="operator"), trust.keys().current
    connection.close()
    shutil.copytree(site.home, earlier := tmp_path / "earlier")

    def watch(web, **options):
        state = ["--state", tmp_path / "seen", "--once", "--key", key]
        return site.sayso(
            "ledger", "watch", *state, SAYSO_URL=web.url, SAYSO_TOKEN=token, **options
        )

    def ask(web, token, times):
        with agent(web.url, token) as bot:
            body = {"action": acts.MAIL.model_dump(), "summary": "Hi"}
            return [
                bot.post("/gates", json=body, headers={"Idempotency-Key": str(n)})
                for n in range(times)
            ]

    with site.serve(worker=False) as web:
        assert "first look" in watch(web).stdout
        assert "can only read" in ask(web, token, 1)[0].json()["detail"]
        ask(web, site.tokens["bot"], 3)
        assert "which extend the" in watch(web).stdout
    seen = (tmp_path / "seen").read_text()
    site.env["SAYSO_HOME"] = str(earlier)
    with site.serve(worker=False) as web:
        assert "rolled back" in watch(web, ok=False).stderr
        ask(web, site.tokens["other"], 9)
        caught = watch(web, ok=False)
    assert (caught.returncode, "It was rewritten" in caught.stderr) == (3, True)
    assert ((tmp_path / "seen").read_text(), (tmp_path / "seen.fork").exists()) == (seen, True)
    site.env["SAYSO_HOME"] = str(site.home)
    signing.rotate(actor="operator")
    with site.serve(worker=False) as web:
        assert "which extend the" in watch(web).stdout
    site.env["SAYSO_HOME"] = str(earlier)
    with site.serve(worker=False) as web:
        assert "Both are signed" in watch(web, ok=False).stderr
        with agent(web.url, token) as eye:
            assert eye.get("/ledger/inclusion?index=0&size=0").status_code == 422
    assert "No Sayso server" in watch(web, ok=False).stderr
