"""Graphs, as people meet them: real commands, server, worker and browser."""

import json
import re

import pexpect
import pytest
from playwright.sync_api import expect

from ledger import audit
from tests.journeys.test_accessibility import faults
from tests.support import acts, graphs, services
from tests.support.graphs import defect, says, writer
from workers import projections
from workers.models import Node

HOSTILE = "<img src=x onerror=alert(1)> [go](https://evil.invalid) | \u202e"


def client(site, web):
    return {"SAYSO_URL": web.url, "SAYSO_TOKEN": site.tokens["bot"]}


@pytest.mark.postgres
def test_a_worker_that_is_killed_mid_graph_repeats_no_finished_node(site, job):
    nodes = {"a": writer("a"), "b": writer("b", needs={"a": "a.txt"}), "c": writer("c")}
    slow = '[ "$SAYSO_ATTEMPT" = 1 ] && echo begun && sleep 600; cp a.txt b.txt'
    run = job(*graphs.scripts({"b": slow}), nodes=nodes)
    acts.decide(run.gate.story.gate)
    with site.serve(worker=False) as web:
        with site.worker(SAYSO_LEASE_SECONDS="600") as worker:
            services.eventually(lambda: run.nodes["c"] == "passed 1")
            services.eventually(lambda: Node.objects.filter(live__contains="begun").exists())
            worker.kill(), worker.wait()
        table = site.sayso("status", run.id, **client(site, web)).stdout
        assert re.search(r"\na +passed +1 +[0-9a-f]{7} +- +-\nb +running +1 +- +a ", table)
        assert "It waits for b." in table
        site.sql("UPDATE workers_node SET lease_until = '2000-01-01' WHERE name = 'b'")
        with site.worker():
            services.eventually(lambda: run.state == "waiting")
    assert run.gate.action.kind == "push"
    assert list(run.nodes.values()) == ["passed 1", "passed 2", *["passed 1"] * 3]
    audit.verify(projections.verify)


@pytest.mark.sqlite
def test_a_person_starts_a_plan_settles_a_conflict_and_takes_the_report(
    site, job, open_page, tmp_path
):
    scripts = {
        "a": f"""touch a.txt; echo '{json.dumps({"questions": [HOSTILE]})}' > "$SAYSO_BRIEF" """,
        "audit/inputs": says(findings=[defect("a.txt", evidence=HOSTILE)]),
        "audit/quality": says(findings=[{"verdict": "pass", "path": "a.txt", "evidence": "Fine"}]),
    }
    nodes = {"a": writer("a"), "b": writer("b")}
    run = job(*graphs.scripts(scripts), nodes=nodes, audits=["inputs", "quality"])
    with site.serve(worker=False) as web:
        page = open_page(web.url, "ben")
        expect(page.locator(".exactly")).to_contain_text("ask to push to sayso/<run>")
        found = faults(page)
        page.get_by_role("button", name="Start this plan").click()
        expect(page.get_by_text("You started the plan")).to_be_visible()
        page.goto(f"{web.url}/runs/1/?node=a")
        run.run()
        expect(page.locator("#graph .node.waiting")).to_contain_text("grade")
        expect(page.locator("#graph .node.passed")).to_have_count(5)
        page.locator("#graph .node.faulted", has_text="1 defect").click()
        expect(page.locator(".findings")).to_contain_text("<img src=x")
        page.goto(f"{web.url}/gates/2/")
        expect(page.get_by_text("b.txt", exact=True)).to_be_visible()
        found += faults(page)
        page.get_by_label("<img src=x").check()
        page.get_by_role("button", name="Settle it").click()
        expect(page.get_by_text("You settled")).to_be_visible()
        assert (run.run().waits_at, run.nodes["a"]) == ("push", "passed 1")
        for path in ("/gates/3/", "/runs/1/"):
            page.goto(web.url + path)
            expect(page.get_by_text("dismissed by a person")).to_be_visible()
            found += faults(page)
        with page.expect_download() as download:
            page.get_by_role("link", name="HTML").click()
        download.value.save_as(saved := tmp_path / "report.html")
        markdown = site.sayso("report", 1, **client(site, web)).stdout
    page.goto(saved.as_uri())
    expect(page.get_by_role("row").filter(has_text="open question")).to_contain_text("<img src=x")
    assert (found + faults(page), page.locator("img, a, script, link").count()) == ([], 0)
    assert r"\<img src=x onerror=alert(1)\> \[go\](https\://evil.invalid) \| \<U+202E\>" in markdown


@pytest.mark.postgres
def test_a_planner_asks_one_question_and_proposes_a_graph_that_can_run(site, job, tmp_path):
    def proposing(**needs):
        nodes = {"a": writer("a"), "b": writer("b", **needs)}
        file = {"title": "Two", "goal": "no", "nodes": nodes, "checks": [{"run": "true"}]}
        return says(plan={"file": file})

    planner = f"""if grep -q 'false dependency' $1; then {proposing()}
    elif grep -qx 'The blue one' $1; then {proposing(needs=["a"])}
    else {says(plan={"question": "Which?", "choices": ["The red one", "The blue one"]})} fi"""
    job(*graphs.scripts({"main": planner}), issue="label: security\ntitle: Unused")
    with site.serve() as web:
        env = site.env | client(site, web)
        command = f"{site.program} plan 'Paint it' > {tmp_path}/plan.yaml"
        terminal = pexpect.spawn("sh", ["-c", command], env=env, timeout=120)
        terminal.expect("Which\\?\\s+1. The red one\\s+2. The blue one\\s+Type a number")
        terminal.sendline("2")
        terminal.expect("Nothing has been started")
        assert terminal.wait() == 0
        checked = site.sayso("check", tmp_path / "plan.yaml", **env).stdout
    assert "Groups  1. a, b\n" in checked
    assert "ask a person to approve this plan" in checked
