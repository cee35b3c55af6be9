import pytest

from tests.support.repositories import write_runner
from workers import toolchains

pytestmark = pytest.mark.sqlite
EDIT = "echo 'PRICE = 2' > app.py"
ONCE = {"attempts": 1}
# Its stamp tells one execution from another.
SETUP = "mkdir deps; date +%N > deps/stamp; cp package.json deps/; ln -s stamp deps/link"
SHOW = {"setup": SETUP, "checks": [{"run": "cat deps/link deps/package.json"}]}


@pytest.fixture(autouse=True)
def manifest(repository):
    repository.commit({"package.json": "old\n", ".gitignore": "deps\n"})


def test_set_up_runs_once_for_every_attempt_check_and_run_until_a_lockfile_changes(job, repository):
    run = job(f"cat deps/stamp; {EDIT}", **SHOW).run()
    stamp = run.text("output")
    assert stamp in run.evidence(1)
    repository.commit({"README.md": "Other\n", "tests/new.py": ""})
    assert stamp in run.submit(**SHOW).run().evidence(1)
    repository.commit({"package-lock.json": "{}"})
    assert stamp not in run.submit(**SHOW).run().evidence(1)


def test_an_attempt_cannot_poison_what_set_up_made(job):
    contract = SHOW | {"checks": [*SHOW["checks"], {"run": "echo poison > deps/stamp"}]}
    run = job(f"echo poison > deps/stamp; {EDIT}", **contract).run()
    assert "poison" not in run.evidence(1) + run.submit(**contract).run().evidence(1)


def test_a_changed_lockfile_gets_a_set_up_of_its_own_which_is_not_shared(job, site):
    run = job("echo new > package.json", **SHOW).run()
    assert "\nnew\n" in run.evidence(1)
    assert len(list(site.home.glob("setups/*.tar"))) == 1


def test_checks_never_pass_on_what_set_up_built_from_older_sources(job):
    contract = {
        "setup": "mkdir deps; cp tests/*.py app.py deps",
        "checks": [{"run": "cat deps/*.py"}],
    }
    run = job(f"[ -e tests/new.py ] || {EDIT}", **contract).run()
    assert "PRICE = 2" in run.evidence(1)
    write_runner(run.runner, "echo added > tests/new.py")
    assert "added" in run.submit(**contract).run().evidence(1)


def test_what_set_up_made_stays_out_even_if_the_maker_stops_ignoring_it(job):
    assert job("echo > .gitignore", **SHOW).run().evidence(0) == "Changed 1 file:\n.gitignore"


