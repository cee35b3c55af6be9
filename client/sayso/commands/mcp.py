import asyncio
from argparse import REMAINDER, ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path

from sayso.actions import Kind
from sayso.argv import runnable
from sayso.errors import BadInput, SaysoError
from sayso.schema import checked


def add_arguments(parser: ArgumentParser) -> None:
    proxy = parser.add_subparsers(dest="mode").add_parser(
        "proxy",
        usage="sayso mcp proxy [OPTIONS] -- SERVER...",
        help="put a gate before each tool of a stdio MCP server",
    )
    proxy.add_argument("--name", help="targets are NAME/TOOL; default: the program's name")
    proxy.add_argument(
        "--kind",
        action="append",
        default=[],
        metavar="TOOL=KIND",
        help="the kind of action for tools, such as 'refund_*=payment'; default: tool",
    )
    proxy.add_argument(
        "--wait",
        type=int,
        default=45,
        metavar="SECONDS",
        help="how long a call waits before telling the agent to call again; default: 45",
    )
    proxy.add_argument("server", nargs=REMAINDER, metavar="SERVER")


def handle(options: Namespace) -> int:
    if not find_spec("mcp"):
        raise SaysoError("`sayso mcp` needs the MCP SDK. Install Sayso with its `mcp` extra.")
    if options.mode is None:
        from sayso.mcp.tools import server

        server.run()
        return 0
    argv = runnable(options.server, "sayso mcp proxy -- python server.py")
    kinds = [_kind(given) for given in options.kind]
    from sayso.mcp import proxy

    name = options.name or Path(argv[0]).name
    asyncio.run(proxy.serve(proxy.Settings(argv, name, kinds, options.wait)))
    return 0


def _kind(given: str) -> tuple[str, str]:
    pattern, _, kind = given.rpartition("=")
    if not pattern:
        raise BadInput("--kind: write TOOL=KIND, such as 'refund_*=payment'.")
    return pattern, checked(Kind, kind, "--kind")
