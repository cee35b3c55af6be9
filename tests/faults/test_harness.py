"""A short trial with every kind of fault. Then its evidence is spoiled, for each check to find."""

import json
import subprocess
import sys

import pytest

from tests.faults import checks, faults
from tests.faults.evidence import Evidence


@pytest.fixture(scope="module")
def trial(postgres, checkout, tmp_path_factory):
    setup, kept = "team" if postgres else "embedded", tmp_path_factory.mktemp("faults") / "kept"
    options = ["--setup", setup, "--faults", str(len(faults.KINDS[setup])), "--keep", kept]
    done = subprocess.run(
        [sys.executable, "-m", "tests.faults", *options],
        cwd=checkout,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return kept / setup


def test_nothing_is_lost_to_any_kind_of_fault(trial):
    tallies = json.loads((trial / "result.json").read_text())["tallies"]
    assert all(tallies[f"… {kind.replace('_', ' ')}"] == 1 for kind in faults.KINDS[trial.name])
    assert all(tallies[f"… {effects}"] for effects in ("agents' acts", "pushes", "commands"))


def forget(type):
    def spoil(seen):
        seen.now.leaves = [leaf for leaf in seen.now.leaves if json.loads(leaf)["type"] != type]

    return spoil


def rewrite(old, new):
    def spoil(seen):
        seen.now.leaves = [leaf.replace(old, new) for leaf in seen.now.leaves]

    return spoil


def repeat(kind):
    """More often than any number of approvals would allow."""
    return lambda seen: seen.effects.extend([e for e in seen.effects if e.kind == kind] * 20)


def set_on_each(name, **values):
    return lambda seen: [vars(item).update(values) for item in getattr(seen, name)]


def leave_runs(state):
    def spoil(seen):
        seen.now.queue = []
        next(iter(seen.now.runs.values()))["state"] = state

    return spoil


def open_again(seen):
    opening = next(leaf for leaf in seen.now.leaves if seen.asked[0].digest in leaf)
    seen.now.leaves.append(json.dumps(json.loads(opening) | {"gate": "0"}))


SPOILED = {
    checks.decisions_are_kept: [
        forget("gate.decided"),
        lambda seen: seen.decisions.clear(),
        rewrite('"decision":"approve"', '"decision":"reject"'),
    ],
    checks.requests_are_kept: [
        forget("gate.opened"),
        forget("gate.outcome"),
        open_again,
        lambda seen: seen.now.runs.clear(),
    ],
    checks.approvals_are_redeemed_once: [
        rewrite('"type":"gate.outcome"', '"type":"gate.redeemed"'),
        set_on_each("decisions", choice="defer"),
    ],
    checks.each_effect_has_its_own_approval: [
        *map(repeat, ["act", "push", "command"]),
        forget("gate.redeemed"),
        set_on_each("effects", at=0),
    ],
    checks.outcomes_are_true: [
        lambda seen: seen.effects.clear(),
        forget("gate.outcome"),
        lambda seen: [rewrite(f'"{s}"', '"failed"')(seen) for s in ("succeeded", "unknown")],
    ],
    checks.no_limit_is_passed: [
        lambda seen: seen.makers.extend(seen.makers * 100),
        lambda seen: seen.grants.update(mail=0),
    ],
    checks.runs_end_or_ask: [
        *map(leave_runs, ["running", "waiting", "stopped"]),
        lambda seen: seen.effects.clear(),
    ],
    checks.the_ledger_verifies_and_only_grows: [
        lambda seen: setattr(seen, "before", [*seen.now.leaves, "one more"]),
        lambda seen: setattr(seen.now, "complaint", "Entry 7 was altered."),
    ],
    checks.nothing_else_went_wrong: [lambda seen: seen.surprises.append("A 404")],
}


@pytest.mark.parametrize("check", checks.CHECKS)
def test_each_check_can_fail(trial, check):
    text = (trial / "evidence.json").read_text()
    assert not list(check(checks.Case(Evidence.model_validate_json(text))))
    for number, spoil in enumerate(SPOILED[check]):
        spoil(seen := Evidence.model_validate_json(text))
        assert list(check(checks.Case(seen))), number


@pytest.mark.parametrize("setup", faults.KINDS)
def test_a_seed_gives_one_plan_with_just_so_many_faults(setup):
    def plan(seed):
        return [(f.kind, f.delay) for burst in faults.plan(setup, 500, seed) for f in burst.faults]

    assert (len(plan(1)), plan(1) == plan(1), plan(1) == plan(2)) == (500, True, False)
