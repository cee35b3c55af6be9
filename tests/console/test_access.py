"""Every address and method, as every kind of caller, against one table."""

import inspect
import json
import re
from base64 import b64encode

import pytest
from django.test import Client
from django.urls import get_resolver

from ledger import links, log, people, policies, stories
from ledger.models import Token
from sayso import clones
from sayso.turns import ClaimRequest
from tests.support import acts, receivers
from tests.support.graphs import writer
from tests.support.site import PASSWORD
from workers import stops, turns
from workers.triage import scans

# bot's gates and runs are the ones asked for, and their rule names the team of ana, the admin.
# The deactivated person still has a session. `in` is a redirect to the sign-in page.
CALLERS = ("nobody", "bot", "other", "auditor", "outsider", "deactivated", "admin")
ANSWERS = {
    #              nobody bot other auditor outsider deactivated admin
    "everyone":   "200    200 200   200     200      200         200",
    "people":     "in     in  in    200     200      in          200",
    "people>":    "in     in  in    302     302      in          302",
    "approvers":  "in     in  in    403     200      in          200",
    "approvers>": "in     in  in    403     302      in          302",
    "team>":      "in     in  in    403     403      in          302",
    "admins":     "in     in  in    403     403      in          200",
    "admins>":    "in     in  in    403     403      in          302",
    "none yet":   "in     in  in    404     404      in          404",
    "absent":     "404    404 404   404     404      404         404",
    "agents":     "401    200 200   401     401      401         401",
    "agents+":    "401    201 201   401     401      401         401",
    "its agent":  "401    200 404   401     401      401         401",
}  # fmt: skip
# A row is the methods, the address, any `do` of its form, and the answers or their name above.
TABLE = """
GET HEAD  /                                               people
GET HEAD  /inbox/                                         people
GET HEAD  /gates/<gate_id>/                               people
POST      /gates/<gate_id>/decide/                        team>
POST      /gates/<gate_id>/revoke/                        team>
POST      /gates/<gate_id>/amend/                         team>
POST      /gates/<gate_id>/assign/                        team>
POST      /gates/<gate_id>/comment/                       approvers>
POST      /gates/<gate_id>/note/                          in in in 403 302 in 409
GET       /gates/routine/                                 people
POST      /gates/routine/                                 in in in 409 409 in 200
GET HEAD  /runs/                                          people
GET HEAD  /runs/<run_id>/                                 people
GET HEAD  /runs/<run_id>/progress/                        people
GET HEAD  /runs/<run_id>/report.md                        people
GET HEAD  /runs/<run_id>/report.html                      people
POST      /runs/<run_id>/stop/                            in in in 403 302 in 409
POST      /agents/stop/                                   approvers>
POST      /agents/resume/                                 admins>
GET HEAD  /diffs/<digest>/                                people
GET HEAD  /ledger/                                        people
GET HEAD  /ledger/gates.csv                               people
GET HEAD  /ledger/gates/<gate_id>/                        people
GET HEAD  /ledger/gates/<gate_id>/receipt/                people
GET HEAD  /ledger/report/                                 people>
GET POST  /ledger/redact/                                 admins
POST      /ledger/alarm/                                  in in in 403 403 in 409
GET HEAD  /ledger/entries/                                people
GET HEAD  /ledger/<index>/                                people
GET HEAD  /ledger/blobs/<digest>/                         people
GET HEAD  /ledger/export/                                 people
GET HEAD  /ledger/changes/                                people
GET HEAD  /insights/                                      people

GET HEAD  /settings/                                      people
POST      /settings/ mail                                 people
POST      /settings/ test                                 in in in 422 422 in 422
POST      /settings/ remove_passkey                       none yet
GET       /settings/passkeys/new/                         people
POST      /settings/passkeys/new/                         in in in 422 422 in 422
GET HEAD  /settings/people/                               people
POST      /settings/people/ invite                        admins
POST      /settings/people/ change                        admins
POST      /settings/people/ reset                         admins
POST      /settings/people/ deactivate                    admins
POST      /settings/people/ reactivate                    admins
POST      /settings/people/ add_team                      admins
POST      /settings/people/ remove_team                   admins
GET HEAD  /settings/agents/                               people
POST      /settings/agents/ add                           admins
POST      /settings/agents/ change                        admins
POST      /settings/agents/ rotate                        admins
POST      /settings/agents/ revoke                        admins
GET HEAD  /settings/policy/                               people
POST      /settings/policy/ preview                       people
POST      /settings/policy/ save                          admins
GET HEAD  /settings/grants/                               people
POST      /settings/grants/ give                          approvers
POST      /settings/grants/ revoke                        admins
GET HEAD  /settings/notifications/                        people
POST      /settings/notifications/ add                    admins
POST      /settings/notifications/ test                   admins
POST      /settings/notifications/ remove                 admins

GET       /enter/<secret>/                                everyone
POST      /enter/<secret>/                                422 422 422 422 422 422 422
FORM      /accounts/login/                                200 200 200 302 302 200 302
PATCH DELETE /accounts/login/                             405 405 405 302 302 405 302
GET HEAD  /accounts/logout/                               in in in 200 200 in 200
OPTIONS   /accounts/logout/                               everyone
POST      /accounts/logout/                               in in in in in in in
FORM      /accounts/password/                             people
ANY       /accounts/password/set/                         people>
GET HEAD OPTIONS /accounts/inactive/                      everyone
FORM      /accounts/confirm/                              people
ANY       /accounts/2fa/                                  people>
ANY       /accounts/2fa/authenticate/                     in in in 302 302 in 302
ANY       /accounts/2fa/reauthenticate/                   people>
FORM      /accounts/2fa/totp/activate/                    people
ANY       /accounts/2fa/totp/deactivate/                  none yet
GET HEAD  /accounts/2fa/recovery-codes/                   none yet
OPTIONS   /accounts/2fa/recovery-codes/                   people
FORM      /accounts/2fa/recovery-codes/generate/          people
ANY       /accounts/2fa/recovery-codes/download/          none yet
ANY       /accounts/oidc/<provider_id>/login/             absent
ANY       /accounts/oidc/<provider_id>/login/callback/    absent
GET HEAD  /healthz                                        everyone
GET HEAD  /readyz                                         everyone
GET HEAD  /metrics                                        401 403 403 401 401 401 401

ANY       /api/v1/                                        absent
ANY       /api/v1/openapi.json                            everyone
GET       /api/v1/gates                                   agents
POST      /api/v1/gates                                   agents+
GET       /api/v1/gates/<gate_id>                         its agent
POST      /api/v1/gates/<gate_id>/redeem                  its agent
POST      /api/v1/gates/<gate_id>/outcome                 its agent
POST      /api/v1/gates/<gate_id>/withdraw                its agent
GET       /api/v1/gates/<gate_id>/receipt                 its agent
POST      /api/v1/check                                   agents
GET       /api/v1/precedents                              agents
GET       /api/v1/runs                                    agents
POST      /api/v1/runs                                    agents+
POST      /api/v1/batches                                 agents+
POST      /api/v1/plans                                   agents
GET       /api/v1/runs/<run_id>                           its agent
GET       /api/v1/runs/<run_id>/bundle                    its agent
GET       /api/v1/runs/<run_id>/report.md                 its agent
GET       /api/v1/runs/<run_id>/report.html               its agent
POST      /api/v1/runs/<run_id>/rubric                    401 201 404 401 401 401 401
GET       /api/v1/turns                                   agents
POST      /api/v1/turns                                   401 201 409 401 401 401 401
GET       /api/v1/turns/<turn_id>                         its agent
POST      /api/v1/turns/<turn_id>/complete                its agent
GET       /api/v1/turns/<turn_id>/bundle                  its agent
POST      /api/v1/scans                                   401 202 202 401 401 401 401
GET       /api/v1/scans/<scan_id>                         agents
GET       /api/v1/ledger/checkpoint                       agents
GET       /api/v1/ledger/head                             agents
GET       /api/v1/ledger/inclusion                        agents
GET       /api/v1/ledger/consistency                      agents
"""
METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
SETS = {"ANY": METHODS, "FORM": ("GET", "HEAD", "POST", "PUT", "OPTIONS")}
POLICY = """
rules: [{name: r, match: {kind: send}, effect: ask, team: ops}]
quotas: {bot: {open_gates: 100}}"""


