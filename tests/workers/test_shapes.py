"""Each of examples/graphs, from its submission to its push."""

import pytest

from sayso import progress
from sayso.run_wire import RunView
from tests.support import acts, graphs
from tests.support.graphs import defect, example, says
from tests.support.websites import serving

ONCE = "passed 1"


@pytest.mark.sqlite
def test_a_chain_starts_only_when_its_plan_is_approved(job, repository):
    scripts = {
        "api": "mkdir api; echo /price > api/openapi.json",
        "page": "mkdir web; cp api/openapi.json web/",
    }
    run = job(*graphs.scripts(scripts), **example("chain")).run()
    assert (run.waits_at, run.verdicts) == ("plan", [])
    assert (run.approve().waits_at, list(repository.branches())) == ("push", ["main"])
    assert run.nodes == dict.fromkeys(["api", "page", "join", "grade"], ONCE)
    assert run.approve().state == "done"
    assert repository.git("show", "sayso/1:web/openapi.json") == "/price"
    assert repository.git("log", "--format=%s", "main..sayso/1") == "Publish the price"


@pytest.mark.postgres
def test_fan_out_and_in_and_a_branch_that_waits_holds_up_no_other(graph):
    scripts = {
        "french": "grep -q Bonjour $1 && mkdir locale && echo Bonjour > locale/fr.txt; true",
        "german": "mkdir locale; echo Hallo > locale/de.txt",
        "index": "ls locale > locale/index.txt",
    }
    run = graph(example("fan"), scripts)
    assert (run.waits_at, run.gate.action.params["node"]) == ("escalation", "french")
    assert list(run.nodes.values())[:3] == ["waiting 1", ONCE, "blocked 0"]
    assert run.approve(reason="It is Bonjour").waits_at == "push"
    assert list(run.nodes.values())[:3] == ["passed 2", ONCE, ONCE]
    assert run.marks["outcome-1"] == run.marks["isolated"] == run.marks["edges"] == "pass"


@pytest.mark.sqlite
def test_routes_follow_a_typed_output_and_a_verdict(graph):
    scripts = {
        "triage": says(output={"size": "small", "reason": "One digit"}),
        "patch": "echo 'PRICE = 2' > app.py",
        "note": "grep 'PRICE = 2' app.py >> README.md",
    }
    run = graph(example("route"), scripts)
    assert run.waits_at == "push"
    assert list(run.nodes.values())[:5] == [ONCE, ONCE, "skipped 0", "failed 1", ONCE]
    assert run.history.by_name["rewrite"].next == "triage.size is small."
    assert '"One digit"' in run.prompt("patch")
    assert "README.md does not contain `PRICE`" in run.prompt("note")


@pytest.mark.postgres
def test_nodes_that_pass_alone_and_fail_together_are_repaired_narrowly(graph, repository):
    scripts = {
        "price": "echo 'PRICE = 5' > app.py",
        "limit": 'echo "import app; assert app.PRICE <= $(cut -c9- app.py)" > limit.py',
        "docs": 'echo "limit $(cut -d= -f2 limit.py)" >> README.md',
    }
    run = graph(example("repair"), scripts)
    assert list(run.nodes.values()) == [ONCE, "passed 2", "passed 2", "passed 2", ONCE]
    assert "AssertionError" in run.prompt("limit")
    assert (run.history.progress.observed.retries, run.marks["owned"]) == (1, "pass")
    run.approve()
    assert repository.git("show", "sayso/1:README.md") == "# Shop\nlimit  1\nlimit  5"


@pytest.mark.sqlite
def test_discovery_adds_nodes_wave_by_wave_up_to_its_limit(graph, repository):
    repository.commit({f"notes/{name}": "TODO\n" for name in ("a [1]", "b; exit", "c")})
    scripts = {
        "find*": """echo "{\\"output\\": {\\"files\\": [$(grep -rl TODO notes | sort | head -1 \
| sed 's/.*/"&"/')]}}" """,
        "fix/*": 'echo done > "$SAYSO_ITEM"',
    }
    run = graph(example("discovery"), scripts)
    assert (run.waits_at, run.gate.facts.note) == ("escalation", "out of waves")
    assert run.history.by_name["fix/2"].contract.boundary({}).objection("notes/c", exists=True)
    assert run.approve().waits_at == "push"
    progress = run.history.progress
    assert (progress.observed.waves, progress.limits.waves, progress.observed.workers) == (3, 4, 8)
    assert run.nodes["find/4"] == run.nodes["fix/3"] == ONCE


