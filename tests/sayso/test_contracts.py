import json

import pytest

from sayso import routing
from sayso.contracts import FINAL_CHECK
from sayso.errors import BadInput
from sayso.policy import Policy

HEAD = "title: Document setup\ngoal: Add a section.\n"
CHECK = "checks: [{run: make}]\n"
FULL = f"""{HEAD}writes: [README.md]
protect: [tests/]
setup: npm ci
checks:
  - run: npm run build
  - {{file: README.md, contains: [npm install, 1.10, no]}}
  - judge: The diff does only what the goal asks.
limits: {{attempts: 3, time: 10m}}
then:
  - push: {{branch: agent/docs-setup}}
"""
BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{name}: &{name} [{', '.join([f'*{last}'] * 9)}]\n"
    for last, name in zip("abcdefgh", "bcdefghi", strict=True)
)


def plan(text):
    return routing.plan("task.yaml", text, Policy(), routing.Defaults())


def test_a_contract_is_read_as_written_and_ends_with_saysos_own_check():
    contract = plan(FULL).contract
    assert [str(check) for check in contract.checks] == [
        "`npm run build` exits 0",
        "`README.md` contains `npm install`, `1.10`, `no`",
        "The diff does only what the goal asks.",
        FINAL_CHECK,
    ]
    assert (contract.limits.attempts, contract.limits.time, contract.setup) == (3, 600, "npm ci")
    assert plan(FULL).graph.then[0].step.push.branch == "agent/docs-setup"


def test_defaults():
    contract = plan(HEAD + CHECK).contract
    assert (contract.limits.attempts, contract.setup, plan(HEAD + CHECK).graph.then[0].kind) == (
        2,
        None,
        "push",
    )


@pytest.mark.parametrize("text", ["\ufeff" + FULL, FULL.replace("\n", "\r\n"), f"---\n{FULL}---\n"])
def test_a_file_as_people_save_it_reads_like_a_clean_one(text):
    assert plan(text) == plan(FULL)


def test_an_anchor_can_be_merged_and_what_stands_beside_it_wins():
    checks = "checks:\n- &a {file: a, contains: x}\n- {file: b, <<: *a}\n"
    assert [(c.file, c.contains) for c in plan(HEAD + checks).contract.checks[:2]] == [
        *(("a", ["x"]), ("b", ["x"]))
    ]


def test_a_contract_in_json_can_escape_any_character():
    source = {"title": "Tea 🍵", "goal": "Not \\ud83c\\udf75", "checks": [{"run": "make"}]}
    made = routing.plan("a.json", json.dumps(source, indent="\t"), Policy(), routing.Defaults())
    assert (made.title, made.contract.goal) == (source["title"], source["goal"])


def test_a_security_contract_needs_no_checks():
    assert plan(HEAD + "label: Security\n").route == "human"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD, "task.yaml:1: checks: give at least one"),
        ("goal: x\n" + CHECK, "task.yaml:1: title: this is required"),
        (HEAD + "chekcs: []", "task.yaml:3: chekcs: unknown key; did you mean `checks`?"),
        (HEAD + CHECK + CHECK, "task.yaml:4: `checks` appears twice"),
        (HEAD + "checks:\n- run: a\n- make test", "task.yaml:5: checks[2]: start the check with"),
        (HEAD + "checks: [{run: a, judge: b}]", "exactly one of"),
        (HEAD + "checks: [{run: }]", "checks[1].run: write some text"),
        (HEAD + "checks: [{file: ../x}]", "from the repository's root"),
        (HEAD + "checks: [{run: a, contains: b}]", "`contains` goes with `file`"),
        (HEAD + CHECK + "limits: {time: 10}", "task.yaml:4: limits.time: write a length of time"),
        (HEAD + CHECK + "limits: {attempts: many}", "limits.attempts: expected a whole number"),
        (HEAD + CHECK + "writes: [*.py]", "task.yaml:4: this is not valid YAML"),
        (HEAD + CHECK + "protect: src/, lib/", "list paths as [a, b]"),
        (HEAD + CHECK + "role: evaluator", "role: the policy's roles that can write are: maker"),
        (HEAD + CHECK + "limits: {memory: 4}", "limits.memory: write a size with its unit"),
        (HEAD + 'checks: [{run: "cd a && b\\nc"}]', "`cd a && b` would go unnoticed"),
        (HEAD + 'checks: [{run: "! grep x\\nc"}]', "`! grep x` would go unnoticed"),
        (HEAD + CHECK + "writes: []", "writes: give at least one"),
        (HEAD + CHECK + "writes:\n- !tests/", "task.yaml:5: `!tests/` reads as a YAML tag"),
        (HEAD + CHECK + "protect: ['{a,b}/']", "without braces"),
        (HEAD + CHECK + "then: [{push: {branch: --force}}]", "does not allow this branch name"),
        (HEAD + CHECK + "then: [{push: {remote: /tmp/x}}]", "the name of a remote"),
        (HEAD + CHECK + "then: [{deploy: {}}]", "then[1].deploy: unknown key"),
        (HEAD + "checks:\n\t- run: a", "task.yaml:4: this is not valid YAML: the line is indented"),
        (f"```yaml\n{FULL}```", "task.yaml:1: remove this Markdown code fence"),
        (FULL.replace("title: ", "title:\xa0"), "task.yaml:1: replace the no-break space"),
        (FULL.replace("[tests/]", "[“tests/”]"), "task.yaml:4: these quotes are curly"),
        (FULL.replace("tests/", "tests/\u200b"), "task.yaml:4: remove the hidden character U+200B"),
        (HEAD + CHECK + "limits: {<<: x}", "limits.<<: give an anchor"),
        ("\n", "task.yaml:1: the file is empty"),
        (HEAD + CHECK + "---\n" + CHECK, "task.yaml:5: a second document"),
        (HEAD + "setup: a\0b", "task.yaml:3: remove the control character"),
        ("- a list", "expected keys with values"),
        ("a: " + "[" * 70 + "]" * 70, "nested more than 64"),
        (
            f"a: &a {'[' * 40}{']' * 40}\nb: {'[' * 40}*a{']' * 40}",
            "2: this is nested more than 64",
        ),
        (f"a: &a {{? {'k' * 100_000} : x}}\nb: [{'*a, ' * 10}]", "aliases expanded"),
        (BOMB, "aliases expanded"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_malformed_contract_is_refused_with_the_place_and_the_fix(text, message):
    with pytest.raises(BadInput) as error:
        plan(text)
    assert message in str(error.value)
