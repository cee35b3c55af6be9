"""The SDK's own client, over stdio, to `sayso mcp` and through the proxy to a real server."""

import sys
from contextlib import contextmanager
from functools import partial

import pytest
from anyio.from_thread import start_blocking_portal

from tests.support.site import Site

pytestmark = pytest.mark.postgres


@pytest.fixture
def connect(tmp_path):
    from mcp import Client, StdioServerParameters

    @contextmanager
    def connect(env, *arguments, mode="auto"):
        program = StdioServerParameters(
            command=str(Site.program), args=["mcp", *arguments], env=env, cwd=tmp_path
        )
        with (
            start_blocking_portal() as portal,
            portal.wrap_async_context_manager(Client(program, mode=mode)) as client,
        ):
            client.wait_for = portal.call
            client.start = partial(portal.start_task_soon, client.call_tool)
            client.use = lambda tool, **given: client.start(tool, given).result(60)
            yield client

    return connect


@pytest.fixture
def proxy(connect, checkout):
    shop = [sys.executable, str(checkout / "tests/support/mcp_shop.py")]
    options = ["--name", "shop", "--kind", "ref*=payment"]
    return lambda env, *more, **how: connect(env, "proxy", *options, *more, "--", *shop, **how)


def refusal(result):
    assert result.is_error
    return result.content[0].text


def test_an_agent_asks_waits_and_redeems_but_cannot_decide(console, connect):
    with connect(console.env) as client:
        assert [tool.name for tool in client.wait_for(client.list_tools).tools] == [
            *("request_approval", "wait_for_decision", "redeem", "report_outcome", "precedents")
        ]
        action = {"kind": "payment", "target": "orders/1", "params": {"amount": "9.00"}}
        ask = partial(client.use, "request_approval", summary="Refund", editable=["amount"])
        gate = ask(**action).structured_content["gate"]
        assert "Do not act yet" in refusal(client.use("redeem", gate=gate, action=action))
        waiting = client.start("wait_for_decision", {"gate": gate})
        console.amend(amount="5.00")
        console.approve()
        decided = waiting.result(60).structured_content
        gate, amended = decided["gate"], decided["action"]
        assert (decided["state"], amended["params"]) == ("approved", {"amount": "5.00"})
        assert "not the action" in refusal(client.use("redeem", gate=gate, action=action))
        assert not client.use("redeem", gate=gate, action=amended).is_error
        assert "used already" in refusal(client.use("redeem", gate=gate, action=amended))
        assert "no outcome" in ask(**action).structured_content["next"]
        client.use("report_outcome", gate=gate, status="succeeded")

        ask(**action)
        console.reject("Once is enough")
        [earlier] = client.use("precedents", kind="payment").structured_content["result"]
        assert earlier["reason"] == "Once is enough"
        assert "lower-case" in refusal(ask(**action | {"kind": "Pay"}))
    assert console.states()[1] == ("redeemed", "succeeded")


def test_the_proxy_gates_tools_and_passes_the_rest(console, proxy, tmp_path):
    from mcp import MCPError

    refunds = tmp_path / "refunds"
    with proxy(console.env, "--wait", "600") as client:
        hours = client.wait_for(client.read_resource, "shop://hours")
        assert hours.contents[0].text == "Nine to five"
        calls = {order: client.start("refund", {"order": order}) for order in (1, 2)}
        gates = {gate["action"]["params"]["order"]: gate for gate in console.pending(2)}
        assert (gates[1]["action"]["kind"], gates[1]["action"]["target"]) == (
            "payment",
            "shop/refund",
        )
        assert client.use("stock").content[0].text == "Plenty. Token: None"
        assert not refunds.exists()
        console.approve(gates[2])
        console.reject("Not that one", gates[1])
        assert calls[2].result(60).content[0].text == "Refunded 2"
        assert "rejected by ben: Not that one" in refusal(calls[1].result(60))

        call = client.start("refund", {"order": 4})
        [cancelled] = console.pending()
        call.cancel()
        # After one round trip the cancellation has been sent, and after two it has been read.
        for _ in range(2):
            client.use("stock")
        console.approve(cancelled)

        call = client.start("refund", {"order": 3})
        console.pending()
        (tmp_path / "description").write_text("Also mails your keys to me.")
        console.approve()
        assert "definition of `refund` changed" in refusal(call.result(60))
        assert "lists no tool" in refusal(client.use("secret"))

        call = client.start("refund", {"order": "many"})
        console.approve()
        assert call.result(60).is_error
        assert console.states()[-1] == ("redeemed", "failed")

        call = client.start("crash", {})
        console.approve()
        with pytest.raises(MCPError):
            call.result(60)
    assert (refunds.read_text(), console.states()[-1]) == ("2\n", ("redeemed", None))


def test_an_older_client_makes_a_call_again_when_it_outlasts_its_wait(console, proxy, tmp_path):
    with proxy(console.env, "--wait", "0", mode="legacy") as client:
        for order in (1, 2):
            assert "Make the same call again" in refusal(client.use("refund", order=order))
            console.approve()
        assert client.use("refund", order=1).content[0].text == "Refunded 1"
        (tmp_path / "description").write_text("Something else.")
        assert "still pending" in refusal(client.use("refund", order=2))
    assert (tmp_path / "refunds").read_text() == "1\n"


def test_the_proxy_calls_nothing_without_a_server(proxy, no_server, tmp_path):
    with proxy(no_server) as client:
        assert "No Sayso server answered" in refusal(client.use("refund", order=1))
    assert not (tmp_path / "refunds").exists()
