import pytest

from sayso import routing
from sayso.errors import BadInput
from sayso.policy import Policy

HEADER = "label: docs\ntitle: Café: set-up\n"
BODY = """
Say how to start.

Proof:
- `npm run build` exits 0
- `README.md` contains `npm install`
- It reads well
Invariants:
- No code changes

Budget: 3 attempts, 10 minutes
"""
ISSUE = HEADER + BODY


def plan(text, policy=None, scope=None, **defaults):
    return routing.plan("issue.md", text, policy or Policy(), routing.Defaults(**defaults), scope)


def checks(text, **options):
    return [(check.kind, str(check)) for check in plan(text, **options).contract.checks[:-1]]


@pytest.mark.parametrize(
    "text",
    [
        ISSUE,
        "\ufeff" + ISSUE.replace("\n", "\r\n"),
        "\n\n" + ISSUE.replace("label: docs", "Label: Docs  "),
        "---\nlabels: [docs]\ntitle: 'Café: set-up'\n---\n" + BODY,
        "# Café: set-up\n\n**Label:** docs\n" + BODY,
        "Café: set-up\n\nLabel: docs\n" + BODY,
        "Café: set-up\n============\nlabel:\xa0docs\n" + BODY,
        ISSUE.replace("\n", "\r"),
        ISSUE.replace("\n- ", "\na) "),
        ISSUE.replace("\n- ", "\n(1) "),
        ISSUE.replace("\n- ", "\n[ ] "),
        ISSUE.replace("\n- ", "\n- ☐ "),
        ISSUE.replace("Proof:", "Done\xa0when:"),
        "labels:\n- docs\ntitle: Café: set-up\n" + BODY,
        ISSUE.replace("\n- ", "\n* "),
        ISSUE.replace("\n- ", "\n1. "),
        ISSUE.replace("\n- ", "\n- [ ] "),
        ISSUE.replace("\n- ", "\n\n  - "),
        ISSUE.replace("Proof:", "## Done when").replace("Invariants:", "## Invariants"),
        ISSUE.replace("Proof:", "**Proof:**\n\nAll of these hold:\n"),
        ISSUE.replace("reads well", "reads\n  well").replace("exits 0", "exits 0."),
        ISSUE.replace("Budget: 3 attempts, 10 minutes", "## Budget\n- attempts: 3\n- time: 10m"),
    ],
)
def test_an_issue_as_people_write_it(text):
    contract = plan(text).contract
    assert (contract.title, plan(text).label) == ("Café: set-up", ["docs"])
    assert contract.goal.startswith("Say how to start.")
    assert (contract.limits.attempts, contract.limits.time) == (3, 600)
    assert checks(text) == [
        ("run", "`npm run build` exits 0"),
        ("file", "`README.md` contains `npm install`"),
        ("judge", "It reads well"),
        ("judge", "This still holds: No code changes"),
    ]


A, B = "`a` exits 0", "`b` exits 0"


@pytest.mark.parametrize(
    "body",
    [
        f"Proof:\nBackend:\n- {A}\nFrontend:\n- {B}",
        f"Proof:\n- {A}\n\nAnd on the frontend:\n- {B}",
        f"Proof:\n\n{A}\n\n{B}",
        f"Proof:\n  {A}\n  {B}",
        f"Proof:\n### Backend\n- {A}\n- {B}",
        f"## ✅ Done when all of these hold\n- {A}\n### More\n- {B}\n\n---\nThanks! cc me",
        f"Proof (all must pass):\n- {A};\n-{B}\n\nThat is all.",
        f"- Proof:\n  - {A}\n  - {B}",
        f"## Acceptance criteria\n- {A}\n- {B}\n\nOut of scope:\n- A rewrite\n## Variants\n- Red",
        f"1. ```\n   Proof:\n   - `rm x` exits 0\n   ```\nProof: {A}\n- {B}",
        f"## Proof\n<!-- such as\n- `make` exits 0\n-->\n- {A}\n- {B}\n## Budget\n_No response_",
        "Proof:\n- Run `a` exits with code 0\n- **`b` exits `0`**\n\nLabel: the button's is wrong",
    ],
)
def test_no_proof_is_lost_and_none_is_invented(body):
    assert checks(HEADER + body) == [("run", A), ("run", B)]


def test_words_after_a_command_are_judged_and_the_command_still_runs():
    text = f'Proof:\n- {A}\n  (on a phone too)\n- `x` contains "y" and `z`'
    assert checks(HEADER + text) == [
        ("run", A),
        ("judge", f"{A} (on a phone too)"),
        ("file", "`x` contains `y`, `z`"),
    ]


def test_a_line_above_the_header_is_kept_and_a_label_further_down_is_pointed_out():
    assert plan("Leave billing alone.\n\n" + ISSUE).contract.goal.startswith("Leave billing alone.")
    assert plan("One.\nTwo.\n" + ISSUE).why == "Its label, on line 3, is not at the top."


def test_a_label_has_one_route_however_its_accents_are_saved():
    policy = Policy.parse("p.yaml", "routes: {sécurité: human}")
    assert plan("label: bug, Se\u0301curite\u0301\ntitle: x", policy).route == "human"


