"""Gitignore-style path patterns, and the boundary that they draw around a change.

pathspec matches with RE2, its `re2` extra. Python's own engine can take hours over `*a*a*a*a*a*b`.
"""

import posixpath
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import PurePosixPath
from typing import Annotated

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator, Field

from sayso.errors import BadInput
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
    if re.search(r"\\\w|\{[^{,]*+,[^{}]*+\}|, ", pattern):
        raise ValueError("separate folders with /, and list paths as [a, b], without braces")
    with suppress(BadInput):
        if _spec([pattern]).patterns[0].include is not None:
            return pattern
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
            _composed(posixpath.normpath(posixpath.join(posixpath.dirname(link), target))) + "/"
            for link, target in links.items()
            if any(spec.match_file(_composed(link)) for spec in self._protected)
        ]

    def objection(self, path: str, *, exists: bool) -> str | None:
        """Why this path may not be changed, if it may not."""
        path = _composed(path)
        linked = f"{path}/".startswith(tuple(self._behind_links))
        if linked or any(spec.match_file(path) for spec in self._protected):
            return "is a protected path"
        guarded = TESTS if exists else _TEST_HOOKS
        if guarded.match_file(path) and not self._named_tests.match_file(path):
            return "is part of the existing tests, and `writes` does not name it"
        return None if self.covers(path) else "is outside `writes`"

    def covers(self, path: str) -> bool:
        path = _composed(path)
        return self._writes.match_file(path) and not self._excepted.match_file(path)


def _composed(text: str) -> str:
    """An accent can be saved as part of its letter or after it, and both look the same."""
    return unicodedata.normalize("NFC", text)


def _spec(patterns: Iterable[str]) -> GitIgnoreSpec:
    """Brackets also match themselves, as in `app/[id]/page.tsx`."""
    literal = re.compile(r"(?<!\\)[\[\]]")
    forms = (dict.fromkeys([p, literal.sub(r"\\\g<0>", p)]) for p in map(_composed, patterns))
    try:
        return GitIgnoreSpec.from_lines(chain.from_iterable(forms))
    except Exception as error:  # Each of pathspec's engines has its own class.
        raise BadInput(f"These path patterns are malformed, or too many: {error}.") from None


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
        # Every path that it covers starts so. A pattern with no / inside it matches in any folder.
        starts = (re.split(r"[*?[\\]", p)[0].lstrip("/") * ("/" in p[:-1]) for p in patterns)
        self._start = _composed(posixpath.commonprefix(list(starts)))

    def may_meet(self, other: "Reach") -> bool:
        return self._start.startswith(other._start) or other._start.startswith(self._start)

    def shared_with(self, other: "Reach", tries: int | None = None) -> str | None:
        """A path that both cover, if one can be found in so many tries from each side."""
        for one, two in ((self, other), (other, self)):
            filled = (frame.replace("\0", name) for frame in one._frames for name in two._names)
            for path in islice(chain(one._samples, filled), tries):
                if two._boundary.covers(path) and one._boundary.covers(path):
                    return path
        return None


def only(path: str) -> str:
    """The pattern for just this path."""
    return "/" + re.sub(r"[\[\] ,]", r"\\\g<0>", path)


def _sample(pattern: str) -> str:
    """A path that the pattern matches."""
    plain = re.sub(
        r"\*+|\?", "x", re.sub(r"\[([^!^\]])[^\]]*\]", r"\1", pattern.replace("**/", ""))
    )
    return plain.lstrip("/") + "x" * plain.endswith("/")
