"""Whatever an agent writes stays text, wherever it is shown or passed on."""

import csv
import json
import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from ledger import gates, log, trust
from sayso.actions import Action, Brief
from sayso.text import HIDDEN, visible_json
from tests.console.test_access import rows
from tests.support import acts, files, graphs
from tests.support.graphs import says, writer
from workers.history import History

LINE = "\"'><img src=x onerror=evil> ![i](http://evil.example/i) [l](//evil.example) {{7|add:7}}"
LINE += " \x1b]0;t\x07\x1b[2J\x9b2J\u202e\u2066"
TEXT = f"{LINE}\r\nBcc: x@evil.example\n# Heading\n=1+1"
ANY = f"{TEXT}\0"
FILE = "--output=<img src=evil>\u202e\x9b"


class Page(HTMLParser):
    """`.made` has what the text was turned into, and `.text` what is shown."""

    def __init__(self, source):
        super().__init__()
        self.made, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        live = {name: value or "" for name, value in attributes}
        leads = re.match(r"(http:)?//evil", live.get("href", "") + live.get("src", ""))
        if tag == "img" or "onerror" in live or leads:
            self.made.append((tag, live))

    def handle_data(self, data):
        # What is in a field is sent back as it is, and so cannot be drawn another way.
        self.text += data * (self.lasttag != "textarea")


def hidden_in(text):
    return set(HIDDEN.findall(text)) - {"\xa0"}


@pytest.fixture
def odd(job):
    """An outside agent's gates, and a graph that failed once and has reached its push."""
    for kind, params in {
        "payment": {"amount": ANY, "currency": ANY, "to": ANY},
        "send": {"to": [ANY], "subject": ANY, "body": ANY, ANY: {ANY: [ANY]}},
        "exec": {"argv": ["--force", ANY], "cwd": ANY, "files": {ANY: ANY}},
    }.items():
        action = Action(kind=kind, target=f"={TEXT}", params=params)
        brief = Brief(**dict.fromkeys(Brief.model_fields, ANY))
        told = {"summary": TEXT, "brief": brief, "metadata": {ANY: ANY}, "editable": list(params)}
        gate = acts.ask(action, **told)
    acts.decide(gate), acts.redeem(gate, action)
    gates.report_outcome(gate, "failed", ANY, actor=acts.BOT.actor)
    printing = f"printf '%b' '{''.join(f'{chr(92)}x{byte:02x}' for byte in ANY.encode())}'"
    maker = f"{printing} | tee ./'{FILE}'; echo $SAYSO_ATTEMPT > a.txt\n"
    checks = [{"run": f"{printing}; grep 2 a.txt"}, {"judge": TEXT}, {"file": FILE}]
    node = writer("a", title=LINE, goal=TEXT, writes=["*"], checks=checks, output={"said": "text"})
    scripts = graphs.scripts({"a": maker + says(output={"said": ANY})})
    run = job(
        *scripts, title=f"--amend {LINE}", goal=TEXT, label=["app", LINE[:90]], nodes={"a": node}
    )
    assert run.run().waits_at == "push"
    run.submit(f"label: {LINE[:90]}\ntitle: {LINE}\n\n{TEXT}")


@pytest.mark.postgres
@pytest.mark.usefixtures("odd")
def test_in_every_page_export_terminal_and_commit(signed_in, site, repository, tmp_path):
    ana, diff = signed_in("ana"), History(1).turns[-1].attempt.diff
    values = {
        "gate_id": range(1, 6),
        "run_id": (1, 2),
        "index": range(log.size()),
        "digest": [diff],
    }
    pages = ["/runs/1/?node=a", "/runs/1/?node=grade", "/?view=decided"]
    for method, route, *_ in rows():
        if method == "GET" and not route.startswith(("/api/", "/accounts/", "/enter/")):
            name = re.search(r"<(\w+)>|$", route)[1]
            pages += [route.replace(f"<{name}>", str(value)) for value in values.get(name, [""])]
    faults, shown = {}, 0
    for path in pages:
        response = ana.get(path, follow=True)
        assert response.status_code < 500, path
        if response["Content-Type"].startswith("text/html"):
            page = Page(response.text)
            shown += "<img src=x" in page.text
            faults[path] = [*page.made, *hidden_in(page.text)]
    assert ({path: found for path, found in faults.items() if found}, shown > 20) == ({}, True)

    report = ana.get("/runs/1/report.md").text
    drawn = Page(MarkdownIt().enable("table").render(report))
    assert (drawn.made, hidden_in(report), "![i](http" in drawn.text) == ([], set(), True)
    sheet = b"".join(ana.get("/ledger/gates.csv")).decode("utf-8-sig")
    cells = [cell for row in csv.reader(sheet.splitlines(keepends=True)) for cell in row]
    assert not [cell for cell in cells if hidden_in(cell) or re.search(r"(?m)^[=+@-]", cell)]

    (receipt := tmp_path / "receipt").write_text(files.receipt(3)[0])
    (task := tmp_path / "task.md").write_text(f"label: app\ntitle: {LINE}\n\nProof: {LINE}")
    with site.serve(worker=False) as web:
        given = {"SAYSO_URL": web.url, "SAYSO_TOKEN": site.tokens["bot"]}
        for command in (
            ["status", 1],
            ["verify", receipt, "--key", trust.keys().current],
            ["check", task],
            ["run", task, "--json"],
        ):
            printed = site.sayso(*command, **given).stdout
            assert (hidden_in(printed), "<img src=x" in printed) == (set(), True), command

    acts.decide(4), acts.work()
    subject = repository.git("log", "-1", "--format=%s", "sayso/1")
    assert (subject[:10], hidden_in(subject)) == ("--amend \"'", set())
    assert FILE in repository.git("ls-tree", "-z", "--name-only", "sayso/1").split("\0")


def test_json_for_a_terminal_means_the_same():
    shown = visible_json(json.dumps([ANY, "\x7f\U000e0041é"], ensure_ascii=False))
    assert (json.loads(shown), hidden_in(shown)) == ([ANY, "\x7f\U000e0041é"], set())
