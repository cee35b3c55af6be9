"""Merges the hook into an agent's settings, and leaves everything else in them as it was."""

import json
import os
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from sayso import canonical
from sayso.errors import BadInput
from sayso.hooks.hosts import Host, Json

# Time for the last retries, so that the hook always answers before its agent gives up on it.
_MARGIN = 300


def command(host: Host, wait: int) -> str:
    """-E and -P keep a repository's own files from being imported in the hook's place. Exit status
    2 blocks the call, even in versions that ignore the fail-closed setting."""
    python = shlex.quote(sys.executable)
    return f"{python} -EP -m sayso hook {host.name} --wait {wait} || exit 2"


def settings_file(host: Host, project: Path | None) -> Path:
    if project:
        return project / f".{host.name}" / host.project_file
    return Path(os.environ.get(host.home_variable) or Path.home() / f".{host.name}", host.user_file)


def install(host: Host, path: Path, wait: int) -> None:
    path = path.resolve()
    before = path.read_bytes() if path.exists() else b""
    settings = _read(path, before)
    if settings.get("disableAllHooks"):
        raise BadInput(f"{path} has `disableAllHooks`, so no hook would run. Remove that first.")
    if host.name == "cursor":
        settings.setdefault("version", 1)
    hooks = settings.setdefault("hooks", {})
    for event, entry in host.entries(command(host, wait), wait + _MARGIN).items():
        if not (isinstance(hooks, dict) and isinstance(hooks.setdefault(event, []), list)):
            raise BadInput(f"{path}: `hooks` must hold a list for each event. It was not changed.")
        hooks[event] = _merged(hooks[event], entry, host.name)
    _write(path, _styled(settings, before))


def _read(path: Path, saved: bytes) -> Json:
    try:
        text = saved.decode("utf-8-sig")
        settings = canonical.loads(text) if text.strip() else {}
    except ValueError as error:
        raise BadInput(f"{path} is not plain JSON, and was not changed: {error}.") from None
    if not isinstance(settings, dict):
        raise BadInput(f"{path} must hold a JSON object. It was not changed.")
    return settings


def _merged(entries: list[Any], ours: Json, name: str) -> list[Any]:
    """An earlier install is replaced where it stands, since Codex trusts a hook by its position."""

    def is_ours(handler: Any) -> bool:
        said = handler.get("command") if isinstance(handler, dict) else None
        return isinstance(said, str) and bool(re.search(rf"""\bsayso['"]? hook {name}\b""", said))

    merged: list[Any] = []
    for entry in entries:
        group = entry.get("hooks") if isinstance(entry, dict) else None
        handlers = group if isinstance(group, list) else [entry]
        others = [handler for handler in handlers if not is_ours(handler)]
        if len(others) == len(handlers):
            merged.append(entry)
        elif others:
            merged.append(entry | {"hooks": others})
        elif ours not in merged:
            merged.append(ours)
    return merged if ours in merged else [*merged, ours]


def _styled(settings: Json, before: bytes) -> bytes:
    """With the file's own indent and line endings. The agents' parsers do not all take a BOM."""
    indent = re.search(rb'\n([ \t]+)"', before)
    text = json.dumps(settings, indent=indent[1].decode() if indent else 2, ensure_ascii=False)
    ending = "\r\n" if b"\r\n" in before else "\n"
    return f"{text}\n".replace("\n", ending).encode(errors="backslashreplace")


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(data)
        draft.flush()
        os.fsync(draft.fileno())
    if path.exists():
        shutil.copymode(path, draft.name)
    Path(draft.name).replace(path)
