"""One tool call, whichever agent makes it, and what in it has to be asked about."""

import re
from typing import Any, NamedTuple

from sayso.hooks.concerns import Concern, SentBack, kind_of, parts
from sayso.hooks.patches import patched_paths
from sayso.hooks.places import Places
from sayso.hooks.words import expanded

_READING = {"Read", "Grep", "Glob", "LS", "LSP", "NotebookRead", "view_image"}
_EDITING = {"Write", "Edit", "MultiEdit", "NotebookEdit", "StrReplace"}
_PATH_KEYS = ("file_path", "notebook_path", "path", "filePath", "target_file")
# These plan, search the web, or start agents whose own calls come through the hook.
_HARMLESS = (
    r"Agent|AskUserQuestion|BashOutput|Cron(Create|Delete|List)|(Enter|Exit)PlanMode|EnterWorktree"
    r"|KillShell|ListAgents|(List|Read)McpResources?Tool|ReportFindings|ScheduleWakeup|SendMessage"
    r"|Skill|StructuredOutput|Task(Create|Get|List|Output|Stop|Update)?|TodoWrite|ToolSearch"
    r"|Web(Fetch|Search)|Workflow|(clock|collaboration)\w+|followup_task|list_agent(s|_models)"
    r"|(spawn|wait|close|resume|interrupt)_agent|(list|read)_mcp_resource\w*|request_user_input\w*"
    r"|send_(input|message(_to_user_async)?)|sleep|tool_search|update_plan|wait|web_search"
)
_READING_VERBS = {"describe", "find", "get", "list", "lookup", "read", "search", "show", "view"}
_NOT_ONLY_READING = {
    *("and", "or", "then", "add", "clear", "create", "delete", "destroy", "drop", "edit", "purge"),
    *("remove", "rename", "replace", "send", "update", "write"),
}
_OUR_TOOLS = r"sayso/(request_approval|wait_for_decision|redeem|report_outcome|precedents)"
_MOST_CONCERNS = 5


class Call(NamedTuple):
    """In Claude Code's terms, which Codex shares."""

    tool: str
    arguments: dict[str, Any]
    cwd: str
    session: list[str]
    """The directories that the agent was started in."""

    @property
    def line(self) -> str | None:
        """Its shell line, if that is what it runs."""
        if self.tool == "Bash" or (self.tool == "Monitor" and "command" in self.arguments):
            return text(self.arguments, "command")
        return None

    @property
    def params(self) -> dict[str, Any]:
        """What every gate about it shows."""
        if self.line is not None:
            return {"command": self.line, "cwd": self.cwd}
        return {"cwd": self.cwd, **self.arguments, "(tool)": self.tool}

    def concerns(self) -> list[Concern]:
        found = self._find(Places(self.session, self.cwd))
        distinct = list({repr((c.kind, c.target, c.params)): c for c in found}.values())
        if len(distinct) > _MOST_CONCERNS:
            raise SentBack(
                f"This call needs {len(distinct)} approvals, and one call may ask for "
                f"{_MOST_CONCERNS}. Split it up."
            )
        return distinct

    def _find(self, places: Places) -> list[Concern]:
        here = frozenset({self.cwd})
        if self.line is not None:
            from sayso.hooks.lines import Line
            from sayso.hooks.programs.handlers import HANDLERS

            line = Line(places, HANDLERS)
            line.read(self.line, here)
            return line.concerns
        if self.tool == "apply_patch":
            paths = patched_paths(text(self.arguments, "command"))
        else:
            paths = [text(self.arguments, key) for key in _PATH_KEYS if self.arguments.get(key)]
        paths = [expanded(path) for path in paths]
        if self.tool in _READING:
            deep = self.tool == "Grep"
            return [c for path in paths or ["."] for c in places.reading(path, here, deep=deep)]
        if paths and self.tool in (*_EDITING, "apply_patch"):
            return [c for path in paths for c in places.writing(path, here)]
        if paths and self.tool == "Delete":
            return [c for path in paths for c in places.deleting(path, here, deep=True)]
        secrets = [c for path in paths for c in places.reading(path, here)]
        return secrets + ([] if re.fullmatch(_HARMLESS, self.tool) else _by_name(self.tool))


def text(fields: dict[str, Any], name: str) -> str:
    if not isinstance(value := fields.get(name), str):
        raise SentBack(f"The hook was given no text for `{name}`.")
    return value


def _by_name(tool: str) -> list[Concern]:
    """An MCP tool is taken to write unless its name starts with a verb that reads."""
    server, _, name = tool.removeprefix("mcp__").rpartition("__")
    target = f"{server}/{name}".lstrip("/")
    words = [word for word in parts(name) if word not in parts(server)]
    reads = set(words[:1]) & _READING_VERBS and not _NOT_ONLY_READING & set(words)
    if tool.startswith("mcp__") and (reads or re.fullmatch(_OUR_TOOLS, target)):
        return []
    return [Concern(kind_of([name]) or "tool", target, f"Call the tool {target}")]
