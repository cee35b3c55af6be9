"""The whole job, as a new user does it: real commands, server, worker, sandbox and browser."""

from playwright.sync_api import expect

from tests.support.repositories import write_runner
from tests.support.site import PASSWORD, Person, wait_for_line

ISSUE = """label: docs
title: Document local setup

Say how to install and start the shop.

Proof:
- `python3 -m tests.test_app` exits 0
- `README.md` contains `npm run dev`
"""
MAKER = """if grep -q 'README.md does not contain' "$1"
then echo 'npm run dev' >> README.md
else echo 'npm install' >> README.md
fi"""


def test_from_an_empty_home_to_a_pushed_commit_and_a_verified_export(
    empty_site, repository, open_page, tmp_path
):
    site = empty_site
    if site.postgres:
        site.migrate()
    runner = write_runner(tmp_path / "runner", MAKER)
    (issue := tmp_path / "issue.md").write_text(ISSUE)
    with site.serve() as web:
        link = wait_for_line(web, r"http\S+/enter/\S+")[0]
        page = open_page(link)
        page.fill("[name=login]", "ana")
        page.fill("[name=password]", PASSWORD)
        page.fill("[name=again]", PASSWORD)
        page.get_by_role("button", name="Create and sign in").click()
        expect(page.get_by_role("heading")).to_have_text("Nothing needs you.")
        assert Person(web.url).http.get(link).status_code == 404

        site.sayso("project", "add", "shop", repository.path, "--runner", runner)
        with site.process("run", issue) as follower:
            expect(page.get_by_role("heading", level=1)).to_have_text("Document local setup")
            expect(page.get_by_text("Attempt 1 failed check 2")).to_be_visible()
            expect(page.locator(".diff .add code")).to_have_text(["+npm install", "+npm run dev"])
            commit = page.locator(".exactly code").first.get_attribute("title")
            assert list(repository.branches()) == ["main"]

            page.get_by_label("Reason", exact=True).fill("Both commands are there")
            page.get_by_role("button", name="Approve push").click()
            expect(page.get_by_text("You approved gate 1")).to_be_visible()
            assert follower.wait(60) == 0
        assert repository.branches()["sayso/1"] == commit
        assert repository.git("show", "sayso/1:README.md") == "# Shop\nnpm install\nnpm run dev"
        assert "ana said approve: Both commands are there" in follower.log.read_text()
        assert "Run 1 is done" in site.sayso("status", 1).stdout

        page.get_by_role("link", name="Runs").click()
        page.get_by_role("link", name="Document local setup").click()
        expect(page.locator(".attempt > .line .tag")).to_have_text(["passed", "failed"])
        page.get_by_role("link", name="Ledger", exact=True).click()
        expect(page.get_by_text("“Both commands are there”")).to_be_visible()
        with page.expect_download() as download:
            page.get_by_role("link", name="Export").click()
        download.value.save_as(export := tmp_path / "export.jsonl")
        assert "ERROR" not in web.log.read_text()

    key = site.sayso("ledger", "key").stdout.strip()
    site.sayso("ledger", "verify")
    assert site.sayso("ledger", "export").stdout == export.read_text()
    offline = {"SAYSO_HOME": str(tmp_path / "nowhere"), "DATABASE_URL": "none"}
    assert site.sayso("verify", export, "--key", key, **offline).stdout.startswith("Verified")
    export.write_text(export.read_text().replace("user:ana", "user:eve"))
    assert "Entry" in site.sayso("verify", export, "--key", key, ok=False, **offline).stderr
    assert not (tmp_path / "worker-home/ledger.key").exists()
    assert not (tmp_path / "worker-home/secret.key").exists()
