import pytest

from sayso.paths import Boundary
from sayso.policy import Policy


def allowed(path, writes=None, protect=(), exists=True):
    links = {"AGENTS.md": "docs/rules.md", "a/.claude": "../shared", "readme": "README.md"}
    boundary = Boundary(writes, [Policy().all_protected, protect], links)
    return not boundary.objection(path, exists=exists)


def test_writes_is_the_boundary():
    assert allowed("src/a.py", ["src/"])
    assert not allowed("setup.py", ["src/"])
    assert not allowed("src/gen/a.py", ["src/**", "!src/gen/**"])
    assert not allowed("src/a.py", ["*", "!src/"])
    assert allowed("anything/.hidden")


@pytest.mark.parametrize(("one", "other"), [("é", "e\u0301"), ("e\u0301", "é")])
def test_an_accent_matches_however_it_was_saved(one, other):
    assert not allowed(f"caf{one}/a", protect=[f"caf{other}/"])
    assert allowed(f"caf{one}/a", [f"caf{other}/"])


def test_brackets_match_themselves():
    assert allowed("app/[id]/page.tsx", ["app/[id]/page.tsx"])
    assert not allowed("app/[id]/page.tsx", protect=["app/[id]/"])


def test_what_a_protected_link_leads_to_is_protected():
    assert [allowed(path) for path in ("docs/rules.md", "shared/x", "README.md")] == [
        False,
        False,
        True,
    ]


@pytest.mark.parametrize(
    "path", ["AGENTS.md", ".github/workflows/ci.yml", ".claude", "a/CLAUDE.md"]
)
def test_a_contract_cannot_unprotect_what_policy_protects(path):
    assert not allowed(path, [path], [f"!{path}"], exists=False)


@pytest.mark.parametrize("path", ["tests/a.py", "src/test_a.py", "src/a.test.ts", "a_test.go"])
@pytest.mark.parametrize("writes", [None, ["*"], ["**"], ["src/", "*.py", "*.go"]])
def test_existing_tests_are_protected_from_patterns_that_merely_cover_them(path, writes):
    assert not allowed(path, writes)
    assert allowed(path, writes, exists=False)


@pytest.mark.parametrize(
    "pattern", ["tests/", "tests", "/tests/**", "tests/test_a.py", "test_*.py"]
)
def test_writes_can_name_existing_tests(pattern):
    assert allowed("tests/test_a.py", [pattern])
    assert not allowed("src/b.test.ts", [pattern, "src/"])


def test_a_new_conftest_counts_as_changing_the_tests():
    assert not allowed("conftest.py", exists=False)
