"""`@sayso.gated` and `sayso.Gate`, against a real server."""

import asyncio
import json
import subprocess
import sys
from datetime import date
from decimal import Decimal
from http.server import BaseHTTPRequestHandler
from uuid import UUID

import httpx
import pytest
from pydantic import BaseModel

import sayso
from sayso.errors import Refused
from tests.support import acts, mock_model
from tests.support.services import eventually

pytestmark = pytest.mark.postgres


class Payee(BaseModel):
    id: UUID
    since: date


ANA = Payee(id=UUID(int=7), since=date(2024, 2, 29))


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(paid):
    def make(**options):
        @sayso.gated("payment", **{"target": "orders/{order}", "timeout": 60} | options)
        def refund(order: int, amount: Decimal, to: Payee = ANA):
            paid.append((order, amount, to))
            return "sent"

        return refund

    return make


def test_it_runs_only_after_approval_with_the_same_values(console, background, refund, paid):
    call = background(refund(), 2**63, Decimal("12.50"))
    [gate] = console.pending()
    assert gate["action"] == {
        "kind": "payment",
        "target": f"orders/{2**63}",
        "params": {
            "order": str(2**63),
            "amount": "12.50",
            "to": {"id": str(ANA.id), "since": "2024-02-29"},
        },
    }
    assert paid == []
    console.approve()
    assert (call.result(), paid) == ("sent", [(2**63, Decimal("12.50"), ANA)])
    assert console.states() == [("redeemed", "succeeded")]


def test_a_rejection_raises_with_the_reason(console, background, refund, paid):
    call = background(refund(), 1, Decimal(5))
    console.reject("Refunded last week")
    with pytest.raises(sayso.Rejected, match="rejected by ben: Refunded last week") as raised:
        call.result()
    assert (raised.value.by, raised.value.reason, paid) == ("ben", "Refunded last week", [])


def test_policy_allows_and_denies_each_call(console, refund, paid):
    look = sayso.gated("read")(lambda name: name.upper())
    assert [look("a"), look("a"), look("a")] == ["A"] * 3
    for _ in range(2):
        with pytest.raises(sayso.Denied, match="frozen"):
            refund(target="frozen/{order}")(1, Decimal(5))
    assert paid == []
    assert console.states() == [("redeemed", "succeeded")] * 3 + [("denied", None)] * 2


def test_it_calls_with_the_last_of_several_amendments(console, background, refund, paid):
    call = background(refund(editable=["amount", "to"]), 1, Decimal("99.00"))
    console.amend(amount="50.00")
    console.amend(amount="10.00", to={"id": str(UUID(int=8)), "since": "2025-01-01"})
    console.approve()
    call.result()
    assert paid == [(1, Decimal("10.00"), Payee(id=UUID(int=8), since=date(2025, 1, 1)))]


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"amount": "ten"}, "does not fit its type"),
        ({"amount": "1_000"}, "would turn into|does not fit"),
        ({"order": 2}, "are for orders/2, not orders/1"),
    ],
)
def test_an_amendment_that_would_not_run_as_shown(console, background, refund, paid, changes, why):
    call = background(refund(editable=["order", "amount"]), 1, Decimal(5))
    console.amend(**changes)
    console.approve()
    with pytest.raises(sayso.NotApproved, match=why):
        call.result()
    assert (paid, console.states()[-1]) == ([], ("withdrawn", None))


def test_arguments_that_change_during_the_wait_are_not_used(console, background):
    names = ["ana"]
    call = background(sayso.gated("send", timeout=60)(lambda to: list(to)), names)
    console.pending()
    names.append("everybody")
    console.approve()
    assert call.result() == ["ana"]


def test_a_restarted_agent_finds_its_gate_amended_and_approved(console, refund, paid):
    call = refund(timeout=0, editable="amount")
    for _ in range(2):
        with pytest.raises(sayso.StillPending):
            call(1, Decimal(5))
    console.amend(amount="4")
    console.approve()
    sayso.gated("read")(lambda: None)()
    call(1, Decimal(5))
    assert (paid, len(console.gates())) == ([(1, 4, ANA)], 3)
    with pytest.raises(sayso.StillPending):
        call(1, Decimal(5))


def test_an_approval_is_for_one_function(console):
    def refund(order): ...
    def charge(order): ...

    for function in (refund, charge):
        with pytest.raises(sayso.StillPending):
            sayso.gated("payment", target="orders/1", timeout=0)(function)(1)
        console.approve()
    assert console.states() == [("approved", None)] * 2


def test_a_revoked_approval_does_not_run(console, refund, paid):
    call = refund(timeout=0, key="refund {order}")
    with pytest.raises(sayso.StillPending):
        call(1, Decimal(5))
    acts.revoke(console.approve()["id"], reason="Wrong order")
    with pytest.raises(sayso.Rejected, match="revoked by ben: Wrong order"):
        call(1, Decimal(5))
    assert paid == []


def test_an_agent_killed_while_acting_does_not_act_again(console):
    dies = "import os, sayso\nwith sayso.Gate('read', 'x'): os._exit(9)"
    assert subprocess.run([sys.executable, "-c", dies]).returncode == 9
    with sayso.Gate("read", "something else"):
        pass
    with pytest.raises(sayso.OutcomeUnknown) as raised, sayso.Gate("read", "x"):
        pytest.fail("It acted again")
    console.server.site.sayso("outcome", raised.value.gate.id, "failed", **console.env)
    with sayso.Gate("read", "x") as approval:
        assert approval.gate.id != raised.value.gate.id


