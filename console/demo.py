"""Fills a new home with the demo's people, project and work, by the ordinary functions."""

from dataclasses import dataclass
from pathlib import Path

import httpx

from ledger import agents, home, links, people, policy_changes
from ledger.models import User
from ledger.signing import OPERATOR
from workers import demo, engine, projects
from workers.git import git
from workers.triage import scans

_POLICY = """\
rules:
  - {name: feature branches, match: {kind: push}, effect: ask}
  - {name: never main, match: {kind: push, target: "shop:main"}, effect: deny}
  - {name: refunds, match: {kind: payment}, effect: ask}
"""
_TRIAGE = {
    "sources": [
        {"name": "contributing", "check": "ls CONTRIBUTING.md", "category": "docs"},
        {"name": "changelog", "check": "ls CHANGELOG.md", "category": "docs"},
    ],
    "forbid": ["shop/prices.py"],
}
_REFUND = {
    "action": {
        "kind": "payment",
        "target": "orders/88213",
        "params": {"amount": "1240.00", "currency": "EUR", "to": "card ending 4242"},
    },
    "summary": "Refund €1,240.00 on order 88213",
    "editable": ["amount"],
    "brief": {
        "recommendation": "approve",
        "reasoning": "The customer was charged twice for one order.",
        "evidence": ["Charges 71 and 72 are for the same amount, 4 seconds apart"],
        "alternatives": ["Store credit, which the customer declined"],
        "reversal": "Cannot be undone.",
    },
}


@dataclass(frozen=True)
class Seeded:
    link: str
    token: str
    support_token: str
    repository: Path


def seed() -> Seeded:
    user = people.add_user("demo", User.Role.ADMIN, None, actor=OPERATOR)
    policy_changes.set_policy("policy.yaml", _POLICY, actor=OPERATOR)
    repository = create_repository(home.path("shop"))
    project = projects.draft("shop", str(repository), str(demo.WORKER))
    project.checks = [demo.CHECK]
    project.triage = _TRIAGE
    projects.save(project, actor=OPERATOR)
    token = agents.add_agent("local", user, actor=OPERATOR)
    submitter = agents.requester(agents.Caller("local", user.username, []), "push")
    issues = [
        engine.Submission(project, path.name, path.read_text("utf-8")) for path in demo.issues()
    ]
    engine.submit(issues, by=submitter)
    scans.request(project, actor=OPERATOR)
    support_token = agents.add_agent("support-bot", user, ["payment"], actor=OPERATOR)
    return Seeded(links.issue(user, direct=True), token, support_token, repository)


def create_repository(path: Path) -> Path:
    for name, content in demo.files().items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)
    git(path, "init", "--quiet", "--initial-branch=main")
    git(path, "add", "--all", "--", ":!*prices.py")
    git(path, "commit", "--quiet", "--message=Open the shop")
    git(path, "add", "--all")
    git(path, "commit", "--quiet", "--message=Work out discounts")
    return path


def ask_for_refund(url: str, token: str) -> None:
    """As an outside agent would: over HTTP."""
    headers = {"Authorization": f"Bearer {token}"}
    httpx.post(
        f"{url}/api/v1/gates", json=_REFUND, headers=headers, trust_env=False
    ).raise_for_status()
