"""Gates in the OpenAI Agents SDK."""

from collections.abc import Callable
from contextvars import ContextVar
from inspect import signature
from typing import Any, Unpack, get_origin, get_type_hints

from agents import FunctionTool, RunContextWrapper, default_tool_error_function, function_tool
from agents.tool_context import ToolContext

from sayso.blocks import names
from sayso.errors import SaysoError
from sayso.functions import Options, gated

_call: ContextVar[str] = ContextVar("tool call")


def gated_tool(
    kind: str, **options: Unpack[Options]
) -> Callable[[Callable[..., Any]], FunctionTool]:
    """In place of `@function_tool`. The gate sees the arguments after the SDK has validated them,
    and the model is told why a call did not run."""

    def decorate(function: Callable[..., Any]) -> FunctionTool:
        hints = get_type_hints(function)
        contexts = [
            name
            for name in list(signature(function).parameters)[:1]
            if (get_origin(hints.get(name)) or hints.get(name)) in (RunContextWrapper, ToolContext)
        ]
        shown: Options = {**options, "omit": [*names(options.get("omit", ())), *contexts]}
        tool = function_tool(
            gated(kind, step=_call.get, **shown)(function), failure_error_function=_explain
        )
        invoke = tool.on_invoke_tool

        async def invoke_as_a_step(context: ToolContext[Any], arguments: str) -> Any:
            token = _call.set(context.tool_call_id)
            try:
                return await invoke(context, arguments)
            finally:
                _call.reset(token)

        tool.on_invoke_tool = invoke_as_a_step
        return tool

    return decorate


def _explain(context: RunContextWrapper[Any], error: Exception) -> str:
    if isinstance(error, SaysoError):
        return f"Sayso did not let this run. {error}"
    return default_tool_error_function(context, error)