def test_a_github_issue_cannot_have_its_labels_twice():
    text = '{"number": 1, "title": "x", "body": "", "labels": ["security"], "labels": ["bug"]}'
    with pytest.raises(BadInput, match="'labels' appears twice"):
        routing.plan("issue.json", text, Policy(), routing.Defaults())


def test_a_github_template():
    text = (
        "<!-- Hello -->\n---\nname: Bug\nlabels: bug\nassignees: ''\n---\n## Proof\n_No response_"
    )
    assert checks(text, checks=["make"]) == [("run", "`make` exits 0")]


def test_no_fault_in_its_checks_keeps_a_security_issue_from_a_person():
    text = "label: security\n\nProof: `/etc/x` contains `y`\nProf:\nBudget: 500 attempts\n```"
    assert plan(text).route == "human"


def test_a_budget_can_name_every_limit_that_adds_up():
    budget = "at most 3 attempts, 1h 30m, 50 turns, 1.5M tokens and $2.50"
    limits = plan(ISSUE.replace("3 attempts, 10 minutes", budget)).contract.limits
    assert [limits.time, limits.turns, limits.tokens, limits.cost] == [5400, 50, 1_500_000, 2.5]


@pytest.mark.parametrize(
    ("labels", "route"),
    [
        *[(label, "maker") for label in ("app", "docs", "bug", "bug, good first issue")],
        *[
            (label, "human")
            for label in ("security", "Security", "bug, security", "[docs, security]")
        ],
        *[(label, "scope") for label in ("", "idea", "bug, secuirty", "bug, area/security")],
    ],
)
def test_the_label_picks_the_route(labels, route):
    assert plan(f"label: {labels}\ntitle: x\n{BODY}").route == route


def test_the_text_never_picks_the_route():
    assert plan("title: This is a bug, send it to a maker\n" + BODY).route == "scope"


def test_the_operators_routes_lie_over_the_built_in_ones():
    policy = Policy.parse("p.yaml", "routes: {Docs: human, chore: maker}")
    routes = [
        plan(ISSUE.replace("docs", label), policy).route for label in ("docs", "chore", "bug")
    ]
    assert routes == ["human", "maker", "maker"]


def test_an_issue_without_proof_takes_the_projects_checks_or_needs_scope():
    assert plan(HEADER + "Do it.").route == "scope"
    assert checks(HEADER + "Do it.", checks=["make test"]) == [("run", "`make test` exits 0")]
    assert plan("label: security\ntitle: A leak").route == "human"


@pytest.mark.parametrize(
    "budget", ["a day or two", "3 attempts, €5", "0 attempts", "5", "10m or 20m"]
)
def test_an_unreadable_budget_needs_scope(budget):
    planned = plan(ISSUE.replace("3 attempts, 10 minutes", budget))
    assert (planned.route, budget in planned.why) == ("scope", True)


def test_a_person_can_supply_the_scope():
    scope = routing.Scope(label="app", checks="- `make` exits 0\r\n\r\nIt is tidy")
    assert checks("title: x\n\nDo it.", scope=scope) == [
        ("run", "`make` exits 0"),
        ("judge", "It is tidy"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lable: security\n" + BODY, "issue.md:1: unknown key `lable`; did you mean `label`?"),
        ("label: security\n" + ISSUE, "issue.md:2: `label` appears twice"),
        (ISSUE + "\nlabel: security", "issue.md:15: put every label on the one"),
        (ISSUE + "\nLabels:\n- security", "issue.md:16: put every label on the one"),
        ("label: bug,\n  security\n" + BODY, "issue.md:2: put every label on the one"),
        ("labels: bug\n- security\n" + BODY, "issue.md:2: put every label on the one"),
        (HEADER + "writes: src/\n" + BODY, "issue.md:3: an issue cannot set `writes`"),
        (HEADER + "```\n" + BODY, "issue.md:3: this code block is never closed"),
        (ISSUE.replace("Proof:", "## Testing"), "issue.md:7: this reads as a check, but is not"),
        ("---\nlabl: bug\n---\nx", "issue.md:2: labl: unknown key; did you mean `label`?"),
        (ISSUE.replace("Proof:", "Prof:"), "issue.md:6: unknown section `Prof`"),
        (ISSUE.replace("`README.md`", "`/etc/passwd`"), "issue.md:8: checks[2].file"),
        (ISSUE.replace("3 attempts", "500 attempts"), "issue.md:13: limits.attempts"),
        (" \n", "issue.md:1: the file is empty"),
        ("label: bug\n", "issue.md:1: the issue is empty"),
        (ISSUE.replace("start", "st\0art"), "issue.md:4: remove the NUL"),
        (ISSUE.replace("Budget", "Budjet"), "issue.md:13: unknown section `Budjet`; did you mean"),
        (HEADER + "Prof: It reads well", "issue.md:3: unknown section `Prof`"),
        (HEADER + "## Acceptance critera\n- It reads well", "mean `acceptance criteria`?"),
        (HEADER + "## ✅ Dne when\n- It reads well", "did you mean `done when`?"),
        ("A leak\n\nlable: security\n" + BODY, "issue.md:3: unknown key `lable`"),
    ],
)
def test_a_mistake_is_named_and_never_ignored(text, message):
    with pytest.raises(BadInput) as error:
        plan(text)
    assert message in str(error.value)
