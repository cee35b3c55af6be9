import pytest

from workers import changes, projects, scratch
from workers.git import _GIT, GitFailed, git, git_line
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


def accept_under_a_cap(quarantine, repository, tree, monkeypatch):
    """Every git that looks at the change has 200 MB."""
    base = repository.git("rev-parse", "HEAD")
    repository.git("branch", "result", repository.git("commit-tree", "-p", base, "-m", "x", tree))
    bundle = git(repository.path, "bundle", "create", "-", "HEAD..result")
    monkeypatch.setattr("workers.git._GIT", ["prlimit", "--as=200000000", *_GIT])
    changes.accept(quarantine, bundle, base)


@pytest.mark.sqlite
@pytest.mark.parametrize("size", [50_000_001, 250_000_000])
def test_a_change_over_50_mb_is_refused_however_small_it_packs(
    quarantine, repository, monkeypatch, size
):
    with (repository.path / "zeros").open("wb") as file:
        file.truncate(size)
    repository.git("add", "zeros")
    with pytest.raises(changes.Unusable, match="over the limit of 50 MB"):
        accept_under_a_cap(quarantine, repository, repository.git("write-tree"), monkeypatch)


@pytest.mark.sqlite
def test_a_few_folders_that_stand_for_a_billion_files_are_refused(
    quarantine, repository, monkeypatch
):
    entry = f"100644 blob {repository.git('rev-parse', 'HEAD:app.py')}"
    for _ in range(9):
        rows = "".join(f"{entry}\t{name}\n" for name in range(10))
        tree = git_line(repository.path, "mktree", stdin=rows.encode())
        entry = f"040000 tree {tree}"
    with pytest.raises(changes.Unusable, match="too many files"):
        accept_under_a_cap(quarantine, repository, tree, monkeypatch)
