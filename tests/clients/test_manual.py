"""Runs every example in the pages about clients, with a person who approves everything."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from sayso.policy import Policy
from tests.support.site import Site

pytestmark = pytest.mark.postgres
DOCS = Path(__file__).parents[2] / "docs"
BLOCKS = [
    block
    for page in ("clients.md", "hooks.md")
    for block in re.findall(r"^```(\w*)\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)
]
# For each example that is a program: a part of its text, what it prints, and how often it asks.
PROGRAMS = {
    "def refund": ("Refunded 1240.00\n", 1),
    "sayso.Gate": ("Sent: Disk full\n", 1),
    "FakeSayso": ("", 0),
    "sayso exec": ("DROP TABLE old_orders;\n", 1),
    "hook install": ("The hook is in .*/.claude/settings.json.*", 0),
    "tool_input": ("{}\n", 0),
}


def examples(*languages):
    return [block for block in BLOCKS if block[0] in languages]


@pytest.fixture
def env(console, bare_env):
    return bare_env | console.env | {"PATH": f"{Site.program.parent}:{bare_env['PATH']}"}


def test_no_example_is_left_out():
    assert examples("python", "sh", "yaml", "json") == BLOCKS
    assert len(examples("python", "sh")) == len(PROGRAMS)


@pytest.mark.parametrize("part", PROGRAMS)
def test_programs(console, env, tmp_path, part):
    [(language, text)] = [block for block in examples("python", "sh") if part in block[1]]
    printed, gates = PROGRAMS[part]
    command = [language, "-ec" if language == "sh" else "-c", text]
    process = subprocess.Popen(command, env=env, cwd=tmp_path, stdout=subprocess.PIPE, text=True)
    for _ in range(gates):
        console.approve()
    assert re.fullmatch(printed, process.communicate(timeout=60)[0], re.S)
    assert (process.returncode, console.states()) == (0, [("redeemed", "succeeded")] * gates)


def test_policies():
    policies = [Policy.parse("example", text) for _, text in examples("yaml")]
    assert [len(policy.rules) for policy in policies] == [1, 3]


def test_mcp_settings(env, tmp_path, checkout):
    shutil.copy(checkout / "tests/support/mcp_shop.py", tmp_path / "shop.py")
    [(_, text)] = examples("json")
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    for name, entry in json.loads(text)["mcpServers"].items():
        command = [entry["command"], *entry["args"]]
        with subprocess.Popen(command, env=env, cwd=tmp_path, **pipes) as server:
            print(json.dumps(request), file=server.stdin, flush=True)
            assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == name
        assert server.returncode == 0
