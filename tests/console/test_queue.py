"""Finding gates, reading them, and every form on their pages but the plain decision."""

import html
import re
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from console import markup, readings
from console.highlighting import highlighted
from ledger import gates, records, stories
from ledger.gates import Requester
from ledger.models import Decision
from sayso.actions import Action
from tests.support import acts
from tests.support.pages import HTMX, decide, text

PAY = Action(kind="payment", target="orders/1", params={"amount": "1240.50", "currency": "EUR"})


def post(client, gate, move, **form):
    form.setdefault("digest", stories.load(gate).digest)
    return client.post(f"/gates/{gate}/{move}/", form, headers=HTMX)


def listed(client, query):
    return [int(n) for n in re.findall(r'data-gate="(\d+)"', client.get(query).text)]


def test_filters_are_in_the_address_and_outlast_a_decision(ben):
    acts.team("ops", "ben")
    acts.rule("effect: ask, team: ops", kind="payment")
    other = Requester("agent:other", "other", None)
    acts.ask(key="a", summary="Greet Zoë"), acts.ask(PAY, summary="Refund 100%")
    acts.ask(by=other), acts.ask(key="b", summary="Greet Bo")
    expected = {
        "q=greet+zo": [1],
        "q=%25": [2],
        "q=%233": [3],
        "kind=send&agent=bot": [1, 4],
        "team=ops": [2],
        "risk=high": [2],
        "rule=r": [2],
        "project=shop": [],
    }
    assert {query: listed(ben, f"/?{query}") for query in expected} == expected
    assert "No gate matches" in text(ben.get("/?q=zebra"))
    assert "no NUL" in text(ben.get("/?q=%00"), 422)
    form = {"decision": "approve", "digest": acts.MAIL.digest}
    assert (
        ben.post("/gates/1/decide/?q=greet", form, headers=HTMX)["HX-Push-Url"]
        == "/gates/4/?q=greet"
    )


def rows(client, query):
    found = re.findall(r'<a class="row".*?</a>', client.get(query).text, flags=re.DOTALL)
    return [" ".join(html.unescape(re.sub(r"<[^>]*>", " ", row)).split()) for row in found]


def test_each_row_says_where_its_gate_stands(ben, later):
    acts.team("ops", "ben", "cy")
    acts.set_policy("""rules:
      - {name: two, match: {kind: deploy}, effect: ask, approvals: 2, team: ops, risk: routine}
      - {name: many, match: {kind: delete}, effect: ask, approvals: 9}""")
    deploy = Action(kind="deploy", target="<i>\u202e")
    unused, deferred, refused = (acts.ask(key=key) for key in "abc")
    acts.decide(unused), acts.decide(deferred, "defer", reason="Later")
    acts.decide(refused, "reject", reason="No")
    later(minutes=61)
    acts.amend(acts.ask(key="d", editable=["subject"]), {"subject": "Hi"})
    acts.decide(acts.ask(deploy, summary="<b>{0}</b>"), by="cy")
    acts.ask(Action(kind="delete", target="all"), expires_in=600)
    mail = "Send a note bot · mail/ops"
    assert rows(ben, "/?view=team") == [
        "send just now Send a note written before a person amended it bot · mail/ops",
        "deploy 1 of 2 approvals just now <b>{0}</b> bot · <i> U+202E ops",
        "delete quorum cannot be met 10 min left Send a note bot · all",
    ]
    assert rows(ben, "/?view=deferred") == [f"send back in 3 h {mail}"]
    assert sorted(rows(ben, "/?view=decided")) == [
        f"send expired approved, never used just now {mail}",
        f"send rejected 61 min ago {mail}",
        f"send superseded just now {mail}",
    ]


def test_a_gate_says_so_while_an_approval_would_not_be_acted_on(ben):
    acts.ask()
    assert "Nothing that you approve" not in text(ben.get("/"))
    ben.post("/agents/stop/")
    assert "Nothing that you approve is done until" in text(ben.get("/"))


def test_an_expired_gate_stays_in_the_audit(ben, later):
    gate = acts.ask(expires_in=60)
    later(minutes=2)
    assert (listed(ben, "/"), listed(ben, "/?view=decided")) == ([], [gate])
    assert "Sayso let it expire" in text(ben.get(f"/ledger/?gate={gate}"))


