"""A LangGraph agent whose refunds wait for a person, with no process running meanwhile.

    python langgraph_refunds.py start    # runs until the gate, and exits
    python langgraph_refunds.py resume   # continues each thread whose gate is decided

It needs the `langgraph` extra and langgraph-checkpoint-sqlite.
"""

import sys
import uuid
from decimal import Decimal

from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

import sayso
from sayso.frameworks.langgraph import gated, resume


@tool
@gated("payment", target="orders/{order}", editable=["amount"])
def refund(order: int, amount: Decimal) -> str:
    """Refund an order."""
    return f"Refunded {amount} on order {order}."


def model(state: MessagesState) -> MessagesState:
    """A script in place of `your_model.bind_tools([refund]).invoke(state["messages"])`."""
    last = state["messages"][-1]
    if last.type == "tool":
        return {"messages": [AIMessage(last.content)]}
    call = {"name": "refund", "args": {"order": 88213, "amount": "1240.00"}, "id": "call-1"}
    return {"messages": [AIMessage("", tool_calls=[call])]}


builder = StateGraph(MessagesState)
builder.add_node("model", model)
builder.add_node("tools", ToolNode([refund], handle_tool_errors=sayso.NotApproved))
builder.add_edge(START, "model")
builder.add_conditional_edges("model", tools_condition)
builder.add_edge("tools", "model")

if __name__ == "__main__":
    with SqliteSaver.from_conn_string("threads.db") as saver:
        graph = builder.compile(checkpointer=saver)
        if sys.argv[1:] == ["resume"]:
            threads = {saved.config["configurable"]["thread_id"] for saved in saver.list(None)}
            states = [resume(graph, {"configurable": {"thread_id": name}}) for name in threads]
        else:
            config = {"configurable": {"thread_id": str(uuid.uuid4())}}
            states = [graph.invoke({"messages": ["Refund order 88213."]}, config)]
    for state in filter(None, states):
        for pause in state.get("__interrupt__", []):
            print("Waiting at", pause.value["url"])
        if "__interrupt__" not in state:
            print(state["messages"][-1].content)
