"""How each coding agent calls a hook, what it takes for an answer, and where it is set up."""

import json
import os
from abc import ABC, abstractmethod
from typing import Any

from sayso.hooks.calls import Call, text
from sayso.hooks.concerns import SentBack

Json = dict[str, Any]


class Host(ABC):
    name: str
    title: str
    home_variable = ""
    user_file = project_file = "hooks.json"
    outcomes: dict[str, str] = {}
    """The events that say how a call went."""

    @abstractmethod
    def call(self, event: Json) -> Call | None:
        """None if another event covers the same call."""

    @abstractmethod
    def proceed(self, *, approved: bool) -> Json: ...

    @abstractmethod
    def refuse(self, reason: str) -> Json: ...

    @abstractmethod
    def entries(self, command: str, timeout: int) -> Json:
        """What its settings need: an entry under `hooks`, for each event."""


class Codex(Host):
    name, title, home_variable = "codex", "Codex", "CODEX_HOME"

    def call(self, event: Json) -> Call:
        if event.get("hook_event_name", "PreToolUse") != "PreToolUse":
            raise SentBack("The hook is set up for an event that it does not handle.")
        cwd = _directory(event, "cwd")
        return Call(text(event, "tool_name"), _arguments(event), cwd, [self._session(cwd)])

    def _session(self, cwd: str) -> str:
        return os.getcwd()

    def proceed(self, *, approved: bool) -> Json:
        # Codex takes a bare `allow` for a failure.
        return {}

    def refuse(self, reason: str) -> Json:
        return self._decision("deny", reason)

    def _decision(self, decision: str, reason: str) -> Json:
        said = {"permissionDecision": decision, "permissionDecisionReason": reason}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **said}}

    def entries(self, command: str, timeout: int) -> Json:
        handler = {"type": "command", "command": command, "timeout": timeout}
        after = {event: {"hooks": [handler]} for event in self.outcomes}
        return {"PreToolUse": {"hooks": [handler | {"onFailure": "block"}]}, **after}


class Claude(Codex):
    name, title, home_variable = "claude", "Claude Code", "CLAUDE_CONFIG_DIR"
    user_file, project_file = "settings.json", "settings.local.json"
    outcomes = {"PostToolUse": "succeeded", "PostToolUseFailure": "failed"}

    def _session(self, cwd: str) -> str:
        return os.environ.get("CLAUDE_PROJECT_DIR") or cwd

    def proceed(self, *, approved: bool) -> Json:
        """Only a person's approval takes the place of Claude Code's own permission prompt."""
        return self._decision("allow", "Approved in Sayso.") if approved else {}


class Cursor(Host):
    name, title = "cursor", "Cursor"

    def call(self, event: Json) -> Call | None:
        roots = [root for root in event.get("workspace_roots") or [] if isinstance(root, str)]
        cwd = _directory({"cwd": event.get("cwd") or "".join(roots[:1])}, "cwd")
        match event.get("hook_event_name", "beforeShellExecution"):
            case "beforeShellExecution":
                tool, arguments = "Bash", {"command": text(event, "command")}
            case "beforeMCPExecution":
                server = event.get("mcp_server_name") or "mcp"
                tool, arguments = f"mcp__{server}__{text(event, 'tool_name')}", _arguments(event)
            case "preToolUse":
                tool, arguments = text(event, "tool_name"), _arguments(event)
                if tool == "Shell" or tool.startswith("MCP:"):
                    return None
            case _:
                raise SentBack("The hook is set up for an event that it does not handle.")
        return Call(tool, arguments, cwd, roots or [cwd])

    def proceed(self, *, approved: bool) -> Json:
        return {"permission": "allow"}

    def refuse(self, reason: str) -> Json:
        return {"permission": "deny", "user_message": reason, "agent_message": reason}

    def entries(self, command: str, timeout: int) -> Json:
        handler = {"command": command, "timeout": timeout, "failClosed": True}
        files = handler | {"matcher": "Read|Grep|Write|Edit|StrReplace|Delete"}
        return {"beforeShellExecution": handler, "beforeMCPExecution": handler, "preToolUse": files}


HOSTS = {host.name: host for host in (Claude(), Codex(), Cursor())}


def _directory(event: Json, name: str) -> str:
    if not os.path.isabs(path := text(event, name)):
        raise SentBack("The hook was not told which directory the call runs in.")
    return path


def _arguments(event: Json) -> Json:
    given = event.get("tool_input")
    arguments = json.loads(given or "{}") if isinstance(given, str) else given
    if not isinstance(arguments, dict):
        raise SentBack("The hook was given no arguments for the tool.")
    return arguments
