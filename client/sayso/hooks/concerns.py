"""What a hook can find in a tool call, and the kind of action that a name suggests."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

_VERBS = {
    "push": "push",
    "merge": "merge",
    "publish": "publish unpublish release upload yank deprecate",
    "deploy": "deploy redeploy rollout rollback provision ship apply",
    "delete": "delete destroy remove drop dropdb purge prune wipe erase terminate rm rb rmi",
    "payment": "pay refund charge transfer payout",
    "send": "send post reply comment email mail notify forward invite",
}
_KINDS = {verb: kind for kind, verbs in _VERBS.items() for verb in verbs.split()}


class Concern(NamedTuple):
    """One thing to ask about. A tool call goes ahead when all its concerns are approved."""

    kind: str
    target: str
    summary: str
    params: Mapping[str, Any] = {}
    """What was measured, which must still hold when the approval is redeemed."""
    vague: bool = False
    """Whether it is asked about only because it could not be understood."""


class SentBack(Exception):
    """The call cannot be asked about as it stands. The message tells the agent what to do."""


def parts(name: str) -> list[str]:
    """The words of `create_issue`, `createIssue` or `db:drop`."""
    return [part.lower() for part in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def is_name(word: str) -> bool:
    """Whether it could be a subcommand or a task, and not a path or a value."""
    return bool(re.fullmatch(r"[A-Za-z][\w:-]*", word))


def kind_of(names: Iterable[str]) -> str | None:
    """For the first verb in these names that means something irreversible."""
    return next((_KINDS[part] for name in names for part in parts(name) if part in _KINDS), None)


def kind_of_task(name: str) -> str | None:
    """As `kind_of`, but `test-email` only tests, and `assembleRelease` only makes a release."""
    kind = kind_of([re.sub(r"(?i)^((?:assemble|build|bundle|test).*)release", r"\1", name)])
    words = parts(name)
    only_tests = words[:1] == ["test"] and not {"and", "then"} & set(words)
    return None if only_tests and kind in ("send", "payment", "delete") else kind
