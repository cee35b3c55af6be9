import pytest

from sayso import rules
from sayso.errors import BadInput
from sayso.policy import NEVER_ALLOWED, Policy

POLICY = """
rules:
  - {name: small refunds, match: {kind: payment, agent: till}, effect: ask, risk: routine}
  - {name: refunds, match: {kind: payment}, effect: ask, approvals: 2, independent: true}
  - {name: reading, match: {kind: [read, list]}, effect: allow}
  - {name: no prod, match: {target: ["prod/*", "a[1]"]}, effect: deny}
"""


def terms(kind, target="x", agent="bot", policy=POLICY):
    return rules.assess(Policy.parse("p.yaml", policy), kind=kind, target=target, agent=agent)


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
        ("match: {}, effect: allow, approvals: 2", "need `effect: ask`"),
        ("match: {}, effect: ask, passkey: true", "cannot enforce `passkey`"),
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
