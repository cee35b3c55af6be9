import json
import re
from http.server import BaseHTTPRequestHandler

import pytest
from standardwebhooks import Webhook

from console.models import Delivery
from console.notices import channels, deliveries, outbox
from ledger import checkpoints, gates, halts, people, remarks
from sayso.actions import Action
from sayso.errors import BadInput
from tests.support import acts, receivers, services
from tests.support.pages import text
from tests.support.site import agent

SERVER = "https://sayso.example"
ODD = "<!channel> @everyone [x](https://evil.example) *b* www.evil.example\r\nBcc: e\u202e"


@pytest.fixture(autouse=True)
def team(site, settings):
    settings.SAYSO_NOTIFY_ALLOW = ["127.0.0.1/32"]
    for name in ("ana", "ben", "cy", "audrey"):
        people.change_user(name, email=f"{name}@example.com", actor="operator")
    outbox.begin()


@pytest.fixture
def receiver():
    with receivers.http() as server:
        yield server


@pytest.fixture
def told(settings):
    """Who has been sent what by e-mail, since it was last called."""
    settings.SAYSO_EMAIL_URL = "smtp://127.0.0.1:1"

    def since():
        gates.catch_up()
        outbox.fill(SERVER)
        found = {}
        for delivery in Delivery.objects.order_by("address"):
            what = delivery.title.rpartition(") ")[2]
            found[what] = f"{found.get(what, '')} {delivery.address.partition('@')[0]}".strip()
        Delivery.objects.all().delete()
        return found

    return since


def channel(kind, url, team="", name=None):
    return channels.add(name or kind, kind, url, team, actor="operator")


def test_each_notice_goes_to_those_who_can_act_on_it(told, later):
    acts.team("ops", "ben"), acts.team("oncall", "cy")
    acts.rule("effect: ask, team: ops, remind: 1h, escalate: {after: 2h, to: oncall}")
    gate = acts.ask()
    assert told() == {"needs a decision": "ben"}
    later(minutes=61)
    assert told() == {"is still waiting": "ben"}
    later(minutes=60)
    assert told() == {"has been escalated": "ben cy"}
    remarks.assign(gate, "user:cy", user=people.find("ben"), seen=None)
    assert told() == {"is assigned to you": "cy"}
    acts.decide(gate, "defer", by="cy", reason="Later")
    assert told() == {}
    later(hours=5)
    assert told() == {"is back, and needs a decision": "cy"}
    remarks.comment(gate, "Well?", user=people.find("ben"))
    assert told() == {"has a new comment": "cy"}
    acts.decide(gate, by="cy")
    later(hours=2)
    assert told() == {"was approved, but never used": "ana cy"}


def test_trouble_is_told_and_what_is_settled_or_unwanted_is_not(told, later, ben):
    ben.post("/settings/", {"do": "mail", "wanted": "no"})
    acts.decide(gate := acts.ask(key="a"), by="cy"), acts.redeem(gate)
    assert told() == {}
    later(hours=2)
    assert told() == {"has an unknown outcome": "ana cy"}
    acts.rule("effect: ask, approvals: 4")
    acts.ask(key="b")
    assert told() == {"cannot meet its quorum": "ana"}
    acts.decide(2, by="cy")
    later(days=1)
    halts.stop(people.find("cy"))
    assert told() == {"expired with no decision": "ana cy", "cy stopped all agents": "ana cy"}


def test_a_flood_of_gates_becomes_a_few_messages(told):
    for number in range(30):
        acts.ask(key=str(number))
    assert {what: who.count("ben") for what, who in told().items()} == {
        "needs a decision": 10,
        "More gates need attention": 1,
    }


@pytest.mark.postgres
def test_mail_goes_over_tls_and_an_agents_text_stays_text(settings, tmp_path, monkeypatch):
    with receivers.smtp(tmp_path) as (url, certificate, messages):
        settings.SAYSO_EMAIL_URL, settings.SAYSO_EMAIL_FROM = url, "Sayso <sayso@example.com>"
        with pytest.raises(BadInput, match="CERTIFICATE_VERIFY_FAILED"):
            channels.send_test("ben@example.com")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        acts.ask(Action(kind="payment", target=ODD), summary=ODD)
        outbox.fill(SERVER), outbox.fill(SERVER)
        deliveries.drain(None)
    assert sorted(mail["To"] for mail in messages) == [
        f"{n}@example.com" for n in ("ana", "ben", "cy")
    ]
    assert messages[0]["Subject"] == "[Sayso] Gate 1 (high-risk payment) needs a decision"
    body = messages[0].get_content()
    assert re.findall(r"\S*://\S*|\S*evil\.\S*|[@*\[\u202e]|<!", body) == [f"{SERVER}/gates/1/"]


