"""What a kill or a full disk leaves on a worker's host does not outlast the next job."""

import pytest

from ledger import gates
from sayso.errors import SaysoError
from workers import mirrors, scratch, sweep
from workers.git import GitFailed, git, git_line
from workers.mirrors import Mirror

pytestmark = pytest.mark.sqlite
EDIT = "echo 'PRICE = 2' > app.py"


def test_a_mirror_whose_creation_was_cut_off_is_made_again(job, monkeypatch):
    def begin(directory, *_):
        (directory / "HEAD").write_text("ref: refs/heads/main\n")
        (directory / "config.lock").touch()
        raise GitFailed("No space left on device")

    run = job(EDIT)
    with monkeypatch.context() as patch:
        patch.setattr(mirrors, "git", begin)
        assert run.run().waits_at == "escalation"
    assert run.approve().waits_at == "push"


def test_a_commit_whose_fetch_was_cut_off_is_fetched_again(job, repository):
    mirror, commit = Mirror(job(EDIT).project), repository.git("rev-parse", "HEAD")
    alone = git(repository.path, "cat-file", "commit", commit)
    git(mirror.path, "hash-object", "-t", "commit", "-w", "--stdin", stdin=alone)
    mirror.require(commit, str(repository.path))
    assert git_line(mirror.path, "show", f"{commit}:app.py") == "PRICE = 1"
    with pytest.raises(SaysoError, match="no longer exists"):
        mirror.require("1" * 40, str(repository.path))


def test_the_sweep_frees_the_disk_though_it_cannot_write_to_the_database(site, monkeypatch):
    (site.home / "scratch/node-1-1/workspace").mkdir(parents=True)
    monkeypatch.setattr(gates, "catch_up", lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        sweep.sweep()
    assert scratch.existing() == []