@pytest.mark.parametrize(
    ("kind", "params", "shown"),
    [
        (
            "payment",
            PAY.params | {"to": "card", "fee": 1},
            "Pay1240.50 EURTocardTargetx Also (1)fee1",
        ),
        ("payment", {"amount": "1,240", "currency": "EUR"}, "Amount1,240CurrencyEURTargetx"),
        ("send", {"to": ["a", "b"], "bcc": "c", "body": "Hi"}, "ToabBcccBodyHiTargetx"),
        ("read", {"argv": ["rm", "a b"], "cwd": "/"}, "Runrm 'a b'In/Targetx"),
        ("push", {"commit": "abc", "atomic": True}, "CommitabcTargetx Also (1)atomictrue"),
        ("odd", {"amount": 5}, "KindoddTargetx Params (1)amount5"),
    ],
)
def test_an_action_reads_as_what_it_is(ben, kind, params, shown):
    gate = acts.ask(Action(kind=kind, target="x", params=params))
    assert shown in text(ben.get(f"/gates/{gate}/"))


NAMES = ["amount", "currency", "to", "body", "argv", "command", "files", "cwd", "branch", "x"]


@given(
    st.sampled_from(["payment", "send", "push", "other"]),
    st.dictionaries(st.sampled_from(NAMES), st.sampled_from(["{}", "[{}]", "{{k: {}}}"])),
)
def test_a_reading_leaves_no_param_out(kind, shapes):
    make = {"{}": str, "[{}]": lambda v: [v], "{{k: {}}}": lambda v: {"k": v}}
    params = {name: make[shape](f"<{name}>") for name, shape in shapes.items()}
    rows, rest = readings.read(Action(kind=kind, target="t", params=params))
    shown = "".join([*(value for _, value in rows), *(markup.literal(value) for _, value in rest)])
    assert [shown.count(f"&lt;{name}&gt;") for name in params] == [1] * len(params)


@given(
    st.text("ab \t'\"<&#/*\\1\r\u202e`", max_size=30),
    st.sampled_from(["py", "js", "md", "html", "sh"]),
)
def test_highlighting_changes_only_the_colours(line, suffix):
    def drawn(marked):
        plain = html.unescape(re.sub(r"<[^>]*>", "", marked))
        return re.sub(r"(U\+....) ×(\d+)", lambda run: run[1] * int(run[2]), plain)

    assert drawn(highlighted(line, f"a.{suffix}")) == drawn(markup.exact(line))


def test_code_is_highlighted():
    assert highlighted("return 1 # <b>", "a/b.py") == (
        '<span class="k">return</span> <span class="n">1</span> <span class="c"># &lt;b&gt;</span>'
    )


def test_earlier_decisions_are_shown_with_what_changed(ben):
    def refund(amount):
        return Action(kind="refund", target="orders/1", params={"amount": amount, "to": "card"})

    acts.decide(acts.ask(refund("99")), "reject", by="cy", reason="Too much")
    acts.decide(done := acts.ask(refund("9")), by="ana", reason="Fair")
    acts.redeem(done, refund("9"))
    page = text(ben.get(f"/gates/{acts.ask(refund('9'))}/"))
    assert 'by cy: “Too much” See gate 1 What changed sinceamount"99" → "9"' in page
    assert "by ana: “Fair” This same action was done already" in page


def test_routine_gates_are_approved_together_each_with_its_own_entry(ben, verified):
    first, second, gone, put_off, risky = *(acts.ask(key=key) for key in "abce"), acts.ask(PAY)
    ticked = re.findall(r'name="gate" value="([^"]+)"', ben.get("/gates/routine/").text)
    assert [int(value.split()[0]) for value in ticked] == [first, second, gone, put_off]
    acts.decide(gone, "reject", by="cy", reason="No")
    acts.decide(put_off, "defer", by="cy", reason="Fraud? Wait")
    late = acts.ask(key="d")
    form = {"gate": [*ticked, f"{risky} {PAY.digest} 99"], "reason": "All fine", "confirm": "yes"}
    page = text(ben.post("/gates/routine/", form), 409)
    assert "You approved 2 gates" in page
    assert f"Gate {gone} is rejected" in page
    assert f"Gate {put_off} was not approved. Meanwhile cy chose to defer" in page
    assert f"Gate {risky} has to be decided by itself" in page
    assert [acts.state(gate) for gate in (risky, late)] == ["pending"] * 2
    assert list(Decision.objects.filter(bulk=True).values_list("gate", flat=True)) == [
        first,
        second,
    ]


