"""Input at and past each stated limit, against a real server that has little memory to spare."""

import json
import math
import resource

import psutil
import pytest

from tests.sayso.test_contracts import BOMB
from tests.support.graphs import writer
from tests.support.site import Person, agent

pytestmark = pytest.mark.sqlite
SPARE_BYTES, SPARE_CPU_SECONDS = 400_000_000, 60
TASK = {"title": "T", "goal": "G", "checks": [{"run": "true"}]}


def asking(params, **more):
    action = {"kind": "note", "target": "x", "params": params}
    return "/gates", json.dumps({"action": action, "summary": "x"} | more, separators=(",", ":"))


def planning(source, name="a.yaml"):
    text = source if isinstance(source, str) else json.dumps(TASK | source)
    return "/plans", json.dumps({"filename": name, "source": text}, ensure_ascii=False)


def graph(size, **more):
    nodes = {f"n{n}": writer(f"n{n}") for n in range(size)}
    return {"nodes": nodes, "limits": {"workers": 1000}} | more


def nested(value, depth):
    return nested([value], depth - 1) if depth else value


def cases():
    """Each request, and what its refusal says if it is refused."""
    yield asking({"a": nested([0] * 100_000, 60)}), None
    yield asking({"a": "x" * 999_900}), None
    yield asking({"a": "x" * 1_000_000}), "over the limit of 1 MB"
    yield asking({"a": [{}] * 400_000}), "over the limit of 1 MB"
    yield asking({"a": "x" * 4_000_000}), "over the limit of 4 MB"
    yield asking({}, brief={"evidence": [1] * 1_000_000}), "evidence[1]: expected text"
    yield asking({}, brief={"evidence": ["x"] * 1001}), "at most 1000 items"
    yield ("/batches", json.dumps({"runs": [1] * 1_000_000})), "runs"
    ticket = {"number": 1, "title": "x", "body": "", "labels": [1] * 330_000}
    yield planning(json.dumps(ticket), "a.json"), "labels[1]"
    yield asking({"a": nested(0, 62)}), "more than 64 levels"
    yield ("/gates", "[" * 3_000_000), "more than 64 levels"
    yield planning({"goal": "x" * 999_000}), None
    yield planning("goal: " + "é" * 500_000), "over the limit of 1 MB"
    yield planning("é" * 500_001, "a.md"), "over the limit of 1 MB"
    yield planning("[" * 900_000), "more than 64 levels"
    yield planning(BOMB), "aliases expanded"
    yield planning(graph(500)), None
    yield planning(graph(501)), "a graph can have 500"
    yield planning({"nodes": {n: {"nodes": graph(250)["nodes"]} for n in "ab"}}), "can have 500"
    yield planning(graph(400, goal="x" * 900_000)), "over 10 MB"
    yield planning({"writes": [f"{n}/" for n in range(201)]}), "at most 200 patterns"
    yield planning({"protect": ["x" * 500] * 11}), "5,000 characters"
    stars = {"a": writer("a", writes="*a" * 30 + "*b"), "b": writer("b", writes="a" * 200)}
    yield planning({"nodes": stars}), None
    yield planning("---\n" * 100_000 + "Text", "a.md"), None
    yield planning("label: app\nProof:\n" + "- x\n" * 50_000, "a.md"), "at most 200 items"
    yield planning("`" * 400_000 + " `" + "x" * 400_000, "a.md"), None


def test_each_limit_holds_under_a_cap_on_memory(site):
    # Or each thread would set aside memory that it never uses.
    site.env["MALLOC_ARENA_MAX"] = "1"
    with site.serve(worker=False) as web, agent(web.url, site.tokens["bot"]) as bot:
        ana, server = Person(web.url, "ana"), psutil.Process(web.pid)
        # The cap on CPU time only turns a hang into a failure. It is many times what is needed.
        for limit, most in (
            (resource.RLIMIT_AS, server.memory_info().vms + SPARE_BYTES),
            (resource.RLIMIT_CPU, math.ceil(sum(server.cpu_times()[:2])) + SPARE_CPU_SECONDS),
        ):
            resource.prlimit(web.pid, limit, (most, most))
        for number, ((path, body), refusal) in enumerate(cases()):
            headers = {"Content-Type": "application/json", "Connection": "close"}
            response = bot.post(path, content=body, headers=headers, timeout=None)
            assert response.is_client_error if refusal else response.is_success, response.text[:300]
            assert (refusal or "") in response.text, number
        assert len(ana.http.get("/gates/1/", timeout=None).content) < 2_000_000
