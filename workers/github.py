"""The calls that Sayso makes to GitHub. None merges or reviews, and none is retried."""

import os
import re
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from sayso.errors import BadInput, SaysoError
from sayso.text import shorten, visible
from sayso.tickets import Ticket
from workers.models import Project

Reply = TypeVar("Reply")
_MOST_PAGES = 20
_RED = ("failure", "timed_out", "startup_failure", "action_required", "error")
_OWN_CHECK = "Sayso triage"
"""The job in the workflow template. It is running during its scan, and says nothing of the code."""
_PAUSES = (1, 2, 4)
_ADDRESS = r"(https://[\w.-]+|http://(localhost|127\.0\.0\.1))(:\d{1,5})?(/[\w./-]*)?"


class GitHubFailed(SaysoError):
    pass


class Issue(Ticket):
    body: str | None = None
    html_url: str
    state: str
    pull_request: Any = None


class _Repository(BaseModel):
    full_name: str
    default_branch: str


class _Head(BaseModel):
    ref: str
    sha: str
    repo: _Repository | None


class Pull(BaseModel):
    number: int
    title: str
    html_url: str
    state: str
    head: _Head
    updated_at: datetime
    draft: bool = False
    mergeable: bool | None = None
    """Only a single pull request has it, and only once GitHub has worked it out."""
    merged_at: datetime | None = None
    merge_commit_sha: str | None = Field(None, pattern="^[0-9a-f]*$")


class Checks(NamedTuple):
    red: list[str]
    unfinished: bool


class _Comment(BaseModel):
    body: str = ""


class _CheckRun(BaseModel):
    name: str
    conclusion: str | None


class _Status(BaseModel):
    context: str
    state: str


def quoted(text: str) -> str:
    """Anyone's text as Markdown, in which it mentions, links and closes nothing."""
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}text\n{visible(text.strip())}\n{fence}"


