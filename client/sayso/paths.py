"""Gitignore-style path patterns, and the boundary that they draw around a change."""

import re
from collections.abc import Sequence
from typing import Annotated

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator, Field

from sayso.schema import OneLine

TESTS = GitIgnoreSpec.from_lines(
    [
        *("test/", "tests/", "Tests/", "testing/", "__tests__/", "spec/", "e2e/", "testdata/"),
        *("__snapshots__/", "test.*", "tests.*", "test_*", "test-*", "*_test.*", "*_tests.*"),
        *("*.test.*", "*.spec.*", "*_spec.*", "*Test.*", "*Tests.*", "conftest.py"),
    ]
)
# The test runner loads these by itself, so even a new one can switch existing tests off.
_TEST_HOOKS = GitIgnoreSpec.from_lines(["conftest.py"])


def _usable(pattern: str) -> str:
    pattern = re.sub(r"^(!?)\./", r"\1/", pattern.strip())
    if pattern.startswith("#") or pattern == "." or ".." in pattern.split("/"):
        raise ValueError("write a gitignore-style pattern inside the repository, such as src/")
    if re.search(r"\\\w|\{.*,.*\}", pattern):
        raise ValueError("separate folders with /, and list each path by itself, without braces")
    try:
        if any(part.include is not None for part in GitIgnoreSpec.from_lines([pattern]).patterns):
            return pattern
    except (ValueError, re.error):
        pass
    raise ValueError("this is not a gitignore-style pattern that can match a file")


Pattern = Annotated[OneLine, Field(max_length=500), AfterValidator(_usable)]


class Boundary:
    """Each list in `protected` stands alone, so that a `!` in one cannot undo another."""

    def __init__(self, writes: Sequence[str] | None, protected: Sequence[Sequence[str]]) -> None:
        self._writes = GitIgnoreSpec.from_lines(["*"] if writes is None else writes)
        self._protected = [GitIgnoreSpec.from_lines(patterns) for patterns in protected]
        self._named_tests = GitIgnoreSpec.from_lines(filter(_names_tests, writes or ()))

    def objection(self, path: str, *, exists: bool) -> str | None:
        """Why this path may not be changed, if it may not."""
        if any(spec.match_file(path) for spec in self._protected):
            return "is a protected path"
        guarded = TESTS if exists else _TEST_HOOKS
        if guarded.match_file(path) and not self._named_tests.match_file(path):
            return "is part of the existing tests, and `writes` does not name it"
        if not self._writes.match_file(path):
            return "is outside `writes`"
        return None


def _names_tests(pattern: str) -> bool:
    """`tests/` and `*.test.ts` name tests. `src/` and `*.py` merely cover some."""
    sample = pattern.replace("*", "x").strip("/")
    return TESTS.match_file(sample) or TESTS.match_file(sample + "/x")