def rows():
    for row in filter(None, TABLE.split("\n")):
        methods, route, do, answers = re.fullmatch(r"(.*?) +(/\S*) ?(\w*) +(.*)", row).groups()
        for method in SETS.get(methods) or methods.split():
            yield method, route, do, ANSWERS.get(answers, answers).split()


def views(patterns=None, prefix="/"):
    for pattern in patterns or get_resolver().url_patterns:
        route = prefix + re.sub(r"<\w+:", "<", str(pattern.pattern))
        if hasattr(pattern, "url_patterns"):
            yield from views(pattern.url_patterns, route)
        else:
            yield route, pattern.callback


def forms_of(view):
    """The values of `do` that a settings page takes."""
    if not inspect.isfunction(inner := inspect.unwrap(view)):
        return ()
    return inspect.getclosurevars(inner).nonlocals.get("actions", ())


def answer(response):
    signing_in = response.get("Location", "").startswith("/accounts/login/")
    return "in" if signing_in else str(response.status_code)


class World:
    """Makes each request one that would succeed, so that only its caller can be why it does not."""

    def __init__(self, job, repository, hook):
        acts.team("ops", "ana"), acts.set_policy(POLICY)
        self.job = job("echo x >> app.py").run()
        self.repository, self.hook, self.asked = repository, hook, 0
        invited = people.add_user("newcomer", "approver", None, actor="operator")
        self.values = {
            "gate_id": self.gate(),
            "run_id": self.job.id,
            "digest": self.job.history.turns[0].attempt.diff,
            "secret": links.issue(invited),
            "scan_id": scans.request(self.job.project, actor="agent:bot").pk,
            "index": 0,
            "turn_id": 1,
            "provider_id": "sso",
        }

    def gate(self, *moves):
        self.asked += 1
        gate = acts.ask(key=str(self.asked), editable=["subject"])
        if "approved" in moves:
            acts.decide(gate, by="ana")
        if "redeemed" in moves:
            acts.redeem(gate)
        return gate

    def request(self, method, route, do, later):
        """The address, and the fields of its form or its JSON."""
        values, fields, last = dict(self.values), {}, route.rstrip("/").rpartition("/")[2]
        if do:
            fields = self._settings(last) | {"do": do}
        elif method == "POST" and "gate" in route and last != "gates":
            moves = {"revoke": ["approved"], "redeem": ["approved"], "note": ["approved"]}
            moves["outcome"] = ["approved", "redeemed"]
            values["gate_id"] = gate = self.gate(*moves.get(last, ()))
            if last == "note":
                later(minutes=61)
            story = stories.load(gate)
            fields = {"digest": story.digest, "decision": "approve", "reason": "Fine"}
            fields |= {"param-0": "Hi", "to": "user:ana", "comment": "Well?"}
            fields["gate"] = f"{gate} {story.digest} {story.opening.index}"
        elif method == "POST" and last in ("stop", "rubric", "turns"):
            more = {"nodes": {"a": writer("a")}} if last == "rubric" else {"hosted": True}
            values["run_id"] = self.job.submit(checks=[{"file": "absent"}], **more).id
        elif route.endswith("<turn_id>/bundle"):
            # Only a turn that follows a failed one starts from a bundle.
            acts.work()
            values["turn_id"] = turns.claim(ClaimRequest(), by=acts.BOT)[0].id
        if route.startswith("/api/"):
            fields = self._json(method, last)
        path = re.sub(r"<(\w+)>", lambda name: str(values[name[1]]), route)
        return path, fields or {"reason": "Checked", "text": "Hello"}

    def _settings(self, page):
        if page == "grants":
            fields = {"agent": "other", "kind": "note", "target": "*", "uses": 1, "lasts": "1h"}
            return fields | {"grant": acts.grant(by="ana", kind="note"), "reason": "Routine"}
        return {
            "settings": {"passkey": 1},
            "people": {"name": "dee", "role": "approver", "team": "night", "email": ""},
            "none yet": "in     in  in    404     404      in          404",
            "absent": "404    404 404   404     404      404         404",
            "agents": {
                "name": "third",
                "owner": "ana",
                "kinds": "",
                "token": Token.objects.last().pk,
            },
            "policy": {"source": POLICY, "base": policies.current().index},
            "notifications": {"name": "hook", "kind": "webhook", "url": self.hook, "team": ""},
        }[page]

    def _json(self, method, last):
        action = {"action": acts.MAIL.model_dump()}
        run = {"filename": "a.md", "source": "label: security\ntitle: A leak"}
        if method == "GET":
            return {"index": 0, "size": 1, "old": 1, "new": 1}
        if last == "turns":
            stops.stop_run(self.job.id - 1, people.find("ana")), acts.work()
        if last == "complete":
            base = self.repository.git("rev-parse", "HEAD")
            (self.repository.path / "app.py").write_text("PRICE = 2")
            return {"bundle": b64encode(clones.bundle_work(base)).decode()}
        return {
            **dict.fromkeys(["redeem", "check"], action),
            **dict.fromkeys(["runs", "plans"], run),
            **{name: {"project": "shop"} for name in ("turns", "scans")},
            "gates": {"action": {"kind": "note", "target": "new"}, "summary": "Hi"},
            "outcome": {"status": "succeeded"},
            "withdraw": {"detail": "Not needed"},
            "batches": {"runs": [run]},
            "rubric": {"filename": "r.yaml", "source": "checks: [{run: make}]"},
        }.get(last, {"unused": ""})