class GitHub:
    def __init__(self, project: Project, interrupt: Callable[[], None] = lambda: None) -> None:
        """`interrupt` is called before each request, and raises to stop a long reading."""
        if not project.github:
            fix = f"`sayso project set {project.name} --github OWNER/REPO`"
            raise BadInput(f"{project.name} has no GitHub repository. Name it with {fix}.")
        if not (token := os.environ.get("SAYSO_GITHUB_TOKEN", "").strip()):
            raise GitHubFailed("Set SAYSO_GITHUB_TOKEN for the server and its workers.")
        if not re.fullmatch(r"[!-~]+", token):
            raise GitHubFailed("SAYSO_GITHUB_TOKEN has a character that no token has.")
        address = os.environ.get("SAYSO_GITHUB_URL", "").strip() or "https://api.github.com"
        if not re.fullmatch(_ADDRESS, address):
            raise GitHubFailed("Write SAYSO_GITHUB_URL like https://HOST/api/v3.")
        # Imported here, since it would add to the start of every process.
        import github

        self.name, self._token, self._interrupt = project.github, token, interrupt
        self._requester = github.Github(
            auth=github.Auth.Token(token),
            base_url=address.rstrip("/"),
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        ).requester

    def default_branch(self) -> str:
        return self._call(_Repository, "GET", "").default_branch

    def checks(self, ref: str) -> Checks:
        """A commit's checks and statuses."""
        at = f"/commits/{quote(ref)}"
        runs = self._pages(_CheckRun, f"{at}/check-runs", "check_runs")
        states = [(run.name, run.conclusion or "pending") for run in runs if run.name != _OWN_CHECK]
        states += [(s.context, s.state) for s in self._pages(_Status, f"{at}/status", "statuses")]
        red = sorted({name for name, state in states if state in _RED})
        return Checks(red, any(state == "pending" for _, state in states))

    def pulls(self) -> list[Pull]:
        """The open ones. GitHub starts to look for conflicts when it is first asked about them."""
        found = {pull.number: pull for pull in self._pages(Pull, "/pulls", state="open")}
        for pause in (0, *_PAUSES):
            if unknown := [
                n for n, p in found.items() if p.state == "open" and p.mergeable is None
            ]:
                time.sleep(pause)
                found |= {n: self._call(Pull, "GET", f"/pulls/{n}") for n in unknown}
        return [pull for pull in found.values() if pull.state == "open"]

    def pulls_from(self, branch: str) -> list[Pull]:
        """Open or not, the latest first."""
        head = f"{self.name.partition('/')[0]}:{branch}"
        listed = self._pages(Pull, "/pulls", state="all", head=head)
        return sorted(listed, key=lambda pull: -pull.number)

    def issues(self, label: str) -> list[Issue]:
        """GitHub lists pull requests among them."""
        listed = self._pages(Issue, "/issues", state="open", labels=label)
        return [issue for issue in listed if issue.pull_request is None]

    def issue(self, number: int) -> Issue:
        """The client follows a redirect, which for a transferred issue leads elsewhere."""
        issue = self._call(Issue, "GET", f"/issues/{number}")
        if issue.number != number:
            raise GitHubFailed(f"{self.name}#{number} has moved to another repository.")
        return issue

    def comments(self, number: int) -> list[str]:
        return [comment.body for comment in self._pages(_Comment, f"/issues/{number}/comments")]

    def open_pull(self, head: str, base: str, title: str, body: str) -> Pull:
        return self._call(Pull, "POST", "/pulls", head=head, base=base, title=title, body=body)

    def comment(self, number: int, body: str) -> None:
        self._call(_Comment, "POST", f"/issues/{number}/comments", body=body)

    def label(self, number: int, labels: list[str]) -> None:
        self._call(list[Any], "POST", f"/issues/{number}/labels", labels=labels)

    def edit(self, number: int, **fields: str) -> None:
        self._call(Issue, "PATCH", f"/issues/{number}", **fields)

    def _call(self, shape: type[Reply], method: str, path: str, **body: Any) -> Reply:
        return _read(shape, self._send(method, path, None, body or None)[1])

    def _pages(
        self, shape: type[Reply], path: str, inside: str = "", **query: str
    ) -> Iterator[Reply]:
        """A list that was cut short would pass for one whose other items had gone."""
        for page in range(1, _MOST_PAGES + 1):
            headers, data = self._send("GET", path, {**query, "per_page": 100, "page": page}, None)
            items = _read(dict[str, Any], data).get(inside) if inside else data
            yield from (_read(shape, item) for item in _read(list[Any], items))
            if 'rel="next"' not in headers.get("link", ""):
                return
        raise GitHubFailed(f"{self.name}{path} has more than {_MOST_PAGES} pages.")

    def _send(
        self, method: str, path: str, query: dict[str, Any] | None, body: dict[str, Any] | None
    ) -> tuple[dict[str, Any], Any]:
        from github import GithubException

        self._interrupt()
        url = f"/repos/{self.name}{path}"
        try:
            return self._requester.requestJsonAndCheck(method, url, query, input=body)
        except GithubException as error:
            headers = error.headers or {}
            if "retry-after" in headers or headers.get("x-ratelimit-remaining") == "0":
                raise GitHubFailed("GitHub's rate limit is used up. Try again later.") from None
            said = _complaint(error.data).replace(self._token, "[secret]")
            why = f"answered {error.status} to {method} {url}. {shorten(said, 300)}"
        except (OSError, ValueError, RuntimeError) as error:
            why = f"gave no usable answer to {method} {url} ({type(error).__name__})."
        raise GitHubFailed(visible(f"GitHub {why}".strip()))


def _complaint(data: Any) -> str:
    """After “Validation Failed”, the cause is among the `errors`."""
    errors = data.get("errors") if isinstance(data, dict) else None
    parts = [data, *errors] if isinstance(errors, list) else [data]
    return ": ".join(str(p["message"]) for p in parts if isinstance(p, dict) and "message" in p)


def _read(shape: type[Reply], data: Any) -> Reply:
    try:
        return TypeAdapter(shape).validate_python(data)
    except ValidationError:
        raise GitHubFailed("GitHub's answer is empty, or not as its API describes.") from None
