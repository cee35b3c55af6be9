import json
from typing import Any

from sayso.roles import Tool
from workers.adapters.base import Adapter, Call, Launch, Report
from workers.gateway.providers import GOOGLE, Provider

_TOOLS: dict[Tool, list[str]] = {
    "read": ["read_file", "read_many_files", "list_directory", "glob", "grep_search"],
    "edit": ["write_file", "replace"],
    "shell": ["run_shell_command"],
}


class Gemini(Adapter):
    name = "gemini"
    install = "npm install -g @google/gemini-cli"
    tiers = {"cheap": "flash-lite", "standard": "flash", "strong": "pro"}

    def providers(self, model: str | None) -> list[Provider]:
        GOOGLE.require()
        return [GOOGLE]

    def launch(self, call: Call) -> Launch:
        self._calls: dict[str, tuple[str, object]] = {}
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "hooksConfig": {"enabled": False},
            "tools": {
                "core": [n for tool, names in _TOOLS.items() if call.may(tool) for n in names]
            },
        }
        mode = "yolo" if call.may("edit") or call.may("shell") else "plan"
        arguments = [
            "--skip-trust",
            "--approval-mode",
            mode,
            "-o",
            "stream-json",
            "-m",
            str(call.model),
        ]
        env = {
            "GEMINI_CLI_SYSTEM_SETTINGS_PATH": f"{call.settings}/gemini/settings.json",
            "NODE_NO_WARNINGS": "1",
        }
        return Launch(
            [*arguments, "--include-directories", call.outbox],
            env,
            {"settings.json": json.dumps(settings)},
        )

    def read(self, event: dict[str, Any], report: Report) -> None:
        match event["type"]:
            case "message" if event["role"] == "assistant":
                report.answer = report.answer[-200_000:] + event["content"]
            case "tool_use" | "result":
                report.say(report.answer)
                if event["type"] == "tool_use":
                    report.answer = ""
                    self._calls[event["tool_id"]] = event["tool_name"], event["parameters"]
                    report.used(event["tool_name"], event["parameters"])
            case "tool_result":
                made = self._calls.pop(event["tool_id"])
                if event.get("error", {}).get("type") in (
                    "policy_violation",
                    "tool_not_registered",
                ):
                    report.refuse(*made)
            case "error":
                report.say(event["message"])
