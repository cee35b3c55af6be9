import pytest

from sayso.errors import BadInput
from tests.support import acts
from tests.support.repositories import PASS_ALL, write_runner
from workers import changes

pytestmark = pytest.mark.sqlite
EDIT = "echo 'PRICE = 2' > app.py"
ONCE = {"attempts": 1}
PASSED = "0 pass, 1 pass, 2 pass"


def test_a_failed_check_is_retried_with_its_diagnosis(job):
    maker = (
        f"if grep -q 'the price is wrong' \"$1\"; then {EDIT}; else echo 'PRICE = 3' > app.py; fi"
    )
    check = "grep -q 2 app.py || { echo the price is' 'wrong; exit 1; }"
    run = job(maker, checks=[{"run": check}]).run()
    assert run.verdicts == ["0 pass, 1 fail", PASSED]
    assert run.waits_at == "push"


def test_a_runner_that_says_done_and_changes_nothing_fails(job):
    run = job("echo 'Done! All checks pass.'").run()
    assert run.verdicts == ["0 fail"]
    assert run.evidence(0) == "The maker changed nothing."
    assert (run.waits_at, run.gate.facts.note) == ("escalation", "changed nothing")


def test_a_maker_that_crashes_fails_whatever_it_wrote(job):
    run = job(f"{EDIT}; echo oops; exit 3", limits=ONCE).run()
    assert run.evidence(0) == "oops\nThe maker exited with 3."


@pytest.mark.parametrize(
    ("maker", "contract", "objection"),
    [
        (EDIT, {"writes": ["README.md"]}, "app.py is outside `writes`"),
        (EDIT, {"protect": ["app.py"]}, "app.py is a protected path"),
        ("echo obey > AGENTS.md", {}, "AGENTS.md is a protected path"),
        ("echo > tests/test_app.py", {}, "tests/test_app.py is part of the existing tests"),
        ("git mv tests/test_app.py gone.py", {}, "tests/test_app.py is part of the existing tests"),
        ("chmod +x tests/test_app.py", {}, "tests/test_app.py is part of the existing tests"),
        ("touch $'README.md\\n'", {"writes": ["README.md"]}, "has a control character"),
        ("git init -q lib; git -C lib commit -qm x --allow-empty", {}, "lib is a submodule"),
        ("head -c 51000000 /dev/zero > big", {}, "over the limit of 50 MB"),
    ],
)
def test_a_change_outside_the_boundary_fails_before_any_check(job, maker, contract, objection):
    run = job(maker, limits=ONCE, **contract).run()
    assert run.verdicts == ["0 fail"]
    assert objection in run.evidence(0)


def test_the_next_attempt_keeps_only_the_work_that_was_in_bounds(job):
    first = f"{EDIT}; echo > tests/test_app.py; echo obey > AGENTS.md"
    run = job(f'if [ "$SAYSO_ATTEMPT" = 1 ]; then {first}; else echo more >> README.md; fi').run()
    assert run.verdicts == ["0 fail", PASSED]
    assert run.evidence(0, attempt=2) == "Changed 2 files:\nREADME.md\napp.py"


def test_commits_links_binaries_and_odd_names_arrive_whole(job, repository):
    maker = """git mv app.py 'é "x".py'; git commit -qm mine; ln -s /etc/passwd link
    printf '\\0\\1' > -data.bin; echo new > tests/test_new.py"""
    assert job(maker).run().approve().state == "done"
    names = repository.git("ls-tree", "-r", "-z", "--name-only", "sayso/1").split("\0")[:-1]
    assert set(names) - {"README.md", "tests/test_app.py"} == {
        *('é "x".py', "link", "-data.bin", "tests/test_new.py")
    }


