"""What is automatic. This reads configuration and measurements, and never prose."""

import re
from collections.abc import Callable
from pathlib import Path

from pydantic import Field

from sayso.paths import TESTS, RepositoryPath
from sayso.schema import Many, OneLine, Strict
from sayso.text import count, readable
from sayso.tickets import Number
from workers.git import git
from workers.models import Finding
from workers.quarantine import Quarantine
from workers.triage.terms import MOST_FILES, MOST_LINES, Source, Terms

FLAKY_RUNS = 10
_VERSION = re.compile(r"v?([0-9]{1,9})\.([0-9]{1,9})(?:\.([0-9]{1,9}))?")


class Listed(Strict):
    """One item of what a `list` source prints."""

    id: OneLine = Field(max_length=500, coerce_numbers_to_str=True)
    title: OneLine
    detail: str = ""
    paths: Many[RepositoryPath] = []
    current: str = ""
    wanted: str = ""
    issue: Number | None = None


def doubt(terms: Terms, source: Source, item: Listed | None, has_signal: bool) -> str | None:
    """Why this cannot be automatic, however its signal behaves."""
    paths = item.paths if item else []
    if not terms.automatic:
        return "Automatic fixes are off for this project."
    if source.category is None:
        return "Its source has no category that may be fixed automatically."
    if terms.risky(paths):
        return "It touches a forbidden path."
    if len(paths) > MOST_FILES:
        return f"It touches more than {MOST_FILES} files."
    if source.category == "dependency" and not (item and _is_small_bump(item.current, item.wanted)):
        return "It is not known to be a patch or minor upgrade."
    if not has_signal:
        return "It has no failing signal: its source has no `reproduce`."
    if source.category == "flaky" and not (item and item.issue):
        return "The flaky test has no tracking issue."
    if source.category == "flaky" and not (paths or source.writes):
        return "Neither its `paths` nor its source's `writes` names the flaky test's file."
    return None


def unproven(source: Source, fails: Callable[[], bool]) -> str | None:
    """Why its signal is not enough, if it is not. `fails` runs that once more."""
    if source.category != "flaky":
        return None if fails() and fails() else "Its signal did not fail twice running."
    if len({fails() for _ in range(FLAKY_RUNS)}) < 2:
        return f"It did not both pass and fail in {FLAKY_RUNS} runs."
    return None


def _is_small_bump(current: str, wanted: str) -> bool:
    """Before 1.0, a new minor version is a major one."""
    old, new = _version(current), _version(wanted)
    same = 1 if old and old[0] else 2
    return bool(old) and old[:same] == new[:same] and new > old


def _version(text: str) -> list[int]:
    found = _VERSION.fullmatch(text)
    return [int(part or 0) for part in found.groups()] if found else []


def objection(run: int, repository: Quarantine, base: str, commit: str, commits: int) -> str | None:
    """For an automatic fix: what is wrong with its real diff, if anything. `commits` is how many
    it would bring along."""
    finding = Finding.objects.filter(run=run).exclude(category="").first()
    if finding is None:
        return None
    if commits > 1:
        return "The fix would bring along commits that are not on the default branch."
    terms, directory = Terms.of(finding.project), repository.root / "quarantine"
    return measure(terms, finding.category, directory, base, commit)


def measure(terms: Terms, category: str, directory: Path, base: str, commit: str) -> str | None:
    listed = git(directory, "diff-tree", "-r", "-z", "--numstat", base, commit)
    rows = [row.split("\t", 2) for row in readable(listed).split("\0")[:-1]]
    if risky := terms.risky([path for *_, path in rows]):
        return f"The fix touches a forbidden path: {risky[0]}."
    if any(added == "-" for added, *_ in rows):
        return "The fix changes a binary file."
    lines = sum(int(added) + int(removed) for added, removed, _ in rows)
    if lines > MOST_LINES or len(rows) > MOST_FILES:
        size = f"{count(lines, 'line')} in {count(len(rows), 'file')}"
        return f"The fix comes to {size}. The most is {MOST_LINES} lines in {MOST_FILES} files."
    code = sum(max(int(a), int(r)) for a, r, path in rows if not TESTS.match_file(path))
    if category == "one_line" and code > 1:
        return "The fix changes more than one line outside the tests."
    if category == "flaky" and code:
        return "The quarantine changes more than tests."
    return None
