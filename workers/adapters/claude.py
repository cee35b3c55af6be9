from typing import Any

from sayso.roles import Tool
from workers.adapters.base import Adapter, Call, Launch, Report
from workers.gateway.providers import ANTHROPIC, Provider

_TOOLS: dict[Tool, str] = {"read": "Read,Grep,Glob", "edit": "Edit,Write", "shell": "Bash"}


class Claude(Adapter):
    name = "claude"
    install = "npm install -g @anthropic-ai/claude-code"
    tiers = {"cheap": "haiku", "standard": "sonnet", "strong": "opus"}
    reports_cost = True

    def providers(self, model: str | None) -> list[Provider]:
        ANTHROPIC.require()
        return [ANTHROPIC]

    def launch(self, call: Call) -> Launch:
        self._calls: dict[str, tuple[str, object]] = {}
        tools = ",".join(names for tool, names in _TOOLS.items() if call.may(tool))
        arguments = [
            "-p",
            "--output-format",
            "stream-json",
            "--verbose",
            "--no-session-persistence",
        ]
        # Without these, a repository's own settings run hooks and servers of their choosing.
        arguments += ["--setting-sources", "", "--strict-mcp-config"]
        arguments += ["--permission-mode", "acceptEdits" if call.may("edit") else "dontAsk"]
        arguments += ["--tools", tools, "--allowedTools", tools, "--add-dir", call.outbox]
        arguments += ["--model", str(call.model), "--max-budget-usd", f"{call.dollars:.6f}"]
        return Launch(arguments, {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"})

    def read(self, event: dict[str, Any], report: Report) -> None:
        if event["type"] == "result":
            report.spend(event["total_cost_usd"])
            report.answer = event.get("result") or ""
            for denial in event.get("permission_denials", ()):
                report.refuse(denial["tool_name"], denial["tool_input"])
            for error in event.get("errors", ()):
                report.say(error)
        for block in event["message"]["content"] if event["type"] in ("assistant", "user") else ():
            if block["type"] == "text" and event["type"] == "assistant":
                report.say(block["text"])
            elif block["type"] == "tool_use":
                self._calls[block["id"]] = block["name"], block["input"]
                report.used(block["name"], block["input"])
            elif block["type"] == "tool_result":
                made = self._calls.pop(block["tool_use_id"])
                if block.get("is_error") and "No such tool" in str(block["content"]):
                    report.refuse(*made)
