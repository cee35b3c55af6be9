"""Gates in LangGraph. A wait is an interrupt, so it holds no process."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, Unpack, cast

from langchain_core.runnables import RunnableConfig
from langgraph.config import get_config
from langgraph.pregel import Pregel
from langgraph.types import Command, Interrupt, interrupt

from sayso import functions
from sayso.connections import Blocking, Concurrent, Connection, finish
from sayso.errors import SaysoError, StillPending
from sayso.functions import Arguments, Options, Result
from sayso.gates import Gates
from sayso.states import UNDECIDED

Graph = Pregel[Any, Any, Any, Any]
_running: dict[asyncio.Future[None], str] = {}
_nested = ContextVar("inside a gated call", default=False)


def gated(
    kind: str, **options: Unpack[Options]
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """For a tool, or a function that a node calls. The graph needs a checkpointer.

    What a thread is resumed with is ignored: only the server says whether the call may run."""

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        at_once: Options = {**options, "timeout": 0}
        attempt: Callable[..., Any] = functions.gated(kind, step=_step, **at_once)(function)

        @wraps(function)
        def blocking(*args: Any, **kwargs: Any) -> Any:
            while True:
                try:
                    return attempt(*args, **kwargs)
                except StillPending as pending:
                    _pause(pending)

        @wraps(function)
        async def concurrent(*args: Any, **kwargs: Any) -> Any:
            while True:
                try:
                    async with _beside_siblings():
                        return await attempt(*args, **kwargs)
                except StillPending as pending:
                    _pause(pending)

        wrapper = concurrent if inspect.iscoroutinefunction(function) else blocking
        return cast(Callable[Arguments, Result], wrapper)

    return decorate


def resume(graph: Graph, config: RunnableConfig) -> Any | None:
    """Continues the thread if a gate that it waits at is decided. Otherwise returns None."""
    command = finish(_continuation(Blocking(), graph.get_state(config).interrupts))
    return graph.invoke(command, config) if command else None


async def aresume(graph: Graph, config: RunnableConfig) -> Any | None:
    command = await _continuation(Concurrent(), (await graph.aget_state(config)).interrupts)
    return await graph.ainvoke(command, config) if command else None


@asynccontextmanager
async def _beside_siblings() -> AsyncIterator[None]:
    """A ToolNode ends as soon as one call raises or interrupts, and the program may then exit. So
    neither happens while another gated call of that node could be midway through its action."""
    loop, task = asyncio.get_running_loop(), _task()
    mine: asyncio.Future[None] = loop.create_future()
    outermost, token = not _nested.get(), _nested.set(True)
    _running[mine] = task
    try:
        try:
            yield
        finally:
            _nested.reset(token)
            del _running[mine]
            mine.set_result(None)
    except Exception:
        siblings = [f for f, of in list(_running.items()) if of == task and f.get_loop() is loop]
        if outermost and siblings:
            await asyncio.wait(siblings)
        raise


def _step() -> str:
    return f"{_task()} {get_config().get('metadata', {}).get('lc_tool_call_id', '')}"


def _task() -> str:
    """The namespace ends in the task's id, which is the same each time the task is replayed."""
    settings = get_config()["configurable"]
    if settings.get("thread_id") is None:
        raise SaysoError("A gate in LangGraph needs a checkpointer, and a `thread_id`.")
    return f"{settings['thread_id']} {settings['checkpoint_ns']}"


def _pause(pending: StillPending) -> None:
    interrupt({"sayso": pending.gate.id, "url": pending.gate.url, "summary": pending.gate.summary})


async def _continuation(
    connection: Connection, interrupts: Sequence[Interrupt]
) -> Command[Any] | None:
    decided = {}
    async with connection:
        gates = Gates(connection, timeout=0)
        for pause in interrupts:
            if isinstance(pause.value, dict) and "sayso" in pause.value:
                gate = await gates.wait(await gates.get(pause.value["sayso"]), None)
                if gate.state not in UNDECIDED:
                    decided[pause.id] = gate.state
    return Command(resume=decided) if decided else None
