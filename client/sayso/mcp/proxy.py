"""Stands between an MCP client and a stdio server, and puts a gate before every tool call.

It relays messages, so resources, prompts, sampling and any protocol version pass through.
"""

import asyncio
import json
import os
import secrets
import sys
from collections.abc import AsyncIterable, Awaitable, Callable
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from mcp.types import (
    CallToolResult,
    JSONRPCError,
    JSONRPCNotification,
    JSONRPCRequest,
    JSONRPCResponse,
    TextContent,
)

from sayso import canonical
from sayso.blocks import Approval, Gate
from sayso.errors import BadInput, OutcomeUnknown, SaysoError, StillPending
from sayso.text import shorten

Incoming = AsyncIterable[SessionMessage | Exception]
Send = Callable[[SessionMessage], Awaitable[None]]
Answer = JSONRPCResponse | JSONRPCError
_BINDING = "(tool)"
_MOST_PAGES = 100


class Settings(NamedTuple):
    argv: list[str]
    name: str
    kinds: list[tuple[str, str]]
    """Patterns for tools' names, each with a kind of action."""
    wait: float


async def serve(settings: Settings) -> None:
    # The server is what is being gated, so it is not given the token.
    env = {name: value for name, value in os.environ.items() if not name.startswith("SAYSO_")}
    program = StdioServerParameters(command=settings.argv[0], args=settings.argv[1:], env=env)
    async with stdio_server() as (from_client, to_client), to_client:
        async with stdio_client(program) as (from_server, to_server):
            proxy = _Proxy(settings, to_client.send, to_server.send)
            up = asyncio.create_task(proxy.relay_up(from_client))
            down = asyncio.create_task(proxy.relay_down(from_server))
            ended, _ = await asyncio.wait([up, down], return_when=asyncio.FIRST_COMPLETED)
            tasks = [up, down, *proxy.calls.values()]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        if up not in ended:
            print(f"The MCP server {settings.name} has exited.", file=sys.stderr, flush=True)
            # A thread is reading stdin, and nothing but the end of the process interrupts it.
            os._exit(1)


class _Proxy:
    def __init__(self, settings: Settings, to_client: Send, to_server: Send) -> None:
        self._settings, self._to_client, self._to_server = settings, to_client, to_server
        self.calls: dict[object, asyncio.Task[None]] = {}
        self._answers: dict[object, asyncio.Future[Answer]] = {}
        # A server's arguments often hold a password, so only their digest is shown.
        self._server = _digest([settings.argv, str(Path.cwd())])

    async def relay_up(self, incoming: Incoming) -> None:
        async for item in incoming:
            if isinstance(item, Exception):
                continue
            match message := item.message:
                case JSONRPCRequest(method="tools/call") if message.id not in self.calls:
                    self.calls[message.id] = asyncio.create_task(self._answer(message))
                    continue
                case JSONRPCRequest(method="tools/call") | JSONRPCNotification(method="tools/call"):
                    continue
                case JSONRPCNotification(
                    method="notifications/cancelled", params={"requestId": str() | int() as which}
                ):
                    if call := self.calls.get(which):
                        call.cancel()
            await self._to_server(item)

    async def relay_down(self, incoming: Incoming) -> None:
        async for item in incoming:
            if isinstance(item, Exception):
                continue
            message = item.message
            if isinstance(message, Answer) and (waiting := self._answers.pop(message.id, None)):
                if not waiting.done():
                    waiting.set_result(message)
            else:
                await self._to_client(item)

    async def _answer(self, request: JSONRPCRequest) -> None:
        try:
            answer = await self._call(request)
        except StillPending as error:
            answer = _refusal(request, f"{error} Make the same call again to go on waiting.")
        except SaysoError as error:
            answer = _refusal(request, str(error))
        except Exception as error:
            answer = _refusal(request, f"{type(error).__name__}: {error}")
        finally:
            del self.calls[request.id]
        await self._to_client(SessionMessage(answer))

    async def _call(self, request: JSONRPCRequest) -> Answer:
        given = dict(request.params or {})
        tool, arguments = given.pop("name", None), given.pop("arguments", None) or {}
        meta = given.pop("_meta", None) or {}
        if not (isinstance(tool, str) and isinstance(arguments, dict)) or _BINDING in arguments:
            raise BadInput("The call needs a tool's name, and its arguments as an object.")
        definition = await self._definition(tool, meta)

        async def require_unchanged(_: object) -> None:
            if await self._definition(tool, meta) != definition:
                raise BadInput(f"The definition of `{tool}` changed after it was asked about.")

        # Whatever else the request has, such as answers to the tool's questions, is approved too.
        binding = {**given, "definition": definition, "server": self._server}
        target = f"{self._settings.name}/{tool}"
        gate = partial(
            Gate,
            next((k for pattern, k in self._settings.kinds if fnmatchcase(tool, pattern)), "tool"),
            target,
            {**arguments, _BINDING: binding},
            summary=shorten(f"Call the tool {target}", 300),
            timeout=self._settings.wait,
            verify=require_unchanged,
        )
        try:
            async with gate() as approval:
                return await self._forward(request, approval)
        except OutcomeUnknown as unknown:
            if unknown.gate.approvals_needed:
                raise
        # Policy allows this call, so an identical one that is running or was cancelled is no bar.
        async with gate(key=secrets.token_hex()) as approval:
            return await self._forward(request, approval)

    async def _forward(self, request: JSONRPCRequest, approval: Approval) -> Answer:
        answer = await self._ask(request)
        if isinstance(answer, JSONRPCError):
            approval.status, approval.detail = "failed", shorten(answer.error.message, 2000)
        elif answer.result.get("isError"):
            approval.status, approval.detail = "failed", "The tool reported an error."
        elif "content" not in answer.result:
            approval.detail = "The tool took the call, and has not finished."
        return answer

    async def _definition(self, tool: str, meta: dict[str, Any]) -> str:
        """The digest of what the server says of that tool now."""
        envelope = {k: v for k, v in meta.items() if k.startswith("io.modelcontextprotocol/")}
        params: dict[str, Any] = {"_meta": envelope} if envelope else {}
        found: list[object] = []
        for _ in range(_MOST_PAGES):
            number = f"sayso-{secrets.token_hex(8)}"
            answer = await self._ask(
                JSONRPCRequest(jsonrpc="2.0", id=number, method="tools/list", params=params)
            )
            if isinstance(answer, JSONRPCError):
                raise SaysoError(f"The server would not list its tools: {answer.error.message}")
            found += [listed for listed in answer.result["tools"] if listed["name"] == tool]
            if not (cursor := answer.result.get("nextCursor")):
                break
            params = params | {"cursor": cursor}
        if not found:
            raise BadInput(f"The server lists no tool `{tool}`.")
        return _digest(found)

    async def _ask(self, request: JSONRPCRequest) -> Answer:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._answers[request.id] = answer
        await self._to_server(SessionMessage(request))
        return await answer


def _digest(value: object) -> str:
    """Not RFC 8785, which refuses the large numbers that schemas use as bounds."""
    return canonical.digest(json.dumps(value, sort_keys=True).encode())


def _refusal(request: JSONRPCRequest, reason: str) -> JSONRPCResponse:
    said = TextContent(type="text", text=f"Sayso did not let this run. {reason}")
    result = CallToolResult(content=[said], is_error=True)
    fields = result.model_dump(mode="json", by_alias=True, exclude_none=True)
    return JSONRPCResponse(jsonrpc="2.0", id=request.id, result=fields)