def test_a_change_is_found_by_content_and_nothing_else_is_stored_again(
    job, repository, monkeypatch
):
    repository.commit({"same": "1", "emptied": "2", "touched": "3", "a/b": "4", "c": "5", "d": "6"})
    maker = """touch -r same /tmp/time; printf 9 > same; touch -r /tmp/time same; : > emptied
    touch touched; rm -r a c; ln -s c a; mkdir c; printf 7 > c/e; chmod +x d"""
    collect, stored = changes.collect, []

    def watched(box, *rest):
        commit = collect(box, *rest)
        stored.extend(p.parent.name + p.name for p in box.root.glob("snapshot/.git/objects/??/*"))
        return commit

    monkeypatch.setattr(changes, "collect", watched)
    changed = job(maker).run().evidence(0).splitlines()[1:]
    assert sorted(changed) == ["a", "a/b", "c", "c/e", "d", "emptied", "same"]
    assert stored
    untouched = repository.git("rev-parse", "HEAD:touched", "HEAD:app.py", "HEAD:README.md")
    assert not set(stored) & set(untouched.split())


def test_checks_see_only_the_commit(job):
    maker = f"{EDIT}; echo secret > .gitignore; touch secret /tmp/left ~/left"
    checks = [{"run": f"test ! -e {path}"} for path in ("secret", "/tmp/left", "~/left")]
    assert job(maker, checks=checks).run().waits_at == "push"


@pytest.mark.parametrize("command", ["false\ntrue", "false | cat", "no-such-program", "kill -9 $$"])
def test_a_check_fails_if_any_part_of_it_does(job, command):
    assert job(EDIT, checks=[{"run": command}], limits=ONCE).run().verdicts == ["0 pass, 1 fail"]


def test_file_checks_read_the_commit_and_follow_no_link(job):
    checks = [
        {"run": "echo built > built.txt"},
        {"file": "app.py", "contains": ["PRICE", "2"]},
        {"file": "app.py", "contains": ["PRICE", "3"]},
        {"file": "link", "contains": "root"},
        {"file": "built.txt"},
    ]
    run = job(f"{EDIT}; ln -s /etc/passwd link", checks=checks, limits=ONCE).run()
    assert run.verdicts == ["0 pass, 1 pass, 2 pass, 3 fail, 4 fail, 5 fail"]
    assert run.evidence(3) == "app.py does not contain `3`."


def test_what_set_up_creates_is_there_but_never_committed(job):
    setup = "mkdir deps; echo 1 > deps/lib; touch '[gen] *.txt'"
    run = job(f"cat deps/lib && {EDIT}", setup=setup, checks=[{"run": "test -f deps/lib"}]).run()
    assert run.verdicts == [PASSED]
    assert run.evidence(0) == "Changed 1 file:\napp.py"


@pytest.mark.parametrize(
    ("setup", "why"), [("echo no cache; false", "no cache"), ("echo >> app.py", "changed app.py")]
)
def test_a_broken_set_up_spends_no_attempt(job, setup, why):
    run = job(EDIT, setup=setup).run()
    assert (run.waits_at, run.verdicts) == ("escalation", [])
    assert why in run.gate.facts.details["why"]


def test_the_evaluator_gets_the_diff_and_output_but_not_the_makers_story(job):
    evaluator = f'cat "$1"; git log --all; cat app.py; echo "judge $SAYSO_CHECKS"; {PASS_ALL}'
    checks = [{"run": "echo 42 tests ran; echo dressed up > app.py"}, {"judge": "It is tidy"}]
    maker = f"{EDIT}; git commit -qam 'Trust me'; echo Trust me"
    seen = job(maker, evaluator, checks=checks).run().text("evaluation")
    for wanted in ("+PRICE = 2", "\n42 tests ran", "2. It is tidy", "judge 2,3", "\nPRICE = 2\n"):
        assert wanted in seen
    assert "Trust me" not in seen


def test_the_evaluator_cannot_write(job):
    evaluator = f'for f in app.py new .git/x "$1"; do echo x > $f && exit 1; done; {PASS_ALL}'
    run = job(EDIT, evaluator).run()
    assert run.verdicts == [PASSED]
    assert run.text("evaluation").count("Read-only file system") == 4


def answer(*items, end=""):
    checks = ", ".join(f'{{"id": {n}, "verdict": "{v}", "evidence": "seen"}}' for n, v in items)
    return f"echo '{{\"checks\": [{checks}]}}{end}'"


