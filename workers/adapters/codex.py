from typing import Any

from workers.adapters.base import Adapter, Call, Launch, Report, address
from workers.gateway.providers import CODEX, Provider


class Codex(Adapter):
    """Its own sandbox cannot nest in ours, which is also what makes it read-only."""

    name = "codex"
    install = "npm install -g @openai/codex"
    tiers = {"cheap": "gpt-6-luna", "standard": "gpt-6.2-sol", "strong": "gpt-6.3-astra"}
    limits_tools = False

    def providers(self, model: str | None) -> list[Provider]:
        CODEX.require()
        return [CODEX]

    def launch(self, call: Call) -> Launch:
        provider = f'name="Sayso",base_url="{address(CODEX)}",wire_api="responses"'
        provider += ',env_key="OPENAI_API_KEY"'
        settings = [
            *('model_provider="sayso"', f"model_providers.sayso={{{provider}}}"),
            *(
                'web_search="disabled"',
                "analytics.enabled=false",
                "check_for_update_on_startup=false",
            ),
            *("features.plugins=false", "features.apps=false", "features.hooks=false"),
            'approval_policy="never"',
        ]
        arguments = [
            "exec",
            "--json",
            "--ephemeral",
            "-s",
            "danger-full-access",
            "-m",
            str(call.model),
        ]
        return Launch(
            [*arguments, *(part for setting in settings for part in ("-c", setting)), "-"]
        )

    def read(self, event: dict[str, Any], report: Report) -> None:
        item = event.get("item", {})
        match event["type"], item.get("type"):
            case "item.completed", "agent_message":
                report.answered(item["text"])
            case "item.started", "command_execution":
                report.used("shell", item["command"])
            case "item.completed", "command_execution" if item["status"] == "declined":
                report.refuse("shell", item["command"])
            case "item.completed", "file_change":
                report.used("edit", ", ".join(change["path"] for change in item["changes"]))
            case ("item.completed", "error") | ("error", _):
                report.say((item or event)["message"])
