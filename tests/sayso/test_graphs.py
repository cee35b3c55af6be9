import json

import pytest
from pydantic import ValidationError

from sayso import outlines, outputs, routing
from sayso.errors import BadInput
from sayso.paths import Reach
from sayso.policy import Policy
from tests.support.graphs import EXAMPLES, writer

READER = {"role": "reader", "goal": "Look", "output": {"size": "s | l", "files": ["path"]}}
POLICY = Policy.parse("p.yaml", "effects: {ship: {kind: deploy, target: staging, run: make}}")


def plan(nodes, **more):
    source = {"title": "T", "goal": "G", "checks": [{"run": "true"}], "nodes": nodes} | more
    return routing.plan("g.yaml", json.dumps(source, indent=1), POLICY, routing.Defaults()).graph


def needing(**needs):
    return writer("b", needs=needs)


@pytest.mark.parametrize(
    ("nodes", "more", "message"),
    [
        ({"a": writer("a", needs={"b": "change"}), "b": needing(a="change")}, {}, "wait for each"),
        ({"b": needing(b="change")}, {}, "b → b"),
        ({"a": writer("a"), "b": writer("b", needs=["a"])}, {}, "a false dependency"),
        ({"a": writer("a"), "b": needing(a=[])}, {}, "nodes.b.needs: nothing crosses from a"),
        ({"a": READER, "b": writer("b", needs=["a.size"])}, {}, "{a: [output.FIELD]}"),
        ({"a": writer("a", audits=["privacy"])}, {}, "a maker cannot have this"),
        ({"api": writer("a"), "b": needing(apy="change")}, {}, "did you mean `api`?"),
        ({"a": writer("a"), "b": needing(a="other.txt")}, {}, "a does not give `other.txt`"),
        ({"a": writer("a", writes="src/"), "b": needing(a="src/")}, {}, "does not give `src/`"),
        ({"a": writer("a", writes="*"), "b": needing(a="output")}, {}, "does not give `output`"),
        ({"a": READER, "b": needing(a="change")}, {}, "It gives verdict, output, output.size"),
        ({"a": READER, "b": needing(a="output.sise")}, {}, "does not give `output.sise`"),
        ({"a": writer("a"), "b": writer("b", writes="*.txt")}, {}, "both may write a.txt"),
        ({"a": writer("a"), "b": {"goal": "x", "checks": [{"run": "x"}]}}, {}, "may run together"),
        ({"a": writer("a")}, {"checks": []}, "at least one outcome check"),
        ({"a": writer("a", checks=[])}, {}, "nodes.a.checks: give at least one"),
        ({"a": {"writes": "a", "checks": [{"run": "x"}]}}, {}, "nodes.a.goal: this is required"),
        ({"a": writer("a", neds={})}, {}, "did you mean `needs`?"),
        ({"join": writer("a")}, {}, "not join, grade or audit"),
        ({"a": writer("a")}, {"audits": ["secrity"]}, "audits.secrity"),
        ({"a": writer("a")}, {"owner": "z"}, "`z` is not a maker"),
        ({"a": READER}, {"checks": [{"run": "x", "owner": "a"}]}, "name a maker"),
        ({"a": writer("a")}, {"limits": {"workers": 1}}, "it is 1, and this graph needs 2"),
        ({"a": writer("a")}, {"limits": {"attempts": 1}}, "limits.attempts: unknown key"),
        ({"a": {"nodes": {"b": writer("b")}}}, {"limits": {"depth": 1}}, "limits.depth"),
        ({"a": writer("a")}, {"then": [{"effect": "shp"}]}, "did you mean `ship`?"),
        ({"a": READER}, {"then": [{"push": {}}]}, "nothing here writes"),
        ({"a": READER | {"writes": "x"}}, {}, "a reader cannot have this"),
        ({"a": READER | {"checks": [{"run": "x"}]}}, {}, "only `judge` can check it"),
        ({"a": READER | {"output": {"n": "int"}}}, {}, "a type is text, integer"),
        ({"a": {"role": "reader", "goal": "x"}}, {}, "say what a reader returns"),
        ({"a": READER, "b": writer("b", when={"a.size": "m"})}, {}, "`a.size` is never `m`"),
        ({"a": READER, "b": writer("b", when={"a.files": "x"})}, {}, "an output with choices"),
        ({"a": READER, "b": writer("b", each="a.size")}, {}, "name a list"),
        ({"a": READER | {"output": {"l": ["text"]}}, "b": writer("b", each="a.l")}, {}, "one path"),
        ({"a": writer("a", repeat=True)}, {}, "this goes with `each`"),
        (
            {"a": writer("a"), "b": writer("b", when={"a": "fail"}, needs={"a": "change"})},
            {},
            "nothing but its verdict",
        ),
        (
            {
                "r": READER,
                "a": writer("a", when={"r.size": "s"}),
                "b": writer("b", when={"r.size": "l"}, needs={"a": "change"}),
            },
            {},
            "it can never run",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_graph_that_could_not_work_is_refused_with_the_place_and_the_fix(nodes, more, message):
    with pytest.raises(BadInput, match=r"^g\.yaml:\d+: ") as error:
        plan(nodes, **more)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("one", "other", "shared"),
    [
        (["src/"], ["src/api/x.py"], True),
        (["docs/"], ["*.md"], True),
        (["src/**"], ["**/*.py"], True),
        (["src/*.py"], ["src/test_*"], True),
        (["README.md"], ["docs/README.md"], True),
        (None, ["x"], True),
        (["src/", "!src/api/"], ["src/api/"], False),
        (["docs/"], ["README.md"], False),
        (["*.py"], ["*.md"], False),
        (["Makefile"], ["*.py"], False),
        (["api/"], ["web/"], False),
        (["src/*.py"], ["tests/*.py"], False),
    ],
)
def test_whether_two_boundaries_share_a_path(one, other, shared):
    assert bool(Reach(one).shared_with(Reach(other))) == shared
    assert bool(Reach(other).shared_with(Reach(one))) == shared


def test_a_file_that_crosses_an_edge_becomes_a_check_of_the_node_that_gives_it():
    graph = plan({"a": writer("a", writes="*.txt"), "b": needing(a="spec.txt")})
    assert [check.file for check in graph.nodes["a"].checks] == ["a.txt", "spec.txt", None]


def test_a_group_hands_its_needs_set_up_and_protection_to_its_nodes():
    group = {"nodes": {"b": writer("b")}, "needs": {"a": "output"}, "protect": "x", "setup": "s"}
    inner = plan({"a": READER, "g": group}, protect="y", setup="t").nodes["g/b"]
    assert (inner.needs, inner.protect, inner.setup) == ({"a": ["output"]}, ["y", "x"], "s")


def test_the_join_and_audits_have_as_much_room_as_any_node():
    slow = writer("a", limits={"time": "2h", "memory": "16GB"})
    nodes = plan({"a": slow, "b": writer("b")}, audits=["privacy"]).nodes
    limits = [nodes[name].limits for name in ("join", "audit/privacy")]
    assert {(each.time, each.memory) for each in limits} == {(7200, 16 * 10**9)}


def test_the_outline_names_groups_limits_and_every_irreversible_action():
    then = [{"commit": {"branch": "try"}}, {"push": {}}, {"effect": "ship"}]
    graph = plan({"a": writer("a"), "b": writer("b")}, then=then, audits=["privacy"])
    said = [text for _, text in outlines.of_graph(graph)]
    assert said[:4] == ["1. a, b", "2. join", "3. audit/privacy", "4. grade"]
    assert said[-4].startswith("workers 30, concurrency 4, waves 3, retries 10, depth 3, rounds 3")
    assert said[-3:] == [
        "ask to commit to try",
        "ask to push to sayso/<run>",
        "ask to deploy to staging, by the effect ship",
    ]


@pytest.mark.parametrize("path", sorted(EXAMPLES.iterdir()), ids=lambda path: path.stem)
def test_each_example_survives_the_trip_to_a_client(path):
    planned = routing.plan(path.name, path.read_text(), Policy(), routing.Defaults())
    assert routing.Plan.model_validate_json(planned.model_dump_json()).graph.nodes.keys() > {"join"}


@pytest.mark.parametrize(
    "value", [{}, {"n": "1"}, {"n": True}, {"n": 1, "extra": 1}, {"n": None}, [1], {"n": 1.5}]
)
def test_an_output_is_never_converted_or_completed(value):
    with pytest.raises(ValidationError):
        outputs.reader({"n": "integer"}).validate_python(value)
