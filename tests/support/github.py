"""A loopback stand-in for GitHub. Every request and reply is held to GitHub's own description."""

import json
import re
import sys
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from jsonschema import Draft4Validator

NAME, TOKEN = "acme/shop", "dummy-github-token"
PAGE = 2
_ROOT = "/repos/{owner}/{repo}"
_ROUTES = {
    "": "repository",
    "/commits/{ref}/check-runs": "check_runs",
    "/commits/{ref}/status": "status",
    "/pulls": "pulls",
    "/pulls/{pull_number}": "pull",
    "/issues": "issues",
    "/issues/{issue_number}": "issue",
    "/issues/{issue_number}/comments": "comments",
    "/issues/{issue_number}/labels": "labels",
}


@cache
def _description():
    return json.loads(Path(sys.prefix, "github/api.github.com.json").read_bytes())


def _plain(node):
    """As JSON Schema, which has neither `nullable` nor these references."""
    if isinstance(node, list):
        return [_plain(item) for item in node]
    if not isinstance(node, dict):
        return node
    if isinstance(node.get("$ref"), str):
        _, _, group, name = node["$ref"].split("/")
        return _component(group, name)
    plain = {key: _plain(value) for key, value in node.items() if key != "examples"}
    return {"anyOf": [plain, {"type": "null"}]} if node.get("nullable") is True else plain


@cache
def _component(group, name):
    return _plain(_description()["components"][group][name])


@cache
def _operation(method, route):
    return _plain(_description()["paths"][_ROOT + route][method.lower()])


def _filled(schema, given=...):
    """`given`, with whatever else the schema requires."""
    if parts := schema.get("allOf"):
        known = {
            name: value for part in parts for name, value in part.get("properties", {}).items()
        }
        required = [name for part in parts for name in part.get("required", [])]
        schema = {"type": "object", "properties": known, "required": required}
    if options := schema.get("anyOf") or schema.get("oneOf"):
        if given is None or (given is ... and {"type": "null"} in options):
            return None
        fitting = (o for o in options if not isinstance(given, dict) or o.get("type") == "object")
        return _filled(next(fitting), given)
    kind = schema.get("type")
    if kind == "object":
        known, given = schema.get("properties", {}), {} if given is ... else given
        assert given.keys() <= known.keys(), f"GitHub sends no {given.keys() - known.keys()}"
        names = [*schema.get("required", []), *given]
        return {name: _filled(known.get(name, {}), given.get(name, ...)) for name in names}
    if kind == "array":
        return [] if given is ... else [_filled(schema["items"], item) for item in given]
    if given is not ...:
        return given
    return schema.get("enum", [{"integer": 1, "number": 1, "boolean": False}.get(kind, "x")])[0]