@pytest.mark.postgres
def test_audits_are_labelled_and_a_disputed_defect_goes_to_a_person(graph, site, client):
    sound = {"verdict": "pass", "path": "app.py", "evidence": "It is short", "command": 1}
    unsafe = says(findings=[defect("app.py", command=1)])
    scripts = {
        "code": "grep -q 'is wrong' $1 && f=int || f=eval; echo \"PRICE = $f('1')\" > app.py",
        "audit/security": f"if grep -q eval app.py; then {unsafe} else pass; fi",
        "audit/quality": says(findings=[sound, defect("README.md", "minor")]),
    }
    run = graph(example("audits"), scripts)
    assert (run.waits_at, run.nodes["grade"]) == ("conflict", "waiting 0")
    [item] = run.gate.facts.details["items"]
    assert "audit/security (major, anchored) at app.py" in item["says"]
    assert "audit/quality (pass, unverified_review)" in item["against"][0]
    assert "1:PRICE = eval" in run.prompt("audit/security")
    assert run.approve(answer={"accepted": []}).waits_at == "push"
    assert set(run.nodes.values()) == {"passed 2"}
    assert [f.severity for f in run.history.card.findings if f.verdict == "fail"] == ["minor"]
    view = client.get("/api/v1/runs/1", headers={"Authorization": f"Bearer {site.tokens['bot']}"})
    printed = dict(progress.lines(RunView.model_validate_json(view.content))).values()
    assert [line for line in printed if "Defect" in line] == [
        "  Defect from audit/quality (minor, unverified_review) at README.md: README.md is wrong"
    ]


@pytest.mark.sqlite
def test_a_nested_graph_is_flattened_joined_and_audited_by_itself(graph):
    found = says(findings=[defect(None)])
    scripts = {
        "backend/audit/inputs": f"if grep -q 2 basket/total.py; then pass; else {found} fi",
        "backend/*": "mkdir -p basket; echo $SAYSO_ATTEMPT > basket/${SAYSO_NODE#*/}.py",
        "docs": "ls basket/model.py basket/total.py >> README.md",
    }
    run = graph(example("nested"), scripts)
    again = ["backend/total", "backend", "backend/audit/inputs", "docs", "join", "grade"]
    assert run.nodes == {"backend/model": ONCE} | dict.fromkeys(again, "passed 2")
    assert (run.waits_at, run.marks["anchored"]) == ("push", "pass")
    assert run.history.progress.observed.depth == 2


@pytest.mark.postgres
def test_only_verified_claims_pass_downstream(graph):
    def claim(text, source="app.py", quote="PRICE = 1"):
        told = {"claim": text, "source": source, "quote": quote}
        return told | {"date": "2026-01-31", "confidence": "high"}

    with serving(b"<p>Tea costs <b>one</b>\n euro.</p>") as address:
        claims = [
            claim("TRUE"),
            claim("MISQUOTED", quote="PRICE = 9"),
            claim("OVERSTATED"),
            claim("FROM-THE-WEB", f"http://{address}/tea", "costs one euro"),
            claim("UNREADABLE", "https://sources.invalid/x"),
            claim("CONTRADICTED"),
        ]
        verdicts = {1: "pass", 3: "fail", 4: "pass", 6: "conflict"}
        found = [{"about": n, "verdict": v, "evidence": "seen"} for n, v in verdicts.items()]
        scripts = {
            "facts/claims": says(claims=claims),
            "facts": says(findings=found),
            "guide": "echo x > GUIDE.md",
        }
        acts.set_policy(f"roles: {{researcher: {{hosts: ['{address}']}}}}")
        run = graph(example("research"), scripts)
    assert (run.waits_at, run.nodes["guide"]) == ("conflict", "blocked 0")
    assert [item["says"] for item in run.gate.facts.details["items"]] == [
        "UNREADABLE",
        "CONTRADICTED",
    ]
    assert run.approve(answer={"accepted": [2]}).marks["traceable"] == "pass"
    passed = [c["claim"] for c in claims if c["claim"] in run.prompt("guide")]
    assert passed == ["TRUE", "FROM-THE-WEB", "CONTRADICTED"]


@pytest.mark.sqlite
def test_each_item_gets_a_researcher_and_a_verifier_of_its_own(graph):
    def claim(text, quote):
        told = {"claim": text, "source": "app.py", "quote": quote, "date": "2026-01-31"}
        return says(claims=[told | {"confidence": "high"}])

    source = example("research")
    topics = {"role": "reader", "goal": "List them", "output": {"names": ["text"]}}
    source["nodes"]["facts"]["each"] = "topics.names"
    source["nodes"]["topics"] = topics
    true, false = claim("OF-TEA", "PRICE = 1"), claim("OF-MILK", "PRICE = 9")
    scripts = {
        "topics": says(output={"names": ["tea", "milk"]}),
        "facts/?/claims": f'if [ "$SAYSO_ITEM" = tea ]; then {true} else {false} fi',
        "guide": "echo x > GUIDE.md",
    }
    run = graph(source, scripts)
    assert (run.waits_at, run.history.progress.observed.workers) == ("push", 7)
    assert [claim["status"] for claim in run.history.by_name["facts/2"].result] == ["rejected"]
    assert ("OF-TEA" in run.prompt("guide"), "OF-MILK" in run.prompt("guide")) == (True, False)
