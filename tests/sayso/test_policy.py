import pytest

from sayso import rules
from sayso.actions import Action
from sayso.errors import BadInput
from sayso.matching import Asked
from sayso.policy import NEVER_ALLOWED, Policy

POLICY = """
rules:
  - {name: small refunds, match: {kind: payment, agent: till}, effect: ask, risk: routine}
  - {name: refunds, match: {kind: payment}, effect: ask, approvals: 2, independent: true}
  - {name: reading, match: {kind: [read, list]}, effect: allow}
  - {name: no prod, match: {target: ["prod/*", "a[1]"]}, effect: deny}
"""


def terms(kind, target="x", agent="bot", policy=POLICY, project=None, **params):
    return rules.assess(
        Policy.parse("p.yaml", policy),
        Asked(Action(kind=kind, target=target, params=params), agent, project),
    )


def test_the_first_match_applies():
    assert terms("payment", agent="till").rule == "small refunds"
    assert (terms("payment").approvals, terms("payment").independent) == (2, True)
    assert terms("list").effect == "allow"


@pytest.mark.parametrize("target", ["prod/db", "prod/a/b", "prod/\nx", "a[1]"])
def test_deny_wins_wherever_it_stands(target):
    assert terms("read", target).effect == "deny"


def test_what_no_rule_matches_is_asked_about():
    assert (terms("frobnicate").effect, terms("frobnicate").rule) == ("ask", None)


def test_a_rule_can_lower_the_risk():
    assert [terms("payment").risk, terms("payment", agent="till").risk] == ["high", "routine"]


@pytest.mark.parametrize("kind", sorted(NEVER_ALLOWED))
def test_a_wildcard_cannot_allow_the_irreversible(kind):
    policy = "rules: [{name: all, match: {kind: '*'}, effect: allow}]"
    assert terms(kind, policy=policy).effect == "ask"
    assert terms("read", policy=policy).effect == "allow"


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("match: {kind: push}, effect: allow", "cannot allow `push`"),
        (
            "match: {knid: x}, effect: allow",
            "rules[1].match.knid: unknown key; did you mean `kind`?",
        ),
        ("match: {kind: }, effect: allow", "rules[1].match.kind"),
        ("match: {kind: []}, effect: deny", "give at least one"),
        ("match: {kind: Payment}, effect: deny", "use lower case"),
        ("match: , effect: allow", "expected keys with values"),
        ("match: {}, effect: ask, aprovals: 2", "did you mean `approvals`?"),
        ("match: {}, effect: ask, approvals: 0", "greater than or equal to 1"),
        ("match: {}, effect: allow, approvals: 2", "`approvals` needs `effect: ask`"),
        ("match: {}, effect: allow, team: ops", "`team` needs `effect: ask`"),
        ("match: {params: {n: {ovr: 5}}}, effect: deny", "did you mean `over`?"),
        ("match: {params: {n: {over: '1,000'}}}, effect: deny", "write a plain number"),
        ("match: {params: {n: '>1000'}}, effect: deny", "write a bound as {over: 1000}"),
        ("match: {params: {n: {}}}, effect: deny", "either patterns, or bounds"),
        ("match: {}, effect: ask, escalate: {after: 1h, to: a}", "needs a `team`"),
        ("match: {}, effect: ask, remind: 2h, expires: 1h", "must come before"),
        ("match: {}, effect: allow, passkey: true", "`passkey` needs `effect: ask`"),
        ("match: {}, effect: ask, effect: allow", "`effect` appears twice"),
    ],
)
def test_a_mistake_never_loosens_a_policy(rule, message):
    with pytest.raises(BadInput) as error:
        Policy.parse("p.yaml", f"rules:\n  - {{name: a, {rule}}}")
    assert str(error.value).startswith("p.yaml:2: ")
    assert message in str(error.value)


def test_an_empty_file_does_not_wipe_the_rules():
    with pytest.raises(BadInput, match="empty"):
        Policy.parse("p.yaml", "# nothing\n")


