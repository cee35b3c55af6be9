"""Answers one event. Whatever goes wrong, the answer is a refusal that says why."""

import gc
import json
import os
import re
import sys
from contextlib import suppress

from sayso.errors import SaysoError
from sayso.hooks.concerns import SentBack
from sayso.hooks.hosts import Host, Json

# Set up by hand, a hook has ten minutes before its agent lets the call run.
_WAIT = 480


def respond(host: Host, wait: int | None) -> None:
    """To the event on stdin."""
    print(json.dumps(_answer(host, sys.stdin.buffer.read(), _WAIT if wait is None else wait)))
    # The process is about to end, and need not look for garbage first.
    gc.freeze()


def _answer(host: Host, given: bytes, wait: int) -> Json:
    try:
        event = json.loads(given)
        if status := host.outcomes.get(event.get("hook_event_name")):
            _report(event, status)
            return {}
        call = host.call(event)
        if call is None or not (concerns := call.concerns()):
            return host.proceed(approved=False)
        from sayso.hooks import asking

        gates = asking.ask(call, concerns, host, wait)
        if host.outcomes and (note := _note(event)):
            with suppress(OSError):
                os.makedirs(os.path.dirname(note), 0o700, exist_ok=True)
                with open(note, "w") as file:
                    print(*(gate.id for gate in gates), file=file)
        return host.proceed(approved=all(gate.approvals for gate in gates))
    except (SentBack, SaysoError) as error:
        reason = str(error)
    except Exception as error:
        reason = f"The hook could not judge it. {type(error).__name__}: {error}"
    from sayso.text import visible

    return host.refuse(visible(f"Sayso did not let this run. {reason}"))


def _note(event: Json) -> str | None:
    """Where the gates of a running call are kept, until the event that says how it went."""
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    call = str(event.get("tool_use_id", ""))
    return f"{state}/sayso-hook/{call}" if re.fullmatch(r"[\w-]{1,200}", call) else None


def _report(event: Json, status: str) -> None:
    if not ((note := _note(event)) and os.path.exists(note)):
        return
    with open(note) as file:
        gates, response = file.read().split(), event.get("tool_response")
    os.unlink(note)
    running = isinstance(response, dict) and (
        response.get("backgroundTaskId") or response.get("interrupted")
    )
    if not (running or event.get("is_interrupt")):
        from sayso.hooks import asking

        asking.report(gates, status == "succeeded", str(event.get("error", "")))