class GitHub:
    def __init__(self):
        self.all_pulls, self.all_issues, self.all_comments, self.red = {}, {}, [], set()
        self.writes, self.faults = [], []
        self.running, self.more_checks = set(), []
        self.unasked = set()
        """Pull requests whose conflicts it starts to look for only when it is asked."""
        self.trouble = {}
        """By route: a status, its headers and its body, in place of the reply."""

    def add_issue(self, title, body=None, labels=("bug",), **more):
        number = len(self.all_issues) + 1
        self.all_issues[number] = {
            "number": number,
            "title": title,
            "body": body,
            "state": "open",
            "html_url": f"https://github.example/{NAME}/issues/{number}",
            "labels": [{"name": name} for name in labels],
            **more,
        }
        return number

    def add_pull(self, title, branch, body=None, **more):
        number = self.add_issue(title, body, (), pull_request={})
        self.all_pulls[number] = {
            "number": number,
            "title": title,
            "html_url": f"https://github.example/{NAME}/pull/{number}",
            "state": "open",
            "head": {"ref": branch, "sha": f"sha-{branch}", "repo": self.get_repository()},
            "updated_at": datetime.now(UTC).isoformat(),
            "mergeable": True,
            **more,
        }
        return number

    def names(self, number):
        return [label["name"] for label in self.all_issues[number]["labels"]]

    def get_repository(self):
        return {"full_name": NAME, "default_branch": "main"}

    def get_check_runs(self, ref):
        run = {"name": "tests", "conclusion": "failure" if ref in self.red else "success"}
        run |= {"conclusion": None} if ref in self.running else {}
        return {"check_runs": [run, *self.more_checks]}

    def get_status(self, ref):
        return {"state": "pending", "statuses": []}

    def get_pulls(self, state, head=None):
        found = (p for p in self.all_pulls.values() if head in (None, f"acme:{p['head']['ref']}"))
        found = (pull for pull in found if state in ("all", pull["state"]))
        return [{k: v for k, v in pull.items() if k != "mergeable"} for pull in found]

    def get_pull(self, number):
        unknown = {"mergeable": None} if int(number) in self.unasked else {}
        self.unasked.discard(int(number))
        return self.all_pulls[int(number)] | unknown

    def post_pulls(self, head, base, title, body):
        assert base == "main"
        return self.all_pulls[self.add_pull(title, head, body)]

    def get_issues(self, state, labels):
        issues = self.all_issues.items()
        return [issue for n, issue in issues if issue["state"] == state and labels in self.names(n)]

    def get_issue(self, number):
        return self.all_issues[int(number)]

    def patch_issue(self, number, **fields):
        self.get_issue(number).update(fields)
        return self.get_issue(number)

    def get_comments(self, number):
        return [{"body": body} for issue, body in self.all_comments if issue == int(number)]

    def post_comments(self, number, body):
        self.all_comments.append((int(number), body))
        return {"body": body}

    def post_labels(self, number, labels):
        new = [name for name in labels if name not in self.names(int(number))]
        self.get_issue(number)["labels"] += [{"name": name} for name in new]
        return self.get_issue(number)["labels"]

    def answer(self, method, address, body):
        url = urlsplit(address)
        path, query = unquote(url.path).removeprefix(f"/repos/{NAME}"), dict(parse_qsl(url.query))
        patterns = {r: re.sub(r"{\w+}", r"(\\d+)", r.replace("{ref}", "(.+)")) for r in _ROUTES}
        [(route, found)] = [(r, m) for r, p in patterns.items() if (m := re.fullmatch(p, path))]
        operation = _operation(method, route)
        assert query.keys() <= {parameter["name"] for parameter in operation["parameters"]}
        if body:
            wanted = operation["requestBody"]["content"]["application/json"]["schema"]
            Draft4Validator(wanted).validate(body)
        if trouble := self.trouble.get(f"{method} {route}"):
            return trouble
        if body:
            self.writes.append(f"{method} {path}")
        page, _ = int(query.pop("page", 1)), query.pop("per_page", None)
        handle, headers = getattr(self, f"{method.lower()}_{_ROUTES[route]}"), {}
        reply = handle(*found.groups(), **query, **body)
        if method == "GET" and isinstance(reply, list):
            if len(reply) > page * PAGE:
                headers["Link"] = f'<{url.path}?page={page + 1}>; rel="next"'
            reply = reply[(page - 1) * PAGE : page * PAGE]
        status = min(operation["responses"])
        schema = operation["responses"][status]["content"]["application/json"]["schema"]
        Draft4Validator(schema).validate(reply := _filled(schema, reply))
        return int(status), headers, json.dumps(reply)


@contextmanager
def serve():
    github = GitHub()

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
            try:
                assert self.headers["Authorization"].endswith(TOKEN)
                status, headers, text = github.answer(self.command, self.path, body)
            except Exception as error:
                github.faults.append(f"{self.command} {self.path}: {error!r:.300}")
                status, headers, text = 500, {}, ""
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(text.encode())}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text.encode())

        do_GET = do_POST = do_PATCH = do_PUT = respond

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        github.url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield github
        finally:
            server.shutdown()
    assert not github.faults, github.faults
