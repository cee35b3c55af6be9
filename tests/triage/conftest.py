import json

import pytest

from tests.support import github as stand_in
from workers.git import git


@pytest.fixture
def github(monkeypatch):
    with stand_in.serve() as server:
        monkeypatch.setenv("SAYSO_GITHUB_URL", server.url)
        monkeypatch.setenv("SAYSO_GITHUB_TOKEN", stand_in.TOKEN)
        monkeypatch.setattr("workers.github._PAUSES", (0, 0))
        yield server


@pytest.fixture
def origin(repository, tmp_path):
    """The repository as GitHub has it."""
    git(tmp_path, "clone", "--quiet", "--bare", str(repository.path), "origin.git")
    repository.git("remote", "add", "origin", str(tmp_path / "origin.git"))
    return tmp_path / "origin.git"


@pytest.fixture
def shop(site, repository, tmp_path):
    """Adds the project. Afterwards, the ledger verifies, and so does its export."""
    from ledger import audit
    from tests.support import files
    from tests.support.repositories import write_runner
    from workers import projections, projects

    def add(maker="true", checks=(), github=None, **terms):
        runner = write_runner(tmp_path / "runner", maker)
        project = projects.draft("shop", str(repository.path), str(runner))
        (tmp_path / "triage.yaml").write_text(json.dumps(terms))
        options = {"check": checks, "github": github, "triage": tmp_path / "triage.yaml"}
        projects.configure(project, options)
        return projects.save(project, actor="operator")

    yield add
    audit.verify(projections.verify)
    files.verify(files.export())
