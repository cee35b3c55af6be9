"""The real frameworks and a real server, with scripts for models."""

import asyncio
import runpy
import sys
from decimal import Decimal
from typing import TypedDict

import pytest

import sayso

pytestmark = pytest.mark.postgres
CALLS = {"a": {"order": 1, "amount": "5.00"}, "b": {"order": 2, "amount": "7.00"}}
OPTIONS = {"target": "orders/{order}", "editable": ["amount"], "timeout": 60}
THREAD = {"configurable": {"thread_id": "t"}}


def langgraph(function):
    """Each of these gives a function that plays one turn of CALLS, and can play it again."""
    from langchain_core.messages import AIMessage
    from langchain_core.tools import tool
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode

    from sayso.frameworks.langgraph import aresume, gated

    tools = ToolNode(
        [tool(gated("payment", **OPTIONS)(function))], handle_tool_errors=sayso.NotApproved
    )

    async def act_then_crash(state):
        messages = (await tools.ainvoke(state))["messages"]
        raise InterruptedError({message.tool_call_id: message.content for message in messages})

    builder = StateGraph(MessagesState).add_node("tools", act_then_crash).add_edge(START, "tools")
    graph = builder.compile(checkpointer=InMemorySaver())
    calls = [{"name": "refund", "args": args, "id": name} for name, args in CALLS.items()]
    inputs = iter([{"messages": [AIMessage("", tool_calls=calls)]}, None])

    async def turn():
        try:
            await graph.ainvoke(next(inputs), THREAD)
            while True:
                await aresume(graph, THREAD)
        except InterruptedError as crash:
            return crash.args[0]

    return turn


def openai_agents(function):
    from agents import Agent, RunConfig, Runner
    from agents.testing import ScriptedModel, assistant_message, function_call

    from sayso.frameworks.openai_agents import gated_tool

    refund = gated_tool("payment", **OPTIONS)(function)

    async def turn():
        calls = [function_call("refund", args, call_id=name) for name, args in CALLS.items()]
        model = ScriptedModel([calls, [assistant_message("Done")]])
        agent = Agent(name="Support", model=model, tools=[refund])
        result = await Runner.run(agent, "Go", run_config=RunConfig(tracing_disabled=True))
        outputs = [item for item in result.new_items if item.type == "tool_call_output_item"]
        return {item.raw_item["call_id"]: item.output for item in outputs}

    return turn


def pydantic_ai(function):
    from pydantic_ai import Agent, FunctionToolset
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from sayso.frameworks.pydantic_ai import gated_toolset

    def script(messages, _):
        calls = [ToolCallPart("refund", args, name) for name, args in CALLS.items()]
        return ModelResponse(calls if len(messages) == 1 else [TextPart("Done")])

    tools = gated_toolset(FunctionToolset([function]), "payment", **OPTIONS)
    agent, saved = Agent(FunctionModel(script), toolsets=[tools]), []

    async def turn():
        result = await agent.run(None if saved else "Go", message_history=saved[:2])
        saved[:] = result.all_messages()
        return {part.tool_call_id: part.content for part in saved[2].parts}

    return turn


@pytest.mark.parametrize("framework", [langgraph, openai_agents, pydantic_ai])
def test_parallel_calls_amended_rejected_and_replayed(console, background, framework):
    paid = []

    async def refund(order: int, amount: Decimal, note: str = "none") -> str:
        """Refund an order."""
        paid.append((order, amount, note))
        return f"Refunded {amount}"

    turn = framework(refund)
    running = background(asyncio.run, turn())
    gates = {gate["action"]["target"]: gate for gate in console.pending(2)}
    assert gates["orders/2"]["action"]["params"] == {"order": 2, "amount": "7.00", "note": "none"}
    assert paid == []
    console.reject("Not that one", gates["orders/1"])
    console.amend(amount="6.00")
    console.approve()
    answers = running.result(60)
    assert "rejected by ben: Not that one" in answers["a"]
    assert (answers["b"], paid) == ("Refunded 6.00", [(2, Decimal("6.00"), "none")])

    assert background(asyncio.run, turn()).result(60) == answers
    assert (len(paid), len(console.gates())) == (1, 3)


def test_a_node_that_is_run_again_on_each_resume_acts_once_per_call(console):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import Command

    from sayso.frameworks.langgraph import gated, resume

    class State(TypedDict):
        total: Decimal

    paid = []

    @gated("payment")
    def pay(amount: Decimal) -> Decimal:
        paid.append(amount)
        return amount

    builder = StateGraph(State).add_edge(START, "pay")
    builder.add_node("pay", lambda _: {"total": pay(Decimal(1)) + pay(Decimal(2))})
    graph = builder.compile(checkpointer=InMemorySaver())
    graph.invoke({"total": 0}, THREAD)
    assert resume(graph, THREAD) is None
    assert "__interrupt__" in graph.invoke(Command(resume="approved"), THREAD)
    assert paid == []
    console.approve()
    assert "__interrupt__" in resume(graph, THREAD)
    console.approve()
    assert (resume(graph, THREAD), paid) == ({"total": 3}, [1, 2])
    assert "__interrupt__" in graph.invoke({"total": 0}, THREAD)


def test_an_interrupt_does_not_cut_off_a_call_beside_it(console, background):
    from langchain_core.messages import AIMessage
    from langchain_core.tools import tool
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode

    from sayso.frameworks.langgraph import gated

    @tool
    @gated("read")
    async def look() -> str:
        """Allowed at once, and not over until after the other call has asked."""
        await asyncio.to_thread(console.pending)
        return str(await asyncio.to_thread(console.states))

    @tool
    @gated("send")
    async def mail() -> None:
        """Has to wait."""

    builder = StateGraph(MessagesState).add_node("tools", ToolNode([look, mail]))
    graph = builder.add_edge(START, "tools").compile(checkpointer=InMemorySaver())
    calls = [{"name": name, "args": {}, "id": name} for name in ("look", "mail")]
    run = graph.ainvoke({"messages": [AIMessage("", tool_calls=calls)]}, THREAD)
    assert "__interrupt__" in background(asyncio.run, run).result(60)
    assert sorted(console.states()) == [("pending", None), ("redeemed", "succeeded")]


@pytest.fixture
def example(checkout, tmp_path, monkeypatch, background):
    monkeypatch.chdir(tmp_path)

    def start(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        return background(runpy.run_path, str(checkout / "examples" / name), run_name="__main__")

    return start


@pytest.mark.parametrize("name", ["openai_agents_refunds.py", "pydantic_ai_refunds.py"])
def test_the_examples_that_wait(console, example, capsys, name):
    running = example(name)
    console.approve()
    running.result(60)
    assert capsys.readouterr().out == "Refunded 1240.00 on order 88213.\n"


def test_the_example_that_exits_and_is_resumed(console, example, capsys):
    example("langgraph_refunds.py", "start").result(60)
    example("langgraph_refunds.py", "resume").result(60)
    assert capsys.readouterr().out == f"Waiting at {console.approve()['url']}\n"
    example("langgraph_refunds.py", "resume").result(60)
    assert capsys.readouterr().out == "Refunded 1240.00 on order 88213.\n"
