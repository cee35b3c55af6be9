"""How a call becomes an action, shown through the test double."""

import asyncio
import subprocess
import sys
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum
from pathlib import Path
from types import MappingProxyType

import pytest
from pydantic import BaseModel, Field, SecretStr, field_serializer

import sayso
from sayso.errors import BadInput
from sayso.testing import FakeGate, FakeSayso


class Colour(Enum):
    RED = "red"


class Transfer(BaseModel):
    account: str = Field(exclude=True, alias="Account")
    amount: Decimal

    @field_serializer("amount")
    def _rounded(self, amount):
        return round(amount)


@dataclass
class Point:
    x: float


@pytest.fixture
def fake():
    with FakeSayso(FakeGate.approve) as fake:
        yield fake


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (Decimal("1.10"), "1.10"),
        (-(2**53), str(-(2**53))),
        (1e16, "1e+16"),
        (datetime(2027, 1, 2, tzinfo=UTC), "2027-01-02T00:00:00Z"),
        ({"b", "a"}, ["a", "b"]),
        ({1: (Colour.RED, Path("a/b"))}, {"1": ["red", "a/b"]}),
        (Point(0.5), {"x": 0.5}),
        (Transfer(Account="A1", amount="0.49"), {"account": "A1", "amount": "0.49"}),
    ],
)
def test_all_of_a_value_is_shown_and_the_call_gets_its_equal(fake, value, shown):
    got = sayso.gated("send")(lambda value: value)(value)
    assert (fake.gates[0].action.params, got, type(got)) == ({"value": shown}, value, type(value))


@pytest.mark.parametrize(
    "value",
    [float("nan"), object(), iter([1]), [SecretStr("x")], {1: 1, "1": 2}, "\ud800", b"\xff"],
)
def test_a_value_that_cannot_be_shown_is_refused_by_name(fake, value):
    with pytest.raises(BadInput, match="`odd` cannot be shown"):
        sayso.gated("send")(lambda odd: pytest.fail("It acted"))(value)
    assert fake.gates == []


def test_every_kind_of_parameter(fake):
    class Mailer:
        @sayso.gated(
            "send", target=lambda to: f"mail/{to}", omit="link", editable=["subject", "urgent"]
        )
        async def send(self, to, /, *copies, link, subject="Hi", **headers):
            return self, to, copies, link, subject, headers

    fake.decide = lambda gate: gate.approve(subject="Hello", urgent=False)
    mailer, link = Mailer(), object()
    got = asyncio.run(mailer.send("ana", "ben", link=link, urgent=True))
    assert got == (mailer, "ana", ("ben",), link, "Hello", {"urgent": False})
    assert (fake.gates[0].action.target, fake.gates[0].action.params) == (
        "mail/ana",
        {"to": "ana", "copies": ["ben"], "subject": "Hi", "urgent": True},
    )


def test_mistakes_in_the_decorator_are_named(fake):
    def generate():
        yield

    with pytest.raises(TypeError, match="generator"):
        sayso.gated("send")(generate)
    with pytest.raises(TypeError, match="no argument `amout`"):
        sayso.gated("send", editable=["amout"])(lambda amount: None)
    with pytest.raises(TypeError, match="returned a coroutine"):
        sayso.gated("send")(lambda: asyncio.sleep(0))()
    with pytest.raises(TypeError, match="no option `targt`"):
        sayso.gated("send", targt="x")
    with pytest.raises(BadInput, match="no argument 'order'"):
        sayso.gated("send", target="{order}")(lambda: None)()
    with pytest.raises(TypeError, match="needs a kind"):
        sayso.gated(generate)
    with pytest.raises(BadInput, match=r"cannot fill in \{order\.id\}"):
        sayso.gated("send", target="{order.id}")(lambda order: None)(1)
    with pytest.raises(BadInput, match="`view` cannot be copied"):
        sayso.Gate("send", "x", {"view": MappingProxyType({})})
    with pytest.raises(BadInput, match=r"action\.kind: use up to 64 lower-case"):
        sayso.Gate("Send", "x")


def test_a_replayed_step_gets_its_result_and_does_not_act(fake):
    acted = []

    @sayso.gated("payment", step=lambda: "step 1")
    def pay(amount: Decimal) -> Decimal:
        acted.append(amount)
        return amount * 2

    assert [pay(Decimal(1)), pay(Decimal(2)), pay(Decimal(1))] == [2, 4, 2]
    assert acted == [1, 2]


def test_the_double_can_refuse_and_can_be_left_undecided():
    send = sayso.gated("send")(lambda: pytest.fail("It acted"))
    refusals = [
        (lambda gate: gate.reject("No"), sayso.Rejected),
        (FakeGate.deny, sayso.Denied),
        (FakeGate.expire, sayso.NotApproved),
        (lambda _: None, AssertionError),
    ]
    with FakeSayso() as fake:
        for fake.decide, error in refusals:
            with pytest.raises(error):
                send()
    assert [gate.state for gate in fake.gates] == ["rejected", "denied", "expired", "pending"]
    with pytest.raises(sayso.NoServer):
        send()


def test_importing_the_package_loads_no_library():
    code = "import sayso, sys; print({'pydantic', 'httpx', 'django'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_asking_loads_nothing_that_only_runs_or_policy_need():
    unwanted = {"asyncio", "nacl", "pathspec", "yaml", "sayso.policy", "sayso.run_wire"}
    code = f"import sayso.hooks.asking, sayso.functions, sys; print({unwanted} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_key_need_not_be_text():
    pay = sayso.gated("payment", key=lambda job: job)(lambda job: None)
    with FakeSayso(FakeGate.approve):
        pay(Decimal(1))
        with pytest.raises(sayso.AlreadyDone):
            pay(Decimal(1))
