"""The demo, from a wheel that is installed by itself, outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect

from tests.support import services
from tests.support.site import Site, wait_for_line
from workers.git import git_line


def install(source, root, checkout):
    run = {"check": True, "cwd": root}
    subprocess.run([sys.executable, "-m", "build", "--outdir", root / "dist", source], **run)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / "venv"], **run)
    pip = [sys.executable, "-m", "pip", "--python", root / "venv/bin/python", "install", "--quiet"]
    lock = ["--no-compile", "--constraint", checkout / "requirements.lock"]
    subprocess.run([*pip, *lock, *root.glob("dist/*.whl")], **run)
    return root / "venv/bin/sayso"


def test_the_demo(checkout, tmp_path, open_page):
    site = Site(tmp_path)
    site.program = install(checkout, tmp_path, checkout)
    # The demo must keep away from whatever real installation the environment names.
    with site.process("demo", "--port", 0, DATABASE_URL="postgresql://x@127.0.0.1:1/x") as demo:
        page = open_page(wait_for_line(demo, r"http\S+/enter/\S+")[0])
        shop = Path(wait_for_line(demo, r"git -C (\S+)")[1])
        rows = page.locator(".row")

        def review(title, kind):
            rows.filter(has_text=title).filter(has_text=kind).click()
            expect(page.get_by_role("heading", level=1)).to_contain_text(title)

        def press(button, said="You approved"):
            page.get_by_role("button", name=button).click()
            expect(page.get_by_text(said)).to_be_visible()

        expect(rows).to_have_count(7)
        review("Round discounts", "attempt 1 of 2")
        review("Possible token leak", "no agent started")
        review("Refund €1,240.00", "payment")
        review("Document local setup", "attempt 2 of 3")
        expect(page.get_by_text("The scripted worker says")).to_be_visible()
        press("Approve push")
        services.eventually(lambda: git_line(shop, "branch", "--list", "agent/docs-setup"))
        assert "python3 -m unittest" in git_line(shop, "show", "agent/docs-setup:README.md")

        review("Retry uploads", "escalation")
        expect(page.locator(".output")).to_contain_text("tests/test_uploads.py is part of the")
        page.get_by_label("Reason", exact=True).fill("Leave the test alone")
        press("Approve one more round")
        review("Retry uploads", "attempt 3 of 4")

        review("Make the price list", "scope")
        press("Start the run", "You started the run")
        review("Make the price list", "2 of 2 checks")

        review("Get ready for the sale", "plan")
        press("Start this plan", "You started the plan")
        review("Get ready for the sale", "10 of 10 criteria")
        expect(page.get_by_text("Attempt 1 failed check 1")).to_be_visible()
        page.get_by_role("link", name="run 6", exact=True).click()
        for node, made in (
            ("cap", "1 attempt"),
            ("clearance", "2 attempts"),
            ("docs", "1 attempt"),
        ):
            expect(page.locator(f"#graph a[href^='?node={node}#']")).to_contain_text(made)

        page.get_by_role("link", name="Inbox").click()
        expect(rows).to_have_count(3)
        expect(rows.first).to_contain_text("touches risky paths: Work out discounts")
        review("CONTRIBUTING", "")
        expect(page.get_by_text("Automatic fixes are off for this project.")).to_be_visible()
        page.get_by_label("Reason", exact=True).fill("Nobody else works on it")
        page.get_by_role("button", name="Dismiss").click()
        expect(rows).to_have_count(2)
        expect(page.get_by_role("heading", level=1)).to_contain_text("CHANGELOG")
        assert "ERROR" not in demo.log.read_text()
    assert not shop.parent.exists()
    assert not site.home.exists()


def test_the_client_installs_and_works_alone(checkout, tmp_path):
    sayso = install(checkout / "client", tmp_path, checkout)
    assert not list(tmp_path.glob("venv/lib/*/site-packages/django"))
    issue = checkout / "workers/demo/issues/1-discounts.md"
    run = {"capture_output": True, "text": True, "env": os.environ}
    assert "goes to a maker" in subprocess.run([sayso, "check", issue], **run).stdout
    assert "--key" in subprocess.run([sayso, "verify", "--help"], **run).stdout
    assert "only the client is installed" in subprocess.run([sayso, "serve"], **run).stderr