def test_one_approval_releases_one_gate(ben):
    first, twin = acts.ask(key="a"), acts.ask(key="b")
    decide(ben, first)
    assert acts.refusal(twin) == "pending"


def test_an_amendment_keeps_types_and_untouched_text(ben, bot, verified):
    params = {"n": 5, "body": "\na\r\nb", "tags": ["x"]}
    gate = acts.ask(Action(kind="note", target="t", params=params), editable=[*params])
    form = {"param-0": "4.5", "param-1": "\r\na\r\nb", "param-2": '["x"]', "why": "Less"}
    for wrong, message in (('"4"', "keep its type"), ("true", "keep its type"), ("4,5", "JSON")):
        refused = post(ben, gate, "amend", **form | {"param-0": wrong})
        assert message in text(refused, 422)
        assert f"\n{html.escape(wrong)}</textarea>" in refused.text
    page = text(post(ben, gate, "amend", **form))
    assert "Amended by ben from gate 1: “Less”n5 → 4.5" in page
    successor = bot.get(f"/gates/{gate}").json()["successor"]
    assert bot.get(f"/gates/{successor}").json()["action"]["params"] == params | {"n": 4.5}


def test_only_params_can_be_marked_editable(bot):
    asked = {"action": PAY.model_dump(), "summary": "Refund", "editable": ["amout"]}
    assert "`amout`, which is not in" in bot.post("/gates", asked).json()["detail"]


def test_revoking_assigning_commenting_and_following_up(ben, signed_in, later, verified):
    gate, unused = acts.ask(key="a"), acts.ask(key="b")
    assert "ben has it" in text(post(ben, gate, "assign", to="user:ben"))
    assert "ben got gate 1" in text(post(signed_in("cy"), gate, "assign", to="user:cy"), 409)
    assert "ben: <i>Sure?" in text(post(ben, gate, "comment", comment="<i>Sure?"))
    for move in ("assign", "comment", "revoke", "amend", "note"):
        assert post(signed_in("audrey"), gate, move, comment="x").status_code == 403
    acts.decide(gate), acts.decide(unused)
    assert "This gate is revoked" in text(post(ben, gate, "revoke", reason="Oops"))
    later(hours=2)
    assert "1 gate to follow up" in text(ben.get("/"))
    assert "the agent never acted on it" in text(ben.get("/?view=follow"))
    post(ben, unused, "note")
    assert "to follow up" not in text(ben.get("/"))


def test_a_deferral_until_a_time_is_in_the_viewers_zone(ben):
    gate = acts.ask(expires_in=5 * 86400)
    then = (datetime.now(UTC) + timedelta(days=2)).replace(
        hour=0, minute=0, second=0, microsecond=0
    )
    assert "Choose the time" in text(decide(ben, gate, "defer", reason="x", until="time"), 422)
    ben.cookies["zone"] = "Asia/Tokyo"
    decide(ben, gate, "defer", reason="x", until="time", time=f"{then:%Y-%m-%d}T09:00")
    assert gates.present(gate).resumes_at == then
    ben.cookies["zone"] = "../../etc/passwd"
    assert ben.get("/").status_code == 200


@pytest.mark.sqlite
def test_a_push_is_sent_back_and_returns_with_what_changed(job, ben):
    run = job('echo "x = $SAYSO_ATTEMPT" > app.py').run()
    assert "Only the rejection of a run" in text(decide(ben, acts.ask(), "rework", reason="x"), 422)
    assert "You sent back gate 1" in text(decide(ben, 1, "rework", HTMX, reason="Make it 2"))
    page = text(ben.get(f"/gates/{run.run().gate.story.gate}/"))
    assert re.search(
        "What changed since gate 1 was sent back.*-x = 1.*\\+x = 2.*The whole change", page
    )
    assert records.of(stories.load(1)).rework
