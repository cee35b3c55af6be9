import json
import re
from typing import Any

from sayso.errors import SaysoError
from sayso.roles import Tool
from workers.adapters.base import Adapter, Call, Launch, Report, address
from workers.gateway.providers import BY_NAME, PLACEHOLDER, Provider

_VERSIONS = {"anthropic": "/v1", "openai": "", "google": "/v1beta"}
_TOOLS: dict[str, Tool] = {
    "read": "read",
    "grep": "read",
    "glob": "read",
    "edit": "edit",
    "bash": "shell",
}
_OFF = ("MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "PROJECT_CONFIG")


class OpenCode(Adapter):
    name = "opencode"
    install = "npm install -g opencode-ai"
    tiers = {
        "cheap": "anthropic/claude-haiku-5-5",
        "standard": "anthropic/claude-sonnet-5-5",
        "strong": "anthropic/claude-opus-5-5",
    }
    reports_cost = True

    def providers(self, model: str | None) -> list[Provider]:
        if (provider := BY_NAME.get(str(model).partition("/")[0])) is None:
            raise SaysoError(
                f"Name OpenCode's model as PROVIDER/MODEL, from: {', '.join(BY_NAME)}."
            )
        provider.require()
        return [provider]

    def launch(self, call: Call) -> Launch:
        [provider] = self.providers(call.model)
        options = {"baseURL": address(provider) + _VERSIONS[provider.name], "apiKey": PLACEHOLDER}
        config = {
            "provider": {provider.name: {"options": options}},
            "snapshot": False,
            "share": "disabled",
        }
        permissions = {"*": "deny", "external_directory": "allow"}
        permissions |= {name: "allow" for name, tool in _TOOLS.items() if call.may(tool)}
        env = {f"OPENCODE_DISABLE_{name}": "1" for name in _OFF}
        # If it can write to its settings folder, it installs a package there from the network.
        env["XDG_CONFIG_HOME"] = call.settings
        env |= {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            "OPENCODE_PERMISSION": json.dumps(permissions),
        }
        return Launch(
            ["run", "--pure", "--format", "json", "--title", "Sayso", "-m", str(call.model)],
            env,
            {".gitignore": ""},
        )

    def read(self, event: dict[str, Any], report: Report) -> None:
        part = event.get("part", {})
        match event["type"]:
            case "text":
                report.answered(part["text"])
            case "tool_use":
                state = part["state"]
                if part["tool"] == "invalid":
                    report.refuse(state["input"]["tool"], "")
                elif re.search(
                    "unavailable tool|rule which prevents|rejected", state.get("error", "")
                ):
                    report.refuse(part["tool"], state["input"])
                else:
                    report.used(part["tool"], state["input"])
            case "step_finish":
                report.spend(part["cost"])
            case "error":
                report.say(json.dumps(event["error"]))