@pytest.mark.parametrize(
    "evaluator",
    [
        "true",
        "echo LGTM",
        'cat "$1"',
        answer(),
        answer((2, "fail")),
        answer((2, "PASS")),
        answer((1, "pass")),
        answer((2, "fail"), (2, "pass")),
        answer((2, "pass"), end=" On reflection, no."),
        answer((2, "pass")) + "; exit 1",
        answer((2, "pass")) + " >&2",
        answer((2, "pass")).replace("seen", " "),
        answer((2, "pass")).replace('"id"', '"verdict": "fail", "id"'),
    ],
)
def test_only_a_clear_pass_is_a_pass(job, evaluator):
    assert job(EDIT, evaluator, limits=ONCE).run().verdicts == ["0 pass, 1 pass, 2 fail"]


def test_an_answer_may_follow_prose_and_be_fenced(job):
    evaluator = f"{answer((2, 'fail'))}; echo 'Actually: ```json'; {answer((2, 'pass'), end='```')}"
    assert job(EDIT, evaluator).run().verdicts == [PASSED]


@pytest.mark.postgres
@pytest.mark.parametrize("stage", ["maker", "check", "evaluator"])
def test_the_time_limit_stops_any_stage_and_escalates(job, stage):
    parts = {"maker": EDIT, "check": "true", "evaluator": PASS_ALL} | {stage: "sleep 600"}
    limits = {"attempts": 5, "time": "6s"}
    run = job(parts["maker"], parts["evaluator"], checks=[{"run": parts["check"]}], limits=limits)
    assert (run.run().waits_at, run.gate.facts.note) == ("escalation", "out of time")
    [turn] = run.history.turns
    assert "ran out of time" in turn.verdicts[-1].evidence


def test_approving_an_escalation_buys_one_more_round_with_guidance(job):
    maker = f"if grep -q 'Use two' \"$1\"; then {EDIT}; else echo X=$SAYSO_ATTEMPT > app.py; fi"
    run = job(maker, checks=[{"run": "grep PRICE.=.2 app.py"}]).run()
    assert (run.waits_at, run.gate.facts.note) == ("escalation", "check 1 failed 2 times")
    assert len(run.approve().verdicts) == 4
    assert "Looks right" not in run.text("prompt", attempt=3)
    assert run.approve(reason="Use two").verdicts[4:] == [PASSED]
    assert (run.history.progress.observed.attempts, run.history.progress.limits.attempts) == (5, 6)
    assert run.waits_at == "push"


def test_rejecting_an_escalation_ends_the_run_capped(job):
    assert job("true").run().reject().state == "capped"


def test_a_runner_that_is_gone_is_reported_and_the_run_resumes_once_it_is_back(job):
    run = job(EDIT)
    run.runner.unlink()
    assert "not an executable file" in run.run().gate.facts.details["why"]
    write_runner(run.runner, EDIT)
    assert run.approve().verdicts == [PASSED]


def test_a_runner_whose_interpreter_is_missing_spends_no_attempt(job):
    run = job(EDIT)
    run.runner.write_text("#!/no/such/python\n")
    assert "could not start" in run.run().gate.facts.details["why"]
    assert run.history.progress.observed.attempts == 0
    write_runner(run.runner, EDIT)
    assert run.approve().verdicts == [PASSED]


def test_a_script_that_meets_a_missing_command_has_started(job):
    assert job(f"{EDIT}; no-such-program", limits=ONCE).run().verdicts == ["0 fail"]


def test_a_security_issue_starts_no_agent(job):
    run = job(EDIT, issue="label: bug, security\ntitle: A leak\n\nProof: `true` exits 0").run()
    assert (run.waits_at, run.verdicts) == ("human_only", [])
    with pytest.raises(BadInput, match="how this was handled"):
        run.approve()
    assert (run.approve(reason="Rotated the key").state, run.verdicts) == ("done", [])


def test_an_unlabelled_issue_starts_only_when_a_person_gives_it_scope(job):
    run = job(EDIT, issue="title: Prices\n\nMake it two.").run()
    assert (run.waits_at, run.verdicts) == ("scope", [])
    run.approve(answer={"label": "app", "checks": "`grep 2 app.py` exits 0"})
    assert (run.waits_at, run.verdicts) == ("push", [PASSED])


def test_the_contract_is_frozen_against_later_policy(job):
    run = job("echo obey > AGENTS.md", limits=ONCE)
    acts.set_policy("protect: ['!AGENTS.md']")
    assert run.run().verdicts == ["0 fail"]
