"""`python -m tests.bench.growth [WORD]`: CPU time and peak memory at a size, and at ten times it.

Each measurement is a process of its own, under a cap on memory and on CPU time. Memory is the peak
of what Python allocates; git counts towards time, and runs under the same caps. It exits 1 if a
cost grows faster than its input, a cap is hit, or an input is refused and so is not measured.
"""

import json
import multiprocessing
import os
import resource
import sys
import tempfile
import time
import tracemalloc
from contextlib import suppress
from hashlib import sha512
from pathlib import Path
from types import SimpleNamespace

import django

MEMORY_CAP, CPU_CAP = 1_500_000_000, 30
# Caches and the collector make ten times the work cost a little more than ten times as much.
MOST_GROWTH = 20
# Growth from less than these is noise.
LEAST_SECONDS, LEAST_BYTES = 0.005, 100_000


def action(params):
    """Read, digested, assessed, and drawn for its page."""
    from console import markup, readings
    from sayso import canonical, rules
    from sayso.actions import GateRequest
    from sayso.matching import Asked
    from sayso.policy import Policy

    body = json.dumps({"summary": "x", "action": {"kind": "push", "target": "x", "params": params}})

    def work():
        asked = GateRequest.model_validate(canonical.strict(body)).action
        rules.assess(Policy(), Asked(asked, "bot"))
        return [markup.literal(value) for _, value in readings.read(asked).rest]

    return work


def planned(name, source):
    """Read, routed and frozen, or else refused."""
    from sayso import routing
    from sayso.errors import BadInput
    from sayso.policy import Policy

    def work():
        try:
            return routing.plan(name, source, Policy(), routing.Defaults()).model_dump_json()
        except BadInput as error:
            return error

    return work


def contract(**fields):
    source = {"title": "T", "goal": "G", "checks": [{"run": "true"}]} | fields
    return planned("task.yaml", json.dumps(source))


def issue(text):
    return planned("issue.md", f"{text}\n\nProof: it works")


def graph(size, more=lambda n: {}, **fields):
    nodes = {
        f"n{n}": {"goal": "G", "writes": f"src/{n}/", "checks": [{"run": "true"}]} | more(n)
        for n in range(size)
    }
    return contract(nodes=nodes, limits={"workers": 1000}, **fields)


def needs(*numbers):
    return {"needs": {f"n{n}": "change" for n in numbers if n >= 0}}


def policy_text(size, approvals=1):
    rule = "- name: r{0}\n  match: {{kind: send, target: 'team{0}/*'}}\n  effect: ask\n"
    return "rules:\n" + "".join(f"{rule.format(n)}  approvals: {approvals}\n" for n in range(size))


def policy(size):
    """Read, and applied to one action."""
    from sayso import rules
    from sayso.actions import Action
    from sayso.matching import Asked
    from sayso.policy import Policy

    text, asked = policy_text(size), Asked(Action(kind="send", target="other"), "bot")
    return lambda: rules.assess(Policy.parse("policy.yaml", text), asked)


def policy_diff(size):
    from ledger import policy_changes

    before, after = policy_text(size), policy_text(size, approvals=2)
    return lambda: policy_changes.diff(before, after)


def change(files):
    """Taken in, held to its boundary, searched for secrets, and stored as a diff."""
    from sayso.contracts import Contract
    from sayso.policy import Policy
    from tests.support.repositories import Repository
    from workers import changes, leaks
    from workers.git import git
    from workers.quarantine import Quarantine

    repository = Repository(Path(tempfile.mkdtemp()) / "shop")
    base = repository.git("rev-parse", "HEAD")
    mirror = SimpleNamespace(path=repository.path.parent / "mirror")
    repository.git("clone", "--bare", ".", str(mirror.path))
    repository.commit(files)
    bundle = git(repository.path, "bundle", "create", "-", f"{base}..main")
    terms = Contract(title="T", goal="G", kind="make", policy_protect=Policy().all_protected)
    leaks.masked(b"The scanner takes a while to load.")

    def work():
        quarantine = Quarantine(Path(tempfile.mkdtemp()), mirror)
        commit = changes.accept(quarantine, bundle, base)
        changes.judge(quarantine, terms, base, commit)
        leaks.added(quarantine, base, commit, [])
        return leaks.masked(quarantine.diff(base, commit))

    return work


def code(lines):
    return "".join(f"value_{n} = compute({n}, 'some text')\n" for n in range(lines))


def keys(count):
    return "".join(f"ghp_{sha512(b'%d' % n).hexdigest()[:36]}\n{code(20)}" for n in range(count))


def diff(files, lines):
    """Split into files and lines, with the first part drawn."""
    from console import diffs
    from console.templatetags.display import diff_line

    body = f"@@ -0,0 +1,{lines} @@\n" + "".join(f"+{row}\n" for row in code(lines).splitlines())
    patch = "".join(f"diff --git a/{n}.py b/{n}.py\n{body}" for n in range(files)).encode()
    diff_line(diffs.Line("add", "", 1, "+x"), "a.py")

    def work():
        parts = diffs.parts(diffs._parse.__wrapped__(patch))
        return [diff_line(line, part.file.name) for part in parts for line in part.lines]

    return work


