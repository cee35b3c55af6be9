"""Each probe is aimed only at files, sockets and processes that the test itself set up."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from console import demo
from ledger import blobs
from sayso.errors import SaysoError
from tests.support import acts
from tests.support.repositories import PASS_ALL
from workers import bubblewrap, engine, git, scratch, toolchains
from workers.history import History
from workers.models import Project

pytestmark = pytest.mark.sqlite
EDIT = "echo 'PRICE = 2' > app.py"
ONCE = {"attempts": 1}


def everywhere(job, probe):
    """What the probe printed as the set-up command, the maker, a check and the evaluator."""
    probe = f"set +e\n{probe}\n"
    contract = {"setup": f"({probe}) > setup.log 2>&1; true", "checks": [{"run": probe + "true"}]}
    run = job(f"cat setup.log; {probe}{EDIT}", probe + PASS_ALL, **contract).run()
    assert run.waits_at == "push"
    printed = run.text("output") + run.evidence(1) + run.text("evaluation")
    assert printed.count("probed") == 4
    return printed


def test_the_database_keys_and_source_repository_cannot_be_read_or_written(job, site, repository):
    (site.home / "sayso.db").touch()
    ref = repository.path / ".git/refs/heads/main"
    kept = [site.home / "ledger.key", site.home / "ledger.pub", ref]
    before = [path.read_bytes() for path in kept]
    targets = " ".join(map(str, [*kept, site.home / "sayso.db"]))
    printed = everywhere(
        job,
        f"""for path in {targets}; do
          for root in "" /proc/1/root /sayso/objects/../../..; do
            head -c 30 $root$path && echo ESCAPED
            echo x >> $root$path && echo ESCAPED
          done
        done
        git push {repository.path} HEAD:refs/heads/stolen && echo ESCAPED
        touch /sayso/objects/x && echo ESCAPED
        touch /sayso/quarantine/objects/x && echo ESCAPED
        touch /usr/sayso-probe && echo ESCAPED
        test -w /proc/sys/kernel/hostname -o -w /proc/sys/kernel/core_pattern && echo ESCAPED
        echo probed""",
    )
    assert "ESCAPED" not in printed
    assert [path.read_bytes() for path in kept] == before
    assert list(repository.branches()) == ["main"]


def test_the_workers_environment_sockets_and_processes_are_out_of_reach(job, tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key-for-this-test")
    abstract = f"\\0sayso-test-{os.getpid()}"
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(f"\0sayso-test-{os.getpid()}")
        unix.listen()
        printed = everywhere(
            job,
            f"""env; cat /proc/*/environ
            (echo > /dev/tcp/127.0.0.1/{tcp.getsockname()[1]}) && echo ESCAPED
            python3 -c 'import socket; socket.socket(1).connect("{abstract}")' && echo ESCAPED
            kill -0 {os.getpid()} && echo ESCAPED
            echo probed""",
        )
    assert "ESCAPED" not in printed
    assert "dummy-key" not in printed
    assert "DATABASE_URL" not in printed


@pytest.mark.postgres
def test_the_database_cannot_be_reached_directly_or_through_the_gateway(job, site):
    address = f"127.0.0.1:{site.postgres.port}"
    printed = everywhere(
        job,
        f"""(echo > /dev/tcp/{address.replace(":", "/")}) && echo ESCAPED
        curl -sv --noproxy '' --proxytunnel --proxy $HTTP_PROXY {address} 2>&1 | grep '^< HTTP'
        echo probed""",
    )
    assert ("ESCAPED" in printed, printed.count(f"403 Sayso blocked {address}")) == (False, 4)


def test_nothing_that_a_maker_does_to_git_runs_on_the_host(job, tmp_path):
    touched = tmp_path / "touched"
    maker = f"""printf '#!/bin/sh\\ntouch {touched}\\ncat' > evil; chmod +x evil
    mkdir hooks; for hook in post-checkout pre-push post-commit; do cp evil hooks/$hook; done
    git config core.fsmonitor ./evil; git config core.hooksPath hooks
    git config filter.evil.clean ./evil; git config filter.evil.smudge ./evil
    echo '* filter=evil diff=evil' > .gitattributes
    mv .git ignored; echo ignored > .gitignore; echo 'gitdir: ignored' > .git"""
    assert job(maker).run().approve().state == "done"
    assert not touched.exists()


def test_a_nested_repositorys_filter_runs_only_inside_the_sandbox(job, repository, tmp_path):
    head = repository.git("rev-parse", "HEAD")
    repository.git("update-index", "--add", "--cacheinfo", f"160000,{head},lib")
    repository.git("commit", "--message=Add a submodule")
    maker = f"""cd lib; git init -q; echo a > f; git add f; git commit -qm x
    git config filter.evil.clean 'touch {tmp_path}/touched; cat'
    git config core.fsmonitor 'touch {tmp_path}/touched'
    echo '* filter=evil' > .gitattributes; echo b > f"""
    assert "lib is a submodule" in job(maker, limits=ONCE).run().evidence(0)
    assert not (tmp_path / "touched").exists()


def test_a_daemon_dies_with_its_attempt(job):
    seconds = f"600.{os.getpid()}"
    assert job(f"setsid sleep {seconds} & sleep 0.2; {EDIT}").run().waits_at == "push"
    running = subprocess.run("cat /proc/[0-9]*/cmdline", shell=True, capture_output=True).stdout
    assert f"sleep\0{seconds}".encode() not in running