def test_a_key_means_once_ever(console):
    with sayso.Gate("read", "x", key="job é\n1"):
        pass
    with pytest.raises(sayso.AlreadyDone, match="succeeded"):
        sayso.Gate("read", "x", key="job é\n1").__enter__()
    with pytest.raises(Refused, match="another action"):
        sayso.Gate("read", "y", key="job é\n1").__enter__()


def test_a_failure_is_reported_and_an_interruption_is_not(console):
    for error in (OSError("No disk"), KeyboardInterrupt()):
        with pytest.raises(type(error)), sayso.Gate("read", type(error).__name__):
            raise error
    outcomes = [gate["outcome"] for gate in console.gates()]
    assert outcomes == [{"status": "failed", "detail": "OSError: No disk"}, None]


def test_identical_calls_at_once_spend_one_approval_once(console, background):
    async def race():
        waiting = 0
        acted, everyone_tried = [], asyncio.Event()

        async def act():
            nonlocal waiting
            try:
                async with sayso.Gate("send", "x", key="one", timeout=60):
                    acted.append(1)
                    await everyone_tried.wait()
            except sayso.OutcomeUnknown:
                waiting += 1
                if waiting == 3:
                    everyone_tried.set()

        await asyncio.wait_for(asyncio.gather(*(act() for _ in range(4))), 60)
        return acted

    call = background(asyncio.run, race())
    console.approve()
    assert call.result() == [1]


def test_parallel_async_calls_get_their_own_answers(console, background):
    @sayso.gated("send", target="mail/{to}", timeout=60)
    async def mail(to: str):
        return f"to {to}"

    async def both():
        return await asyncio.gather(mail("ana"), mail("ben"), return_exceptions=True)

    call = background(asyncio.run, both())
    gates = {gate["action"]["target"]: gate for gate in console.pending(2)}
    console.approve(gates["mail/ben"])
    console.reject("Not her", gates["mail/ana"])
    first, second = call.result()
    assert (first.reason, second) == ("Not her", "to ben")


def test_it_rides_out_a_restart_of_the_server(console, background, refund, paid, caplog):
    call = background(refund(timeout=300), 1, Decimal(5))
    eventually(lambda: "Waiting for a decision at http" in caplog.text)
    console.server.stop()
    console.server.start()
    console.approve()
    assert (call.result(), len(paid), len(console.gates())) == ("sent", 1, 1)


def test_no_server_means_no_action(no_server, monkeypatch, refund, paid):
    for name, value in no_server.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(sayso.NoServer, match="No Sayso server answered at http://127"):
        refund()(1, Decimal(5))
    assert paid == []


@pytest.fixture
def meddler(console, monkeypatch):
    """A relay. `change(path, answer)` gives the body to send, or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            url = console.server.url + self.path
            answer = httpx.request(self.command, url, headers=dict(self.headers), content=body)
            if (changed := self.server.change(self.path, answer.json())) is not None:
                self.send_response(answer.status_code)
                self.end_headers()
                self.wfile.write(json.dumps(changed).encode())

        do_GET = do_POST

    with mock_model.serve(Handler) as server:
        monkeypatch.setenv("SAYSO_URL", f"http://{server.address}")
        yield server


def test_a_call_made_many_times_before_costs_no_more(console, meddler):
    calls = []
    meddler.change = lambda path, answer: calls.append(path) or answer
    look = sayso.gated("read")(lambda name: name)
    for name in "ababab":
        calls.clear()
        look(name)
        assert len(calls) == 4


def test_a_lost_answer_to_each_call_does_no_harm(console, meddler):
    lost = set()
    meddler.change = lambda path, answer: answer if path in lost else lost.add(path)
    assert sayso.gated("read")(lambda: "read")() == "read"
    assert (len(lost), console.states()) == (4, [("redeemed", "succeeded")])


@pytest.mark.parametrize(
    ("ending", "change"),
    [
        ("/gates", lambda _: "OK"),
        ("/gates", lambda gate: gate | {"action": {"kind": "read", "target": "other"}}),
        ("/redeem", lambda _: {}),
        ("/redeem", lambda gate: gate | {"state": "allowed"}),
        ("/redeem", lambda gate: gate | {"action": {"kind": "read", "target": "other"}}),
    ],
)
def test_an_odd_answer_means_no_action(meddler, monkeypatch, ending, change):
    monkeypatch.setenv("SAYSO_PATIENCE", "0")
    meddler.change = lambda path, answer: change(answer) if path.endswith(ending) else answer
    with pytest.raises(sayso.SaysoError, match="answered"), sayso.Gate("read", "x"):
        pytest.fail("It acted")


def test_an_outcome_that_cannot_be_recorded_does_not_hide_the_result(meddler, monkeypatch, caplog):
    monkeypatch.setenv("SAYSO_PATIENCE", "0")
    meddler.change = lambda path, answer: None if path.endswith("/outcome") else answer
    assert sayso.gated("read")(lambda: "read")() == "read"
    assert "was not recorded" in caplog.text


@pytest.mark.parametrize("setting", ["SAYSO_TOKEN", "SAYSO_URL"])
def test_a_wrong_setting_is_named(console, monkeypatch, setting):
    monkeypatch.setenv(setting, "localhost:1")
    with pytest.raises(sayso.SaysoError, match=setting), sayso.Gate("send", "x"):
        pytest.fail("It acted")
