"""A Pydantic AI agent whose refunds wait for a person. It needs the `pydantic-ai` extra."""

import asyncio
from decimal import Decimal

from pydantic_ai import Agent, FunctionToolset
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

from sayso.frameworks.pydantic_ai import gated_toolset


def refund(order: int, amount: Decimal) -> str:
    """Refund an order."""
    return f"Refunded {amount} on order {order}."


def script(messages: list[ModelMessage], _: AgentInfo) -> ModelResponse:
    """In place of a model's name."""
    if isinstance(last := messages[-1].parts[-1], ToolReturnPart):
        return ModelResponse([TextPart(str(last.content))])
    return ModelResponse([ToolCallPart("refund", {"order": 88213, "amount": "1240.00"})])


payments = gated_toolset(
    FunctionToolset([refund]), "payment", target="orders/{order}", editable=["amount"]
)
agent = Agent(FunctionModel(script), toolsets=[payments])

if __name__ == "__main__":
    print(asyncio.run(agent.run("Refund order 88213.")).output)