def test_a_committed_link_cannot_lead_the_cache_out_of_the_workspace(job, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    run = job(f"rm -r deps .gitignore; ln -s {outside} deps", limits=ONCE, **SHOW).run()
    assert "Restoring set-up's files exited" in run.evidence(1)
    assert list(outside.iterdir()) == []


def test_a_change_that_breaks_set_up_is_the_makers_to_mend(job):
    maker = '[ "$SAYSO_ATTEMPT" = 1 ] && rm package.json || echo mended > package.json'
    run = job(maker, **SHOW).run()
    assert run.verdicts == ["0 pass, 1 fail", "0 pass, 1 pass, 2 pass"]
    assert "set-up failed on this change" in run.evidence(1)


def test_checks_do_not_pass_on_what_set_up_wrote_into_tracked_files(job):
    setup = "grep -q old package.json || echo generated >> README.md"
    run = job(
        "echo new > package.json",
        setup=setup,
        checks=[{"run": "grep generated README.md"}],
        limits=ONCE,
    )
    assert "changed README.md, which git tracks" in run.run().evidence(1)


def test_a_failing_set_up_can_be_mended_in_the_repository(job, repository):
    run = job(EDIT, setup="sh setup.sh").run()
    repository.commit({"setup.sh": "true"})
    assert run.approve().waits_at == "push"


def test_a_makers_file_counts_in_a_folder_that_set_up_started(job):
    setup = "mkdir docs lib; touch docs/generated; seq 60 | (cd lib; xargs touch)"
    run = job("touch docs/new.md lib/more", setup=setup).run()
    assert run.evidence(0) == "Changed 1 file:\ndocs/new.md"


def test_each_check_says_how_it_fared_on_the_base(job):
    checks = [{"run": "grep 2 app.py"}, {"run": "true"}, {"file": "app.py", "contains": "1"}]
    [turn] = job(EDIT, checks=checks, limits=ONCE).run().history.turns
    assert [(v.before, v.verdict) for v in turn.verdicts[1:]] == [
        *(("fail", "pass"), ("pass", "pass"), ("pass", "fail"))
    ]


def test_a_hang_on_the_base_leaves_time_to_mend_it(job):
    checks = [{"run": "grep -q 2 app.py || sleep 600"}]
    run = job(EDIT, checks=[*checks, {"run": "true"}], limits={"time": "16s"}).run()
    assert (run.waits_at, run.history.turns[0].attempt.before) == ("push", {})


def test_a_failure_beside_a_submodule_says_that_it_is_empty(job, repository):
    head = repository.git("rev-parse", "HEAD")
    repository.git("update-index", "--add", "--cacheinfo", f"160000,{head},vendor")
    repository.git("commit", "--message=Add a submodule")
    run = job(EDIT, checks=[{"run": "cat vendor/lib"}], limits=ONCE).run()
    assert run.evidence(0) == "Changed 1 file:\napp.py"
    assert "Submodules are not checked out, so these are empty: vendor." in run.evidence(1)


def test_line_ending_rules_do_not_look_like_a_change(job, repository):
    repository.commit({"w.bat": "a\r\n"})
    (repository.path / ".gitattributes").write_text("*.bat text eol=crlf\n")
    repository.git("add", ".gitattributes")
    repository.git("commit", "--message=Add attributes")
    assert job("true", setup="true").run().evidence(0) == "The maker changed nothing."


@pytest.mark.parametrize("asked_by", [".venv", ".python-version"])
def test_the_checkout_picks_the_python_but_is_not_shown(
    job, repository, tmp_path, monkeypatch, asked_by
):
    python, pyenv = tmp_path / "python/bin/python3", tmp_path / "shims/pyenv"
    for program, says in ((python, python.parents[1]), (pyenv, python)):
        program.parent.mkdir(parents=True)
        program.write_text(f"#!/bin/sh\necho {says}")
        program.chmod(0o755)
    if asked_by == ".venv":
        (repository.path / ".venv/bin").mkdir(parents=True)
        (repository.path / ".venv/bin/python").symlink_to(python)
    else:
        repository.commit({".python-version": "3.99\n"})
        monkeypatch.setenv("PATH", str(pyenv.parent), prepend=":")
    run = job(EDIT, checks=[{"run": f"python3; test ! -e {repository.path}"}], limits=ONCE).run()
    assert run.evidence(1) == f"{tmp_path}/python\nThe command exited with 0."


def test_nvmrc_picks_the_node_and_lone_programs_come_without_their_folder(
    job, repository, tmp_path, monkeypatch
):
    programs = {f"nvm/versions/node/{v}/bin/node": v for v in ("v22.9.0", "v22.10.0", "v24.0.0")}
    for name, version in (programs | {"local/uv": "uv", "local/private": "private"}).items():
        (program := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        program.write_text(f"#!/bin/sh\necho {version}")
        program.chmod(0o755)
    monkeypatch.setenv("NVM_DIR", str(tmp_path / "nvm"))
    monkeypatch.setenv("PATH", str(tmp_path / "local"), prepend=":")
    repository.commit({".nvmrc": "22\n"})
    toolchains._probe.cache_clear()
    run = job(EDIT, checks=[{"run": f"node; uv; test ! -e {tmp_path}/local"}]).run()
    assert run.evidence(1) == "v22.10.0\nuv\nThe command exited with 0."
