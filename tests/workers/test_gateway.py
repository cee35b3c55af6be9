"""Every address here is the test's own server on loopback, or a name that is never looked up."""

import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from http.server import BaseHTTPRequestHandler

import pytest
from django.db import connection
from django.utils import timezone

from ledger.models import Gate
from tests.support import acts, mock_model, services
from tests.support.mock_model import KEY
from tests.support.repositories import PASS_ALL
from workers import hosts

pytestmark = pytest.mark.postgres
EDIT = "echo 'PRICE = 2' > app.py"
ONCE = {"attempts": 1}
PASSED = "0 pass, 1 pass, 2 pass"
CALL = """curl -sN "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" \\
    -d '{"model": "m", "tools": [1]}'"""


class Files(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"the package\n")


@pytest.fixture
def files(monkeypatch):
    """A server that `files.test` resolves to. Any other look-up fails the test."""
    resolve, strays = socket.getaddrinfo, []

    def only_ours(host, *arguments, **options):
        if host not in ("files.test", "127.0.0.1"):
            strays.append(host)
            raise socket.gaierror
        return resolve("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_ours)
    with mock_model.serve(Files) as server:
        server.host = f"files.test:{server.server_port}"
        server.fetch = f"curl -sSf --proxytunnel http://{server.host}/a"
        yield server
    assert strays == []


@pytest.fixture
def public(monkeypatch):
    """No test may reach a real public address, so the test's own stands in for one."""
    monkeypatch.setattr(hosts, "is_public", lambda address: address == "127.0.0.1")


def test_any_executable_can_call_a_model_and_never_sees_the_key(job, model):
    run = job(f"env; cat /proc/*/environ; {CALL}; {EDIT}").run()
    assert '"text": "Hello"' in run.text("output")
    assert KEY not in run.text("output")
    assert model.requests[0][1]["x-api-key"] == KEY
    used = run.history.progress.observed
    assert (used.turns, used.tokens, used.cost) == (1, 1050, None)


def test_a_reply_streams(job, model):
    def until_seen():
        services.eventually(lambda: "message_start" in run.history.main.node.live)
        connection.close()

    model.script = lambda _: [{"text": "Hello", "between": until_seen}]
    run = job(f"{CALL}; {EDIT}")
    assert "message_stop" in run.run().text("output")


def test_only_model_calls_are_forwarded_and_only_for_agents(job, model):
    paths = (
        "/anthropic/v1/files",
        "/anthropic/v1/messages/../keys",
        "/anthropic@x/v1/messages",
        "/",
    )
    tries = "; ".join(f"curl -s --path-as-is -d x $HTTP_PROXY{path}" for path in paths)
    check = "curl -s -d {} $HTTP_PROXY/anthropic/v1/messages; curl -s $HTTP_PROXY/api/v1/gates/1"
    run = job(f"{tries}; {EDIT}", checks=[{"run": check}]).run()
    assert run.text("output").count("forwards only model calls") == len(paths)
    assert run.evidence(1).count("does not offer this to the check") == 2
    assert model.requests == []


@pytest.mark.parametrize(("limits", "calls"), [({"turns": 4}, 4), ({"tokens": 2000}, 2)])
def test_a_runner_is_cut_off_at_its_limit_and_its_work_is_kept(job, model, limits, calls):
    maker = f'[ "$SAYSO_ATTEMPT" = 2 ] && {{ echo more >> README.md; exit; }}; {EDIT}'
    run = job(f"{maker}; while true; do {CALL}; done", limits=limits).run()
    [name] = limits
    assert (len(model.requests), run.gate.facts.note) == (calls, f"out of {name}")
    assert run.approve().evidence(0, attempt=2) == "Changed 2 files:\nREADME.md\napp.py"


def test_a_reply_that_reports_no_usage_is_charged_by_its_size(job, model):
    model.script = lambda _: [{"status": 200, "body": "x" * 40_000}]
    assert job(f"{CALL}; {EDIT}").run().history.progress.observed.tokens >= 10_000


def test_an_error_that_quotes_the_key_does_not_reach_the_agent(job, model):
    model.script = lambda _: [{"status": 400, "body": f"Odd request from {KEY}"}]
    assert "Odd request from [hidden]" in job(f"{CALL}; {EDIT}").run().text("output")


def test_a_rate_limit_pauses_the_run_and_spends_no_attempt(job, model, time_machine):
    model.script = lambda _: [{"status": 429, "headers": {"retry-after": "600"}}]
    run = job(f"echo x >> README.md; {CALL} | grep -q Hello || sleep 600", limits=ONCE).run()
    progress = run.history.progress
    assert (run.state, progress.observed.attempts, progress.observed.turns) == ("running", 0, 0)
    assert "limiting the rate" in progress.pause
    model.script = lambda _: [{"text": "Hello"}]
    assert run.run().verdicts == [""]
    time_machine.move_to(timezone.now() + timedelta(seconds=600))
    assert run.run().verdicts == [PASSED]
    assert run.text("diff").count("+x") == 2


def test_a_maker_that_had_finished_before_a_pause_still_gets_its_retries(job, model, time_machine):
    model.script = lambda _: [{"status": 429}]
    run = job(f"{EDIT}; {CALL} | grep -q Hello", checks=[{"run": "false"}]).run()
    model.script = lambda _: [{"text": "Hello"}]
    time_machine.move_to(timezone.now() + timedelta(minutes=1))
    assert len(run.run().verdicts) == 2


@pytest.mark.parametrize(
    ("step", "state"),
    [
        (
            {"status": 200, "body": 'event: error\ndata: {"error": "overloaded_error"}\n\n'},
            "running",
        ),
        ({"status": 200, "body": "data:", "headers": {"content-length": "99"}}, "running"),
        ({"status": 400, "body": "Your credit balance is too low"}, "waiting"),
        ({"status": 429, "body": "insufficient_quota"}, "waiting"),
    ],
)
def test_the_models_own_failures_cost_nothing(job, model, step, state):
    model.script = lambda _: [step]
    run = job(f"{CALL}; exit 1").run()
    used = run.history.progress.observed
    assert (run.state, used.attempts, used.turns, used.tokens) == (state, 0, 0, 0)


def test_a_model_that_stays_down_ends_in_an_escalation(job, model, time_machine):
    model.script = lambda _: [{"status": 529}]
    run = job(EDIT, f"{CALL}; exit 1", limits=ONCE)
    for _ in range(9):
        time_machine.move_to(timezone.now() + timedelta(hours=7))
        assert run.state == "running"
        run.run()
    assert (run.waits_at, run.gate.facts.note, run.verdicts) == (
        "escalation",
        "model unavailable",
        [""],
    )


def test_a_listed_host_is_open_to_its_roles_alone(job, files):
    plain = f"curl -sf http://{files.host}/b?c"
    evaluator = f"{files.fetch}; {PASS_ALL}"
    contract = {
        "setup": files.fetch,
        "checks": [{"run": plain}],
        "project": {"allow_host": [files.host]},
    }
    run = job(f"{files.fetch} > app.py", evaluator, **contract).run()
    assert (run.verdicts, files.requests) == ([PASSED], ["/a", "/b?c", "/a", "/b?c"])
    assert "403" in run.text("evaluation")


def test_a_role_can_list_hosts(job, files, public):
    acts.set_policy(f"roles: {{maker: {{hosts: ['*.test:{files.server_port}']}}}}")
    assert job(f"{files.fetch} > app.py").run().verdicts == [PASSED]


def test_a_private_address_is_refused_unless_the_operator_listed_it(job, files):
    port = files.server_port
    spellings = (
        "127.0.0.1",
        "localhost",
        "2130706433",
        "0x7f.1",
        "[::1]",
        "[::ffff:127.0.0.1]",
        "files.test",
    )
    connect = "exec 3<>/dev/tcp/127.0.0.1/47200; "
    connect += "printf 'CONNECT %s HTTP/1.1\\r\\n\\r\\n' '{}' >&3; head -1 <&3"
    maker = "\n".join(connect.format(f"{host}:{port}") for host in spellings)
    run = job(f"{maker}\n{EDIT}", project={"allow_host": [f"*.test:{port}"]}).run()
    assert run.text("output").count("a private address") == len(spellings)
    assert (files.requests, [gate.action.kind for gate in run.history.gates]) == ([], ["push"])


@pytest.mark.parametrize(
    "address",
    [
        "10.0.0.1",
        "100.64.0.1",
        "169.254.1.1",
        "0.0.0.0",
        "192.0.0.192",
        "fd00::1",
        "fec0::1",
        "64:ff9b::a00:1",
        "2002:a00:1::",
    ],
)
def test_what_counts_as_private(address):
    assert not hosts.is_public(address)


@pytest.mark.parametrize("stage", ["setup", "maker", "check"])
def test_a_blocked_host_becomes_a_gate_and_spends_no_attempt(job, files, public, stage):
    parts = {"setup": "true", "maker": "true", "check": "true"} | {stage: files.fetch}
    contract = {"setup": parts["setup"], "checks": [{"run": parts["check"]}], "limits": ONCE}
    run = job(f"{parts['maker']} && {EDIT}", **contract).run()
    assert (run.waits_at, run.gate.action.params["host"], files.requests) == (
        "access",
        files.host,
        [],
    )
    assert run.approve().verdicts == [PASSED]
    assert run.history.turns[0].attempt.before.get("1") != "fail"
    assert [gate.story.state for gate in run.history.gates] == ["redeemed", "pending"]
    if stage != "setup":
        assert run.submit(**contract).run().waits_at == "access"


def test_a_refused_host_fails_loudly(job, files):
    run = job(f"{files.fetch} && {EDIT}", limits=ONCE).run().reject()
    assert (
        f"Sayso blocked {files.host}. Gate 1 asks a person about it, and is rejected"
        in run.evidence(0)
    )
    assert run.waits_at == "escalation"


def test_a_persons_approval_does_not_open_a_private_address(job, files):
    run = job(f"{files.fetch} && {EDIT}", limits=ONCE).run().approve()
    assert f"sayso project set shop --allow-host {files.host}" in run.evidence(0)
    assert (run.waits_at, files.requests) == ("escalation", [])


def test_a_run_that_does_without_its_blocked_hosts_leaves_no_gate_for_them(job, files):
    run = job(f"for n in $(seq 15); do curl -s https://h$n.invalid; done; {EDIT}").run()
    assert [gate.story.state for gate in run.history.gates] == ["withdrawn"] * 10 + ["pending"]


ASKING = """
api() { curl -s "$SAYSO_URL/api/v1/$1" -H "Authorization: Bearer $SAYSO_TOKEN" "${@:2}"; }
action='"action": {"kind": "KIND", "target": "ops"}'
api gates -d "{$action, \\"summary\\": \\"From inside\\"}"
"""


def test_a_maker_can_ask_wait_and_redeem_as_its_run(job):
    def approve():
        services.eventually(Gate.objects.exists)
        acts.decide(1)
        connection.close()

    rest = """api 'gates/1?wait=60'
    api gates/1/redeem -d "{$action}"; api gates/1/redeem -d "{$action}"
    api gates/1/outcome -d '{"status": "succeeded"}'"""
    run = job(f"{ASKING.replace('KIND', 'send')}{rest}; {EDIT}")
    with ThreadPoolExecutor() as pool:
        person = pool.submit(approve)
        run.run(), person.result()
    story = run.history.gates[0].story
    assert (story.requester, story.ours, story.outcome) == ("maker:1", False, "succeeded")
    assert '"cause":"redeemed"' in run.text("output")


def test_a_maker_cannot_pass_for_sayso_or_outgrow_its_token(job, files, monkeypatch):
    monkeypatch.setattr(acts, "BOT", replace(acts.BOT, kinds=["push"]))
    asks = "".join(ASKING.replace("KIND", kind) for kind in ("escalation", "payment"))
    run = job(
        f"curl -s https://a.invalid; {asks}api gates/1; api gates/1/withdraw -d ''; {EDIT}"
    ).run()
    output = run.text("output")
    assert ("Only Sayso itself" in output, "limited to push" in output) == (True, True)
    assert output.count("has no gate 1") == 2
