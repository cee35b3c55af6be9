"""Gitignore-style path patterns, and the boundary that they draw around a change."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath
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
    if re.search(r"\\\w|\{.*,.*\}|, ", pattern):
        raise ValueError("separate folders with /, and list paths as [a, b], without braces")
    try:
        if any(part.include is not None for part in GitIgnoreSpec.from_lines([pattern]).patterns):
            return pattern
    except (ValueError, re.error):
        pass
    raise ValueError("this is not a gitignore-style pattern that can match a file")


def _inside_repository(path: str) -> str:
    parsed = PurePosixPath(path)
    if parsed.is_absolute() or ".." in parsed.parts or not parsed.parts:
        raise ValueError("give a path from the repository's root, such as docs/setup.md")
    return str(parsed)


def is_file_path(text: str) -> bool:
    """One file's path, written plainly: not a folder or a pattern."""
    return len(text) < 200 and not re.search(r"[\\*?\x00-\x1f]|(^|/)\.{0,2}(/|$)", text)


Pattern = Annotated[OneLine, Field(max_length=500), AfterValidator(_usable)]
RepositoryPath = Annotated[OneLine, Field(max_length=1000), AfterValidator(_inside_repository)]


class Boundary:
    """Each list in `protected` stands alone, so a `!` in one cannot undo another. `links` maps
    symbolic links to their targets: what a protected link leads to is protected."""

    def __init__(
        self,
        writes: Sequence[str] | None,
        protected: Sequence[Sequence[str]],
        links: Mapping[str, str],
    ) -> None:
        writes = ["*"] if writes is None else writes
        self._writes = _spec(pattern for pattern in writes if not pattern.startswith("!"))
        # Git would let `*` outrank `!src/`, which nobody who writes that means.
        self._excepted = _spec(pattern[1:] for pattern in writes if pattern.startswith("!"))
        self._named_tests = _spec(filter(_names_tests, writes))
        self._protected = [_spec(patterns) for patterns in protected]
        self._behind_links = [
            posixpath.normpath(posixpath.join(posixpath.dirname(link), target)) + "/"
            for link, target in links.items()
            if any(spec.match_file(link) for spec in self._protected)
        ]

    def objection(self, path: str, *, exists: bool) -> str | None:
        """Why this path may not be changed, if it may not."""
        linked = f"{path}/".startswith(tuple(self._behind_links))
        if linked or any(spec.match_file(path) for spec in self._protected):
            return "is a protected path"
        guarded = TESTS if exists else _TEST_HOOKS
        if guarded.match_file(path) and not self._named_tests.match_file(path):
            return "is part of the existing tests, and `writes` does not name it"
        return None if self.covers(path) else "is outside `writes`"

    def covers(self, path: str) -> bool:
        return self._writes.match_file(path) and not self._excepted.match_file(path)


def _spec(patterns: Iterable[str]) -> GitIgnoreSpec:
    """Brackets also match themselves, as in `app/[id]/page.tsx`."""
    literal = re.compile(r"(?<!\\)[\[\]]")
    return GitIgnoreSpec.from_lines(
        [form for pattern in patterns for form in (pattern, literal.sub(r"\\\g<0>", pattern))]
    )


def _names_tests(pattern: str) -> bool:
    """`tests/` and `*.test.ts` name tests. `src/` and `*.py` merely cover some."""
    sample = pattern.replace("*", "x").strip("/")
    return TESTS.match_file(sample) or TESTS.match_file(sample + "/x")


class Reach:
    """What `writes` covers, for telling before any work whether two nodes could write one path.
    It does not count `docs/README.md` as shared by `docs/` and `README.md`, which nobody means.
    The join finds whatever this lets through."""

    def __init__(self, writes: Sequence[str] | None) -> None:
        patterns = [pattern for pattern in writes or ["*"] if not pattern.startswith("!")]
        self._boundary = Boundary(writes, [], {})
        self._samples = [_sample(pattern) for pattern in patterns]
        self._names = [_sample(name) for p in patterns if "*" in (name := p.rpartition("/")[2])]
        # With a name in place of each NUL, these are paths that it may cover.
        self._frames = [
            _sample(p.replace("**/", "").replace("*", "\0")) for p in patterns if "*" in p
        ]
        self._frames += [f"{_sample(p)[:-1]}\0" for p in patterns if p.endswith(("/", "/**"))]
        # A path has one of these in it, or no pattern matches. Every two nodes are compared.
        self._needles = [max(re.split(r"\[.*\]|[*?/\\]", p), key=len) for p in patterns]

    def shared_with(self, other: "Reach") -> str | None:
        """A path that both cover, if one can be found."""
        for one, two in ((self, other), (other, self)):
            filled = (frame.replace("\0", name) for frame in one._frames for name in two._names)
            for path in (*one._samples, *filled):
                if two._covers(path) and one._covers(path):
                    return path
        return None

    def _covers(self, path: str) -> bool:
        return any(needle in path for needle in self._needles) and self._boundary.covers(path)


def only(path: str) -> str:
    """The pattern for just this path."""
    return "/" + re.sub(r"[\[\] ,]", r"\\\g<0>", path)


def _sample(pattern: str) -> str:
    """A path that the pattern matches."""
    plain = re.sub(
        r"\*+|\?", "x", re.sub(r"\[([^!^\]])[^\]]*\]", r"\1", pattern.replace("**/", ""))
    )
    return plain.lstrip("/") + "x" * plain.endswith("/")
