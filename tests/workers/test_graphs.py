"""What holds for any graph: conflicts, grading, limits, crashes and people's say."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from ledger import audit, blobs, people
from sayso.errors import LedgerBroken, Refused
from tests.support import acts, graphs
from tests.support.crashes import die_in
from tests.support.graphs import defect, says, writer
from workers import (
    amendments,
    budgets,
    contracts,
    engine,
    grading,
    jobs,
    leases,
    projections,
    reports,
    scratch,
    stops,
    workshop,
)
from workers.leases import LeaseLost
from workers.models import Node

ONCE = "passed 1"
ONE, TWO = {"nodes": {"a": writer("a")}}, {"nodes": {"a": writer("a"), "b": writer("b")}}
FINE = {"about": "outcome-2", "verdict": "pass", "evidence": "ok"}


def until(condition, *findings):
    """A grader that finds these defects for as long as the shell condition fails."""
    return f"if {condition}; then pass; else {says(findings=[FINE, *findings])} fi"


@pytest.mark.sqlite
def test_a_conflict_that_no_pattern_showed_goes_to_whoever_wrote_second(graph, repository):
    nodes = {
        "a": writer("a", writes="docs/", checks=[{"run": "true"}]),
        "b": writer("b", writes="NOTES", checks=[{"run": "true"}]),
    }
    run = graph({"nodes": nodes}, {"?": "mkdir -p docs; echo $SAYSO_NODE >> docs/NOTES"})
    assert list(run.nodes.values()) == [ONCE, "passed 2", "passed 2", ONCE]
    assert "a and b both changed docs/NOTES." in run.prompt("b")
    run.approve()
    assert repository.git("show", "sayso/1:docs/NOTES") == "a\nb"


@pytest.mark.sqlite
def test_a_conflict_among_its_inputs_costs_a_maker_no_attempt_and_picks_no_route(graph):
    nodes = {
        "a": writer("a", writes="docs/", checks=[{"run": "true"}]),
        "b": writer("b", writes="NOTES", checks=[{"run": "true"}]),
        "both": writer("both", needs={"a": "change", "b": "change"}, limits={"attempts": 1}),
        "else": writer("else", when={"both": "fail"}),
    }
    run = graph({"nodes": nodes}, {"?": "mkdir -p docs; echo $SAYSO_NODE >> docs/NOTES"})
    assert (run.waits_at, run.nodes["both"], run.nodes["else"]) == ("push", "passed 2", "skipped 0")


@pytest.mark.sqlite
def test_a_node_is_dropped_when_its_finder_runs_again_and_no_longer_lists_it(graph, repository):
    first, second = (says(output={"files": names}) for names in (["x.md", "y.md"], ["y.md"]))
    nodes = {
        "a": writer("a"),
        "find": {"role": "reader", "goal": "x", "output": {"files": ["path"]}},
        "fix": writer("a", each="find.files", writes="*.md"),
    }
    nodes["find"]["needs"] = {"a": "a.txt"}
    scripts = {"find": f"if grep -q 2 a.txt; then {second} else {first} fi"}
    scripts["fix/*"] = 'echo done > "$SAYSO_ITEM"'
    run = graph({"nodes": nodes}, scripts, checks=[{"run": "grep 2 a.txt", "owner": "a"}])
    assert run.history.by_name["fix/1"].next == "find no longer lists its item."
    run.approve()
    assert repository.git("diff", "--name-only", "main", "sayso/1") == "a.txt\ny.md"


@pytest.mark.sqlite
def test_a_persons_guidance_does_not_replace_the_diagnosis_of_a_repair(graph):
    maker = "echo $SAYSO_ATTEMPT > a.txt; [ $SAYSO_ATTEMPT != 2 ]"
    nodes = {"a": writer("a", limits={"attempts": 1})}
    run = graph({"nodes": nodes}, {"a": maker}, checks=[{"run": "grep 3 a.txt"}])
    assert run.approve(reason="Try three").waits_at == "push"
    assert all(told in run.prompt("a") for told in ("`grep 3 a.txt` exits 0", "Try three"))


@pytest.mark.postgres
def test_a_file_and_a_folder_of_one_name_conflict_and_measuring_repairs_nothing(graph):
    nodes = {
        "a": writer("a", writes="/x/y", checks=[{"run": "true"}]),
        "b": writer("b", writes=["/x", "!/x/y"], checks=[{"run": "true"}]),
    }
    run = graph({"nodes": nodes}, {"a": "mkdir x; touch x/y", "b": "touch x"}, measure=True)
    assert (run.state, run.history.run.note) == ("measured", "It was not graded.")
    assert run.history.by_name["join"].made[0].verdicts[0].evidence == "a and b both changed x."
    assert run.nodes["b"] == ONCE


@pytest.mark.sqlite
def test_measuring_grades_a_failed_join_once_and_asks_for_nothing(graph):
    run = graph(ONE, checks=[{"run": "false"}], measure=True)
    assert (run.state, run.history.gates) == ("measured", [])
    assert list(run.nodes.values()) == [ONCE, "failed 1", "failed 1"]
    assert [name for name, verdict in run.marks.items() if verdict == "fail"] == ["outcome-1"]
    single = run.submit(checks=[{"run": "false"}], measure=True).run()
    assert (single.state, single.verdicts) == ("measured", ["0 pass, 1 fail"])


@pytest.mark.postgres
def test_a_graders_defect_goes_to_its_paths_owner_until_the_rounds_are_spent(graph):
    grader = {"grade": until("grep -q 3 a.txt", defect("a.txt"))}
    run = graph(TWO, grader, limits={"rounds": 2})
    assert (run.waits_at, run.gate.facts.note) == ("escalation", "out of rounds")
    assert list(run.nodes.values()) == ["passed 2", ONCE, "passed 2", "waiting 2"]
    assert "a.txt is wrong" in run.prompt("a")
    assert "a.txt is wrong" not in run.prompt("grade")
    assert run.approve(reason="Once more").waits_at == "push"
    assert "Once more" in run.prompt("a")
    assert list(run.marks.values()).count("not_applicable") == 3
    assert run.gate.facts.note == "9 of 9 criteria"


@pytest.mark.sqlite
def test_only_a_person_changes_the_rubric_and_the_count_starts_again(graph):
    run = graph(ONE, checks=[{"file": "nowhere"}], limits={"retries": 0, "rounds": 1})
    assert (run.waits_at, run.gate.facts.note) == ("escalation", "out of retries")
    escalation = run.gate.story.gate
    amendments.propose(run.id, "r.yaml", "checks: [{run: 'true'}]")
    assert (run.reject().state, run.nodes["join"]) == ("waiting", "waiting 1")
    amendments.propose(run.id, "r.yaml", "checks: [{file: a.txt}]")
    assert (run.approve().waits_at, acts.state(escalation)) == ("push", "withdrawn")
    push = run.gate.story.gate
    amendments.propose(run.id, "r.yaml", "checks: [{judge: It is tidy}, {run: ls}]")
    assert (run.approve().waits_at, acts.state(push)) == ("push", "withdrawn")
    assert (run.nodes["a"], run.nodes["grade"]) == (ONCE, "passed 2")
    assert (run.history.progress.observed.rounds, run.marks["outcome-3"]) == (1, "pass")
    assert "`nowhere` exists | fail" in reports.Report(run.id).markdown().replace("\\", "")
    run.approve()
    with pytest.raises(Refused, match="done already"):
        amendments.propose(run.id, "r.yaml", "checks: [{run: ls}]")


@pytest.mark.postgres
def test_a_grader_that_is_silent_or_gives_a_score_passes_nothing(graph):
    quibble = defect("a.txt", "minor", about="outcome-2")
    one, two, three = (says(findings=f) for f in ([], [quibble], [FINE | {"score": 9}]))
    grader = f"case $SAYSO_ATTEMPT in 1) {one};; 2) {two};; 3) {three};; esac"
    run = graph(ONE, {"grade": grader}, limits={"retries": 2})
    assert (run.nodes["grade"], run.history.card) == ("unusable_output 3", None)
    assert all("`major` defect, `about` outcome-2" in run.prompt("grade", n) for n in (1, 2))
    assert run.reject().state == "capped"
    report = reports.Report(run.id).markdown()
    assert "| grade did not pass |" in report
    assert "It was not asked for." in report


@pytest.mark.sqlite
def test_nothing_goes_on_from_output_that_is_missing_or_out_of_bounds(graph):
    nodes = {
        "find": {"role": "reader", "goal": "x", "output": {"files": ["path"]}},
        "fix": writer("a", each="find.files", writes="*.py"),
    }
    nodes["find"]["limits"] = {"attempts": 3}
    second, third = (says(output={"files": [p]}) for p in ("../x.py", "tests/test_app.py"))
    finder = f"touch x; case $SAYSO_ATTEMPT in 1) echo Done;; 2) {second};; 3) {third};; esac"
    run = graph({"nodes": nodes}, {"find": finder})
    assert (run.waits_at, run.gate.facts.note) == ("escalation", "unusable output")
    assert list(run.nodes.values())[:2] == ["unusable_output 3", "blocked 0"]
    assert "Read-only file system" in run.evidence(0, 1)
    assert "unusable_output: its output must end with" in run.evidence(0, 1)
    assert "output.files[1]: give a path from" in run.evidence(0, 2)
    assert "tests/test_app.py is part of the existing tests" in run.evidence(0, 3)


@pytest.mark.postgres
def test_a_maker_with_no_usable_output_keeps_its_files_and_tries_again(graph):
    nodes = {"a": writer("a", output={"n": "integer"}), "b": writer("b", needs={"a": "output.n"})}
    maker = f"touch a.txt; [ $SAYSO_ATTEMPT = 1 ] || {says(output={'n': 42})}"
    run = graph({"nodes": nodes}, {"a": maker})
    assert (run.nodes["a"], "\n42\n" in run.prompt("b")) == ("passed 2", True)


def test_no_more_nodes_are_due_than_the_concurrency_allows(job):
    nodes = {name: writer(name) for name in "abc"}
    run = job(*graphs.scripts({}), nodes=nodes, limits={"concurrency": 2})
    acts.decide(run.gate.story.gate)
    engine.advance(run.id)
    assert [node.name for node in leases.claimable(Node)] == ["a", "b"]
    assert run.history.by_name["c"].next == "It waits for room."
    stops.stop_run(run.id, people.find("ben"))
    assert (set(run.nodes.values()), list(leases.claimable(Node))) == ({"not_run 0"}, [])


@pytest.mark.sqlite
def test_nodes_that_run_together_cannot_pass_the_graphs_turns_between_them(job, model):
    def work(pk):
        jobs.do("node", pk)
        connection.close()

    call = """curl -s "$ANTHROPIC_BASE_URL/v1/messages" -d '{"model": "m"}'; """
    run = job(
        *graphs.scripts({"?": call * 4 + "touch $SAYSO_NODE.txt"}), **TWO, limits={"turns": 3}
    )
    acts.decide(run.gate.story.gate)
    engine.advance(run.id)
    with ThreadPoolExecutor() as pool:
        list(pool.map(work, [1, 2]))
    assert (len(model.requests), run.history.progress.observed.turns) == (3, 3)
    assert (run.waits_at, run.gate.action.params["graph_limits"]) == ("escalation", {"turns": 6})


@pytest.mark.postgres
def test_a_join_that_is_cut_off_is_done_again_and_spends_nothing(job, site, monkeypatch):
    run = job(*graphs.scripts({}), **ONE)
    acts.work(most=1)
    die_in(monkeypatch, grading, "check", node=2)
    assert (run.run().waits_at, set(run.nodes.values())) == ("push", {ONCE})
    site.sql("UPDATE workers_node SET outcome = 'skipped' WHERE id = 1")
    assert "nothing that did not run. | fail |" in reports.Report(run.id).markdown()
    with pytest.raises(LedgerBroken, match="node a has outcome"):
        audit.verify(projections.verify)


@pytest.mark.sqlite
def test_a_rejected_push_goes_back_to_the_node_whose_path_the_reason_names(graph, repository):
    run = graph(TWO, limits={"rounds": 1})
    assert run.reject("Say more in a.txt.", rework=True).waits_at == "push"
    assert list(run.nodes.values()) == ["passed 2", ONCE, "passed 2", "passed 2"]
    assert ("Say more" in run.prompt("a"), "since" in run.gate.facts.details) == (True, True)
    run.approve()
    assert repository.git("show", "sayso/1:a.txt", "sayso/1:b.txt") == "1\n2\n1"


@pytest.mark.postgres
def test_a_graph_whose_branch_moved_starts_over_from_the_new_tip(graph, repository):
    repository.git("branch", "work")
    run = graph(ONE, then=[{"push": {"branch": "work"}}])
    repository.git("switch", "work")
    theirs = repository.commit({"theirs": "x"})
    repository.git("switch", "main")
    assert run.approve().gate.facts.note == "branch moved"
    assert run.approve().approve().state == "done"
    assert repository.git("rev-parse", "work^") == theirs
    assert repository.git("show", "work:a.txt") == "2"


@pytest.mark.postgres
def test_a_person_can_point_a_repair_at_another_owner_by_naming_its_path(graph):
    run = graph(TWO, checks=[{"run": "[ $(tail -1 a.txt) = 2 ]"}], limits={"retries": 1})
    assert (run.gate.facts.note, run.nodes["b"]) == ("out of retries", "passed 2")
    assert run.approve(reason="The fault is in a.txt").waits_at == "push"
    assert list(run.nodes.values())[:3] == ["passed 2", "passed 2", "passed 3"]


@pytest.mark.sqlite
def test_a_repair_in_mid_graph_calls_off_a_dependant_that_is_under_way(job):
    nodes = {
        "a": writer("a"),
        "b": writer("b", needs={"a": "a.txt"}),
        "test": {"needs": {"a": "change"}, "checks": [{"run": "grep 2 a.txt"}]},
    }
    run = job(*graphs.scripts({"b": "cp a.txt b.txt"}), nodes=nodes)
    acts.decide(run.gate.story.gate)
    acts.work(most=1)
    with leases.claim(Node, 2) as stale, scratch.directory("stale") as root:
        stale.meter.limits = budgets.allowance(stale.job)
        grade = workshop.take(stale, root, contracts.of(stale.job), None)
        jobs.do("node", 3)
        with pytest.raises(LeaseLost), stale.writing():
            pass
    assert [ruling.passed for ruling in grade.rulings] == [True] * 3
    assert (run.run().waits_at, run.nodes["b"], run.marks["edges"]) == ("push", "passed 2", "pass")
    assert "+2" in blobs.get(run.history.by_name["b"].made[-1].attempt.diff).decode()


@pytest.mark.postgres
def test_a_real_cli_reads_for_a_typed_output_and_grades(job, model):
    def script(request):
        if "You are the reader" in request:
            return [{"text": 'Here it is:\n```json\n{"output": {"files": 3}}\n```'}]
        blanks = {"severity": None, "path": "", "line": None}
        return [{"text": json.dumps({"findings": [FINE | blanks]})}]

    model.script = script
    count = {"role": "reader", "goal": "Count them", "output": {"files": "integer"}}
    run = job(
        "false", project={"runner": "claude"}, nodes={"count": count}, limits={"cost": 1}
    ).run()
    assert run.history.run.note == "6 of 6 criteria pass. Nothing was changed."
    assert run.history.by_name["count"].result == {"files": 3}
    assert run.history.progress.observed.cost > 0
