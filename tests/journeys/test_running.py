"""Watching, trying and stopping runs."""

import subprocess

import pytest
from playwright.sync_api import expect

from tests.support import acts, services
from workers.git import git_line


@pytest.mark.sqlite
def test_a_person_watches_an_agent_then_stops_all_then_stops_its_run(site, job, open_page):
    run = job("echo '<b>thinking</b>'; sleep 600")
    with site.serve() as web:
        page = open_page(f"{web.url}/runs/1/", "ana")
        expect(page.locator("#live")).to_have_text("<b>thinking</b>")
        expect(page.locator(".gauges")).to_contain_text("Costnot measured")
        page.get_by_text("Stop all agents").click()
        page.get_by_role("button", name="Stop them now").click()
        services.eventually(lambda: run.history.turns[0].attempt.state == "paused")
        page.get_by_text("All agents are stopped").click()
        page.get_by_role("button", name="Let agents go on").click()
        page.get_by_role("link", name="Do it").click()
        expect(page.locator("#live")).to_be_visible()
        page.get_by_text("Stop this run").click()
        page.get_by_role("button", name="Stop it now").click()
        expect(page.locator(".note")).to_have_text("Stopped by ana.")
        page.get_by_role("link", name="Ledger", exact=True).click()
        page.get_by_role("link", name="Entries", exact=True).click()
        for said in ("stopped all agents", "let agents go on", "stopped the run"):
            expect(page.get_by_text(f"ana {said}")).to_be_visible()


@pytest.mark.sqlite
def test_a_batch_is_all_or_nothing_shows_progress_and_can_be_tried(site, job, repository, tmp_path):
    maker = "mkdir hooks; echo 'touch hooked' > hooks/post-checkout; chmod +x hooks/*"
    job(maker, issue="label: security\ntitle: Sets the project up")
    repository.git("config", "core.hooksPath", "hooks")
    files = {
        "a.yaml": "then: []",
        "b.yaml": "then: [{push: {branch: never}}]",
        "bad.yaml": "than: []",
    }
    for name, ending in files.items():
        (tmp_path / name).write_text(f"title: {name}\ngoal: x\nchecks: [{{run: 'true'}}]\n{ending}")
    acts.set_policy("rules: [{name: never, match: {target: 'shop:never'}, effect: deny}]")
    paths = [tmp_path / name for name in files]
    with site.serve() as web:
        site.env |= {"SAYSO_URL": web.url, "SAYSO_TOKEN": site.tokens["bot"]}
        assert "did you mean `then`" in site.sayso("run", *paths, ok=False).stderr
        assert (
            "--budget: write it like"
            in site.sayso("run", paths[0], "--budget", "5", ok=False).stderr
        )
        assert site.sayso("status").stdout.count("\n") == 1
        printed = site.sayso("run", *paths[:2], "--budget", "10m, 5 attempts", ok=False).stdout
        for line in (
            "[2] Run 2 is done",
            "[3]     pass  1.",
            "[3] Used: attempts 1 of 2",
            "1 done, 1 rejected.",
        ):
            assert line in printed
        command = [site.program, "checkout", "2"]
        subprocess.run(command, cwd=repository.path, env=site.env, check=True)
    [tried] = tmp_path.glob("shop-*")
    assert (git_line(tried, "log", "-1", "--format=%s"), git_line(tried, "status", "-s")) == (
        "a.yaml",
        "",
    )
    assert repository.git("rev-parse", "HEAD") == repository.branches()["main"]