def send(client, method, path, fields):
    if not path.startswith("/api/"):
        # A passkey needs a host's name.
        host = {"headers": {"Host": "localhost"}}
        return (
            client.post(path, fields) if method == "POST" else client.generic(method, path, **host)
        )
    if method == "GET":
        return client.get(path, fields)
    return client.generic(method, path, json.dumps(fields), "application/json")


@pytest.fixture
def world(job, repository, settings, monkeypatch):
    monkeypatch.chdir(repository.path)
    settings.SAYSO_NOTIFY_ALLOW, settings.ACCOUNT_RATE_LIMITS = ["127.0.0.1/32"], False
    with receivers.http() as receiver:
        yield World(job, repository, f"http://{receiver.address}/")


@pytest.fixture
def callers(site, signed_in):
    """Returns a client for each of them. Every person has just signed in."""

    def make():
        people.change_user("cy", active=True, actor="operator")
        persons = {"auditor": "audrey", "outsider": "ben", "deactivated": "cy", "admin": "ana"}
        made = {caller: signed_in(name) for caller, name in persons.items()}
        people.change_user("cy", active=False, actor="operator")
        for name, token in site.tokens.items():
            made[name] = Client(headers={"Authorization": f"Bearer {token}"})
        return [made.get(caller, Client()) for caller in CALLERS]

    return make


