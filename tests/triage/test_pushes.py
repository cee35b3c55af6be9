import pytest

from tests.support.github import NAME
from tests.support.triage import inbox, scan

pytestmark = pytest.mark.sqlite


def test_a_fix_does_not_bring_along_the_branch_that_is_checked_out(
    shop, github, origin, repository
):
    repository.git("switch", "--create", "feature")
    repository.commit({"large": "line\n" * 100})
    repository.git("push", "origin", "feature")
    source = {"name": "format", "check": "test -e tidy", "category": "formatting", "title": "Tidy"}
    scan(shop("touch tidy", github=NAME, automatic=True, sources=[source]))
    assert "not on the default branch" in inbox()["Tidy"].facts.details["diagnosis"]
