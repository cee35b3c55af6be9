"""Gates in Pydantic AI."""

from dataclasses import dataclass
from typing import Any, TypeVar, Unpack

from pydantic_ai import RunContext
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

from sayso.errors import Stopped
from sayso.functions import Options, gated

Deps = TypeVar("Deps")


def gated_toolset(
    toolset: AbstractToolset[Deps], kind: str, **options: Unpack[Options]
) -> AbstractToolset[Deps]:
    """The same tools, each behind a gate that sees its arguments after they have been validated.
    The model is told why a call did not run."""
    return _Gated(toolset, kind, options)


@dataclass
class _Gated(WrapperToolset[Deps]):
    kind: str
    options: Options

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Deps], tool: ToolsetTool[Deps]
    ) -> Any:
        async def call(**approved: Any) -> Any:
            return await self.wrapped.call_tool(name, approved, ctx, tool)

        call.__name__ = call.__qualname__ = name
        step = f"{ctx.conversation_id} {ctx.tool_call_id}"
        try:
            return await gated(self.kind, step=lambda: step, **self.options)(call)(**tool_args)
        except Stopped as error:
            raise ToolFailed(f"Sayso did not let this run. {error}") from error