REFUNDS = """
rules:
  - name: small
    match: {kind: payment, params: {amount: {at_most: 50}, currency: EUR}}
    effect: ask
    risk: routine
    valid_for: 8h
  - name: big
    match: {kind: payment, params: {amount: {over: 1000}}}
    effect: ask
    approvals: 2
    team: finance
"""


@pytest.mark.parametrize(
    ("amount", "rule"),
    [("50.00", "small"), (50, "small"), (50.01, None), ("1000", None), ("1000.01", "big")],
)
def test_a_rule_reads_an_amount_exactly(amount, rule):
    found = terms("payment", policy=REFUNDS, amount=amount, currency="EUR")
    assert (found.rule, found.unread) == (rule, [])


@pytest.mark.parametrize(
    "amount", ["1,240.00", "€5", "1e9", " 5", "٥", "NaN", "", "-5000", True, None, [5, 5], {"a": 5}]
)
def test_a_value_that_cannot_be_read_takes_the_stricter_path(amount):
    found = terms("payment", policy=REFUNDS, amount=amount, currency="EUR")
    assert (found.rule, found.approvals, found.team) == ("big", 2, "finance")
    assert (found.risk, found.valid_for, found.unread) == ("high", 3600, ["amount"])


def test_a_missing_value_is_never_allowed_and_may_be_denied():
    policy = "rules: [{name: r, match: {params: {a.b: {under: 5}}}, effect: %s}]"
    allow, deny = policy % "allow", policy % "deny"
    assert terms("read", policy=allow, a={"b": 4}).effect == "allow"
    assert terms("read", policy=deny, a={"b": 5}).effect == "ask"
    for params in ({}, {"a": 4}, {"a": {"b": 4}, "a.b": 9}):
        assert terms("read", policy=allow, **params).effect == "ask"
        assert terms("read", policy=deny, **params).effect == "deny"


def test_every_item_of_a_list_has_to_match():
    policy = "rules: [{name: r, match: {params: {to: '*@shop.example'}}, effect: allow}]"
    assert terms("mail", policy=policy, to=["a@shop.example", "b@shop.example"]).effect == "allow"
    for to in (["x@else.example", "a@shop.example"], []):
        assert terms("mail", policy=policy, to=to).effect == "ask"


def test_a_command_is_allowed_only_by_a_rule_that_looks_at_it():
    assert terms("read", argv=["rm", "-rf", "x"]).effect == "ask"
    policy = "rules: [{name: r, match: {params: {argv: 'terraform plan *'}}, effect: allow}]"
    assert terms("command", policy=policy, argv=["terraform", "plan", "-out=x"]).effect == "allow"
    assert terms("command", policy=policy, argv=["terraform plan x"]).effect == "ask"


def test_only_a_runs_gate_has_a_project():
    policy = "rules: [{name: r, match: {project: 'sh*'}, effect: ask}]"
    found = [terms("push", policy=policy, project=name).rule for name in ("shop", "blog", None)]
    assert found == ["r", None, None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("routes: {Billing: human, billing: maker}", "routes: `billing` appears twice"),
        ("roles: {evalutor: {model: strong}}", "did you mean `evaluator`?"),
        ("protected_branches: staging, live", "a list as [a, b]"),
        ("protected_branches: [refs/heads/live]", "a branch's short name"),
        ("rules:\n- name: r\n  effect: deny\n  match:\n    target: a/*, b/*", "targets as [a, b]"),
        ("rules: [{name: r, effect: deny, match: {target: a\xa0b}}]", "an unusual space"),
        ("rules: [{name: r, effect: deny, match: {target: “prod/*”}}]", "these quotes are curly"),
        ("rules: [{name: r, effect: deny, match: {target: prod/*\xa0}}]", "character U+00A0"),
    ],
)
def test_a_slip_that_would_quietly_loosen_a_policy_is_refused(text, message):
    with pytest.raises(BadInput) as error:
        Policy.parse("p.yaml", text)
    assert message in str(error.value)