def test_the_table_has_every_address_and_every_form():
    served = {(route, do) for route, view in views() for do in ("", *forms_of(view))}
    assert {(route, do) for _, route, do, _ in rows()} == served


@pytest.mark.sqlite
def test_each_caller_gets_what_the_table_says_and_a_refusal_records_nothing(world, callers, later):
    clients, wrong = callers(), []
    for method, route, do, expected in rows():
        path, fields = world.request(method, route, do, later)
        if route.endswith(("/note/", "/logout/")):
            clients = callers()
        got = []
        for caller, client in zip(CALLERS, clients, strict=True):
            size = log.size()
            got.append(said := answer(send(client, method, path, fields)))
            if said in ("in", "401", "403", "404") and log.size() != size:
                wrong.append(f"{method} {route} {do}: {caller} was refused, and wrote an entry")
        if got != expected:
            wrong.append(f"{method} {route} {do}: {' '.join(got)}")
        if route.endswith(("/note/", "/logout/")):
            clients = callers()
    assert not wrong, "\n".join(wrong)


@pytest.mark.sqlite
def test_a_method_that_the_table_lacks_is_refused_even_with_every_right(site, signed_in):
    both = signed_in("ana", headers={"Authorization": f"Bearer {site.tokens['bot']}"})
    listed = {(method, route) for method, route, *_ in rows()}
    answers = {
        (method, route): both.generic(method, re.sub(r"<\w+>", "1", route)).status_code
        for route, _ in views()
        for method in METHODS
        if (method, route) not in listed
    }
    assert not (taken := [(*asked, s) for asked, s in answers.items() if s != 405]), str(taken)


@pytest.mark.sqlite
def test_no_page_takes_a_write_without_its_csrf_token(signed_in):
    ana = signed_in("ana", enforce_csrf_checks=True)
    pages = {route for route, _ in views() if not route.startswith("/api/")}
    assert {ana.post(re.sub(r"<\w+>", "1", route)).status_code for route in pages} == {403}


@pytest.mark.postgres
def test_a_nul_or_a_line_break_in_any_field_fails_no_query_and_reaches_no_header(
    world, site, signed_in, later
):
    """PostgreSQL refuses a NUL in a query."""
    both = signed_in("ana", headers={"Authorization": f"Bearer {site.tokens['bot']}"})
    bad, responses = "a\0\r\nX-Evil: 1", []
    names = "q view before file node from gate blob next kind target state digest project"
    for method, route, do, _ in rows():
        if method == "GET":
            path = re.sub(r"<\w+>", "a%00%0D%0A", re.sub(r"<(\w+_id|index)>", "1", route))
            responses.append(both.get(path, dict.fromkeys(names.split(), bad)))
        elif method == "POST" and not route.startswith(("/api/", "/accounts/")):
            path, fields = world.request(method, route, do, later)
            responses += [both.post(path, fields | {name: bad}) for name in fields]
            both.post(path, fields)
    responses += [
        both.get("/runs/1/", {"node": bad}),
        both.post("/ledger/redact/", {"blob": bad}),
        both.post("/settings/people/", {"do": "change", "name": "ben", "teams": bad}),
        Client().post("/accounts/login/", {"login": bad, "password": bad}),
        Client().post(
            "/accounts/login/", {"login": "ana", "password": PASSWORD, "next": f"/{bad}"}
        ),
    ]
    for response in responses:
        assert response.status_code < 500, response.request
        assert not re.search(r"[\0\r\n]", "".join(response.headers.values())), response.request