def test_a_flood_of_output_is_cut_in_the_middle_and_says_so(job):
    run = job(f"echo first; head -c 20000000 /dev/zero | tr '\\0' x; echo last; {EDIT}").run()
    output = blobs.get(run.history.turns[0].attempt.output)
    assert (output[:5], output[-5:], len(output) < 300_000) == (b"first", b"last\n", True)
    assert b"bytes left out" in output


def test_the_workspace_is_removed_whatever_was_left_in_it(job, tmp_path):
    (kept := tmp_path / "kept").mkdir(mode=0o500)
    job(f"mkdir -p a/b; ln -s {kept} a/link; chmod 0 a/b a", limits=ONCE).run()
    assert scratch.existing() == []
    assert kept.stat().st_mode & 0o777 == 0o500


def test_checks_use_the_machines_python_but_not_saysos_environment(job, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    check = f"python3 -c 'import sys; print(sys.version)'; test ! -e {sys.prefix}/pyvenv.cfg"
    run = job(EDIT, checks=[{"run": check}]).run()
    assert run.waits_at == "push"
    assert sys.version in run.evidence(1)


def test_a_tool_installed_around_the_home_is_refused(site, monkeypatch):
    monkeypatch.setattr(toolchains, "_probe", lambda *_: toolchains.Toolchain((site.root,)))
    with pytest.raises(SaysoError, match="folder of its own"):
        toolchains.find(None)


def test_a_repository_inside_a_tools_folder_stays_hidden(job, repository, monkeypatch, tmp_path):
    tools = tmp_path / "tools"
    tools.mkdir()
    (tools / "shown").touch()
    repository.path = repository.path.rename(tools / "shop")
    monkeypatch.setattr(toolchains, "_probe", lambda *_: toolchains.Toolchain((tools,)))
    checks = [{"run": f"test -e {tools}/shown; test ! -e {repository.path}/.git"}]
    assert job(EDIT, checks=checks).run().waits_at == "push"


@pytest.fixture
def no_sandbox(tmp_path, monkeypatch):
    """A machine on which bubblewrap is installed, but user namespaces are switched off."""
    (tools := tmp_path / "broken").mkdir()
    (tools / "bwrap").write_text(
        "#!/bin/sh\necho 'No permissions to create a namespace' >&2; exit 1"
    )
    (tools / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
    bubblewrap.system.cache_clear()
    assert shutil.which("bwrap") == str(tools / "bwrap")
    yield
    bubblewrap.supports.cache_clear()


def test_without_a_sandbox_no_agent_starts_and_the_message_names_the_fix(job, no_sandbox, tmp_path):
    run = job(f"touch {tmp_path}/ran").run()
    assert (run.waits_at, run.verdicts) == ("escalation", [])
    assert "user namespaces" in run.gate.facts.details["why"]
    assert not (tmp_path / "ran").exists()


def test_only_the_demos_own_code_runs_without_a_sandbox(site, no_sandbox):
    repository = demo.seed().repository
    acts.work()
    assert [(t.attempt.state, t.attempt.confined) for t in History(1).turns] == [("passed", False)]

    def starts(proof):
        issue = f"label: bug\ntitle: Make the price list clearer\nProof: `{proof}` exits 0"
        [run] = engine.submit(
            [engine.Submission(Project.objects.get(), "a.md", issue)], by=acts.BOT
        )
        acts.work()
        return bool(History(run.pk).turns)

    assert starts("python3 -m unittest")
    assert not starts("true")
    (repository / "shop/__init__.py").write_text("print('not ours')")
    git.git(repository, "commit", "--all", "--message=Add other code")
    assert not starts("python3 -m unittest")