@pytest.mark.postgres
def test_chat_hears_of_its_teams_gates_with_no_markup(receiver):
    acts.team("ops", "ben")
    acts.rule("effect: ask, team: ops")
    chat = channel("chat", f"json://{receiver.address}/chat", "ops")
    acts.ask(summary=ODD), acts.ask(Action(kind="note", target="elsewhere"))
    outbox.fill(SERVER)
    deliveries.drain(chat.pk)
    [(_, _, body)] = receiver.heard
    said = json.loads(body)
    assert said["title"] == "Gate 1 (send) needs a decision"
    assert re.findall(r"\S*://\S*|[@*\[]|<!", said["message"]) == [f"{SERVER}/gates/1/"]


def test_a_webhook_is_signed_and_tried_again_under_one_id(receiver, later, ben):
    hook = channel("webhook", f"http://{receiver.address}/hook?key=hush")
    acts.ask(summary=ODD)
    outbox.fill(SERVER)
    receiver.status = 503
    deliveries.drain(hook.pk)
    page = text(ben.get("/settings/notifications/"))
    assert ("It answered 503. Tried 1 time" in page, "hush" in page) == (True, False)
    receiver.status = 200
    later(seconds=6)
    deliveries.drain(hook.pk)
    (_, first, _), (_, headers, body) = receiver.heard
    event = Webhook(hook.secret).verify(body, headers)
    assert (event["type"], event["data"]["gate"]["summary"]) == ("gate.opened", ODD)
    assert first["webhook-id"] == headers["webhook-id"]
    assert Delivery.objects.filter(due_at=None, error="").count() == 1


@pytest.mark.postgres
@pytest.mark.parametrize("url", ["http://{}/", "json://{}/"])
def test_a_private_address_is_refused_unless_the_operator_allows_it(receiver, settings, url):
    settings.SAYSO_NOTIFY_ALLOW = []
    address = receiver.address.replace("127.0.0.1", "localhost")
    to = channel("chat" if "json" in url else "webhook", url.format(address))
    with pytest.raises(BadInput, match=r"private address.*SAYSO_NOTIFY_ALLOW"):
        channels.send_test(to)
    assert receiver.heard == []


@pytest.mark.postgres
def test_no_spelling_of_a_private_address_and_no_redirect_gets_through(receiver, settings):
    class Onward(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(307)
            self.send_header("Location", f"http://{receiver.address}/")
            self.end_headers()

    settings.SAYSO_NOTIFY_ALLOW = ["127.0.0.2/32"]
    with receivers.serving(Onward, "127.0.0.2") as allowed:
        for number, (url, said) in enumerate(
            [
                (f"http://2130706433:{receiver.server_port}/", "127.0.0.1 is a private address"),
                (f"http://{allowed.address}/", "It answered 307"),
                (f"json://{allowed.address}/", "127.0.0.1 is a private address"),
            ]
        ):
            with pytest.raises(BadInput, match=said):
                channels.send_test(
                    channel("chat" if "json" in url else "webhook", url, name=f"c{number}")
                )
    assert receiver.heard == []


@pytest.mark.postgres
def test_a_slow_receiver_delays_nothing(site, receiver):
    for name in ("slow", "quick"):
        channel("webhook", f"http://{receiver.address}/{name}", name=name)
    site.env["SAYSO_NOTIFY_ALLOW"] = "127.0.0.1"

    def heard(path):
        return [
            json.loads(body)["type"]
            for where, _, body in receiver.heard
            if where == path and b"checkpoint" not in body
        ]

    with site.serve(worker=False) as web, agent(web.url, site.tokens["bot"]) as bot:
        bot.post("/gates", json={"action": acts.MAIL.model_dump(), "summary": "Hi"})
        services.eventually(lambda: any(where == "/slow" for where, *_ in receiver.heard))
        acts.decide(1)
        assert bot.get("/gates/1?wait=60").json()["state"] == "approved"
        services.eventually(lambda: heard("/quick") == ["gate.opened", "gate.decided"])
        assert "gate.decided" not in heard("/slow")
        receiver.release.set()
        services.eventually(lambda: "gate.decided" in heard("/slow"))


def test_a_checkpoint_goes_out_by_webhook_when_it_is_new_and_not_too_often(later):
    channel("webhook", "https://hooks.example/")

    def sent():
        note = checkpoints.sign().note
        outbox.publish_checkpoint()
        bodies = Delivery.objects.order_by("id").values_list("body", flat=True)
        return [json.loads(body)["data"]["checkpoint"] == note for body in bodies]

    assert sent() == [True]
    acts.ask()
    assert sent() == [False]
    for _ in range(2):
        later(minutes=11)
        assert sent() == [False, True]


def test_a_notice_says_that_a_summary_predates_an_amendment(settings):
    settings.SAYSO_EMAIL_URL = "smtp://127.0.0.1:1"
    acts.amend(acts.ask(editable=["subject"]), {"subject": "Hi"})
    outbox.fill(SERVER)
    assert "words, before a person amended it: “Send a note”" in Delivery.objects.last().body
