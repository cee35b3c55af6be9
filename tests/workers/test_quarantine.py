import pytest

from workers import projects, scratch
from workers.git import GitFailed, git, git_line
from workers.mirrors import Mirror
from workers.quarantine import Quarantine


@pytest.fixture
def quarantine(site, repository):
    mirror = Mirror(projects.draft("shop", str(repository.path), "claude"))
    mirror.head()
    with scratch.directory("test") as root:
        yield Quarantine(root, mirror)


def test_a_tree_that_would_write_into_dot_git_is_not_taken_in(quarantine, repository):
    blob = repository.git("rev-parse", "HEAD:app.py")
    entry = b"100644 .git\0" + bytes.fromhex(blob)
    tree = git_line(
        repository.path, "hash-object", "-w", "--literally", "-t", "tree", "--stdin", stdin=entry
    )
    repository.git(
        "update-ref",
        "refs/heads/result",
        repository.git("commit-tree", "-p", "HEAD", "-m", "x", tree),
    )
    with pytest.raises(GitFailed, match="hasDotgit"):
        quarantine.receive(git(repository.path, "bundle", "create", "-", "HEAD..result"))


def test_a_push_never_moves_a_branch_backwards(site, repository, request):
    old, new = repository.git("rev-parse", "HEAD"), repository.commit({"a": "b"})
    repository.git("branch", "work")
    with pytest.raises(GitFailed, match="does not build on"):
        request.getfixturevalue("quarantine").push(str(repository.path), old, "work", new)
    assert repository.branches()["work"] == new
