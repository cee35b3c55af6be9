import pytest

from sayso.errors import BadInput
from sayso.policy import Policy


def test_policy_cannot_hand_the_github_token_to_a_command():
    ship = "{kind: deploy, target: prod, run: x, secrets: SAYSO_GITHUB_TOKEN}"
    with pytest.raises(BadInput, match="no sandbox is given SAYSO_GITHUB_TOKEN"):
        Policy.parse("p", f"effects: {{ship: {ship}}}")