def nested(value, depth):
    return nested([value], depth - 1) if depth else value


def rows(count):
    return [{"id": n, "name": f"Customer {n}", "amount": 12.5} for n in range(count)]


# Each is a size, and what makes the work at a size. Usual shapes come first, then costly ones.
CASES = {
    "action, rows": (500, lambda n: action({"rows": rows(n)})),
    "action, characters": (90_000, lambda n: action({"body": "word " * (n // 5)})),
    "action, values 58 deep": (30_000, lambda n: action({"a": nested([0] * n, 58)})),
    "action, hidden characters": (10_000, lambda n: action({"a": "\u200b\u202ex" * n})),
    "action, gaps of 199 spaces": (450, lambda n: action({"a": (" " * 199 + "x") * n})),
    "action, words of a command": (20_000, lambda n: action({"command": "a/b " * n})),
    "contract, checks": (19, lambda n: contract(checks=[{"run": f"make {k}"} for k in range(n)])),
    "contract, paths": (20, lambda n: contract(writes=[f"src/{k}/*.py" for k in range(n)])),
    "contract, characters": (90_000, lambda n: contract(goal="word " * (n // 5))),
    "contract, braces in paths": (1, lambda n: contract(writes=["{" * 250 + "," * 250] * n)),
    "issue, lines": (2000, lambda n: issue("label: app\n\n" + "Some words about it.\n" * n)),
    "issue, headings": (2000, lambda n: issue("label: app\n\n" + "## A heading\n" * n)),
    "issue, rules": (20_000, lambda n: issue("---\n" * n)),
    "issue, backticks": (40_000, lambda n: issue("`" * n + " `" + "x" * n)),
    "policy, rules": (500, policy),
    "policy diff, changed rules": (500, policy_diff),
    "graph, nodes side by side": (49, graph),
    "graph, nodes in a chain": (49, lambda n: graph(n, lambda k: needs(k - 1))),
    "graph, nodes that need 20": (49, lambda n: graph(n, lambda k: needs(*range(k - 20, k)))),
    "graph, nodes under a long goal": (49, lambda n: graph(n, goal="word " * 2000)),
    "graph, wildcards in 2 nodes": (
        20,
        lambda n: graph(2, lambda k: {"writes": [f"{k}/{i}/*.{i}" for i in range(n)]}),
    ),
    "graph, nodes with 20 wildcards": (
        49,
        lambda n: graph(n, lambda k: {"writes": [f"n{k}-{i}-*.{i}" for i in range(20)]}),
    ),
    "graph, stars in one pattern": (
        4,
        lambda n: graph(2, lambda k: {"writes": ["*a" * n + "*b", "a" * 5 * n + "/b/c"][k]}),
    ),
    "change, files": (200, lambda n: change({f"src/{k}.py": code(20 + k % 9) for k in range(n)})),
    "change, lines": (30_000, lambda n: change({"data.py": code(n)})),
    "change, secrets": (1000, lambda n: change({"keys.txt": keys(n)})),
    "diff, files": (200, lambda n: diff(n, 50)),
    "diff, lines": (30_000, lambda n: diff(1, n)),
}


def cpu_seconds():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(make, size, traced, answer):
    work = make(size)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    # Tracing makes Python several times slower.
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP * (1 + 9 * traced), -1))
    if traced:
        tracemalloc.start()
    started = cpu_seconds()
    with suppress(MemoryError):
        result = work()
        figure = tracemalloc.get_traced_memory()[1] if traced else cpu_seconds() - started
        answer.put((figure, isinstance(result, Exception)))


def cost(make, size):
    """Seconds, bytes, and whether the input was refused. None if a cap was hit."""
    forks, figures = multiprocessing.get_context("fork"), []
    for traced in (False, True):
        answer = forks.SimpleQueue()
        (child := forks.Process(target=measure, args=[make, size, traced, answer])).start()
        child.join()
        if answer.empty():
            return None
        figure, refused = answer.get()
        figures.append(figure)
    return *figures, refused


def describe(size, spent):
    if spent is None:
        return f"{size:>9,} {'hit a cap':>19}"
    return f"{size:>9,} {spent[0] * 1000:>7,.0f} ms {spent[1] / 1e6:>5.1f} MB"


def main(word=""):
    faults = 0
    with tempfile.TemporaryDirectory(prefix="sayso-bench-") as tempfile.tempdir:
        home = f"{tempfile.tempdir}/home"
        os.environ.update(DJANGO_SETTINGS_MODULE="console.settings", SAYSO_HOME=home)
        django.setup()
        for name, (size, make) in CASES.items():
            if word not in name:
                continue
            small, large = cost(make, size), cost(make, 10 * size)
            note, steep = "", True
            if small and large:
                slower = large[0] / max(small[0], LEAST_SECONDS)
                larger = large[1] / max(small[1], LEAST_BYTES)
                note = f"time ×{slower:.1f}, memory ×{larger:.1f}" + ", refused" * large[2]
                steep = max(slower, larger) > MOST_GROWTH or large[2]
            faults += steep
            figures = f"{describe(size, small)}  {describe(10 * size, large)}"
            print(f"{name:32}{figures}  {note}{'  FAILS' * steep}", flush=True)
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
