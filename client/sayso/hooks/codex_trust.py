"""Codex skips a hook, without a word, until it is trusted. This asks Codex to trust Sayso's."""

import json
import subprocess
import threading
from pathlib import Path
from typing import Any

from sayso import __version__
from sayso.errors import SaysoError

_PATIENCE = 60


def trust(settings: Path, command: str, directory: Path) -> None:
    """Through Codex's own app server, which knows how a hook is hashed and where that is kept."""
    with subprocess.Popen(
        ["codex", "app-server"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        encoding="utf-8",
    ) as server:
        watchdog = threading.Timer(_PATIENCE, server.terminate)
        watchdog.start()

        def ours() -> list[dict[str, Any]]:
            [listed] = _call(server, "hooks/list", {"cwds": [str(directory)]})["data"]
            mine = (hook for hook in listed["hooks"] if hook.get("command") == command)
            return [hook for hook in mine if settings.samefile(hook["sourcePath"])]

        try:
            _call(server, "initialize", {"clientInfo": {"name": "sayso", "version": __version__}})
            state = {h["key"]: {"trusted_hash": h["currentHash"], "enabled": True} for h in ours()}
            if not state:
                raise SaysoError(
                    "Codex does not load it: hooks are off, or the project is not trusted."
                )
            edit = {"keyPath": "hooks.state", "value": state, "mergeStrategy": "upsert"}
            _call(server, "config/batchWrite", {"edits": [edit]})
            if {(hook["trustStatus"], hook["enabled"]) for hook in ours()} != {("trusted", True)}:
                raise SaysoError("Codex still does not trust it.")
        except (KeyError, TypeError, ValueError):
            raise SaysoError("This version of Codex answers in another way.") from None
        finally:
            watchdog.cancel()
            server.terminate()


def _call(server: "subprocess.Popen[str]", method: str, params: object) -> Any:
    request = {"id": method, "method": method, "params": params}
    print(json.dumps(request), file=server.stdin, flush=True)
    for message in map(json.loads, server.stdout or ()):
        if message.get("id") == method and "error" in message:
            raise SaysoError(f"Codex said: {message['error']['message']}")
        if message.get("id") == method:
            return message["result"]
    raise SaysoError("Codex did not answer.")
