"""An OpenAI Agents SDK agent whose refunds wait for a person. It needs `openai-agents`."""

import asyncio
import uuid
from decimal import Decimal

from agents import Agent, RunConfig, Runner
from agents.items import ToolCallOutputItem
from agents.testing import ScriptedModel, assistant_message, function_call

from sayso.frameworks.openai_agents import gated_tool


@gated_tool("payment", target="orders/{order}", editable=["amount"])
async def refund(order: int, amount: Decimal) -> str:
    """Refund an order."""
    return f"Refunded {amount} on order {order}."


async def main() -> None:
    # A script in place of a model's name.
    call = function_call("refund", {"order": 88213, "amount": "1240.00"}, call_id=uuid.uuid4().hex)
    model = ScriptedModel([[call], [assistant_message("Done.")]])
    agent = Agent(name="Support", model=model, tools=[refund])
    result = await Runner.run(agent, "Refund 88213.", run_config=RunConfig(tracing_disabled=True))
    print(*(item.output for item in result.new_items if isinstance(item, ToolCallOutputItem)))


if __name__ == "__main__":
    asyncio.run(main())
