"""What agents, people and workers do, in this process."""

from ledger import decisions, gates, policy_changes, stories
from ledger.gates import Requester
from ledger.models import User
from sayso.actions import Action, GateRequest
from workers import jobs, leases, sweep
from workers.models import JOBS

BOT = Requester("agent:bot", "bot", "user:ana")
MAIL = Action(kind="send", target="mail/ops", params={"subject": "Hello"})


def ask(action=MAIL, by=BOT, key=None, **fields):
    request = GateRequest(action=action, summary=fields.pop("summary", "Send a note"), **fields)
    return int(gates.open_gate(request, by=by, key=key)[0].gate)


def decide(gate, decision="approve", by="ben", **fields):
    user = User.objects.get(username=by)
    fields.setdefault("digest", stories.load(gate).digest)
    return decisions.decide(int(gate), decision, user=user, **fields)


def redeem(gate, action=MAIL, **options):
    return gates.redeem(gate, action, **{"actor": BOT.actor, **options})


def state(gate):
    return gates.present(gate).state


def set_policy(text):
    policy_changes.set_policy("policy.yaml", text, actor="operator")


def work(most=50):
    """Do what a worker would if every message were lost: sweep, then take a job that is due."""
    for _ in range(most):
        sweep.sweep()
        due = [(kind, job.pk) for kind, model in JOBS.items() for job in leases.claimable(model)]
        if not due:
            return
        jobs.do(*due[0])
