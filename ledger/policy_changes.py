"""Setting the policy."""

from ledger import gates, log
from sayso import canonical
from sayso.policy import Policy


def set_policy(name: str, source: str, *, actor: str) -> tuple[Policy, int]:
    """Returns the policy, and how many open gates now have other terms."""
    policy = Policy.parse(name, source)
    with log.writing():
        log.append(
            "policy.set",
            actor,
            blobs={
                "source": source.encode(),
                "policy": canonical.dumps(policy.model_dump(mode="json")),
            },
        )
        return policy, gates.reassess_open_gates()
