"""Generated requests, valid and not: no 500, and no answer that the OpenAPI schema rules out."""

import json
import subprocess

import pytest

from tests.support.site import Site

pytestmark = pytest.mark.postgres
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance"
)


def test_schemathesis_finds_nothing(console, tmp_path):
    action = {"kind": "read", "target": "x"}
    gate = console.http.post("/gates", json={"action": action, "summary": "Read"}).json()
    schema = console.http.get("/openapi.json").json()
    # Waits are tested elsewhere, and here would only take time.
    for operation in (each for path in schema["paths"].values() for each in path.values()):
        operation["parameters"] = [p for p in operation["parameters"] if p["name"] != "wait"]
        for parameter in operation["parameters"]:
            if parameter["name"] == "gate_id":
                parameter["example"] = int(gate["id"])
    (tmp_path / "openapi.json").write_text(json.dumps(schema))
    done = subprocess.run(
        [
            *(Site.program.with_name("schemathesis"), "run", "openapi.json", "--no-color"),
            *("--url", console.server.url, "--checks", CHECKS, "--phases", "examples,fuzzing"),
            *("--header", f"Authorization: Bearer {console.env['SAYSO_TOKEN']}"),
            *("--max-examples", "10", "--generation-deterministic", "--request-timeout", "120"),
            *("--suppress-health-check", "all"),
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
