"""Every test that needs one gets its own copy of a real, migrated database, guards and all."""

import itertools
import os
import shutil
import sys
import tempfile
from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path

import django
import pytest
from hypothesis import settings as hypothesis

from tests.support import services
from tests.support.site import PASSWORD, Site

hypothesis.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.load_profile("seeded")
_PEOPLE = {"ana": "admin", "ben": "approver", "cy": "approver", "audrey": "auditor"}
# No test may meet this machine's own installation, or its sign-in to any model.
_NOT_OURS = (
    "SAYSO_",
    "REDIS_URL",
    "ANTHROPIC_",
    "CLAUDE",
    "OPENAI_",
    "CODEX_",
    "GEMINI_",
    "GOOGLE_",
    "CURSOR_",
)
_numbers = itertools.count()


def pytest_addoption(parser):
    parser.addoption("--database", choices=["sqlite", "postgres"], default="sqlite")


def pytest_configure(config):
    for name in [name for name in os.environ if name.startswith(_NOT_OURS)]:
        del os.environ[name]
    unused = tempfile.TemporaryDirectory(prefix="sayso-tests-")
    config.add_cleanup(unused.cleanup)
    on_postgres = config.option.database == "postgres"
    os.environ.update(
        SAYSO_HOME=f"{unused.name}/home",
        XDG_CONFIG_HOME=f"{unused.name}/config",
        CODEX_HOME=f"{unused.name}/codex",
        DATABASE_URL="postgresql://sayso_web@127.0.0.1/unused" if on_postgres else "",
        DJANGO_SETTINGS_MODULE="console.settings",
        # Playwright keeps an event loop running in the thread that the tests use.
        DJANGO_ALLOW_ASYNC_UNSAFE="true",
    )
    django.setup()
    del os.environ["DJANGO_SETTINGS_MODULE"]


def pytest_collection_modifyitems(config, items):
    """Between them, the two passes run every test but those of `make test-more-clis`."""
    on_postgres = config.option.database == "postgres"

    def belongs(item):
        if item.get_closest_marker("more_clis"):
            return config.option.markexpr == "more_clis"
        if item.get_closest_marker("postgres"):
            return on_postgres
        repeats = "postgres" in item.fixturenames and not item.get_closest_marker("sqlite")
        return repeats or not on_postgres

    config.hook.pytest_deselected(items=[item for item in items if not belongs(item)])
    items[:] = filter(belongs, items)


@pytest.fixture(scope="session")
def postgres(pytestconfig):
    wanted = pytestconfig.option.database == "postgres"
    with services.postgres() if wanted else nullcontext() as server:
        yield server


def _new_site(root, postgres, template="template1"):
    name = f"sayso_{next(_numbers)}"
    if postgres:
        postgres.run(f"CREATE DATABASE {name} OWNER sayso_owner TEMPLATE {template}")
    return Site(root, postgres, name)


@pytest.fixture(scope="session")
def _template(postgres, tmp_path_factory, django_db_blocker):
    from django.db import connection

    from ledger import agents, log, people, signing
    from workers import nudges

    # No worker listens to this process. The journeys cover the nudges, with real ones.
    log.committed.disconnect(nudges.on_commit)
    django_db_blocker.unblock()
    site = _new_site(tmp_path_factory.mktemp("template"), postgres)
    site.migrate()
    site.attach()
    signing.start_log()
    users = [people.add_user(n, role, PASSWORD, actor="operator") for n, role in _PEOPLE.items()]
    site.tokens = {n: agents.add_agent(n, users[0], actor="operator") for n in ("bot", "other")}
    connection.close()
    return site


@pytest.fixture
def new_site(postgres, tmp_path_factory):
    """Makes sites at which nothing has run yet."""
    return lambda: _new_site(tmp_path_factory.mktemp("site"), postgres)


@pytest.fixture
def empty_site(postgres, tmp_path):
    return _new_site(tmp_path, postgres)


@pytest.fixture
def site(_template, postgres, tmp_path):
    """The admin ana, the approvers ben and cy, the auditor audrey, and ana's two agents."""
    from django.core.cache import cache
    from django.db import connection

    site = _new_site(tmp_path, postgres, _template.database)
    site.tokens = _template.tokens
    shutil.copytree(_template.home, site.home)
    site.attach()
    cache.clear()
    yield site
    connection.close()
    if postgres:
        postgres.run(f"DROP DATABASE {site.database} WITH (FORCE)")


@pytest.fixture
def signed_in(site):
    from django.contrib.auth import get_user_model
    from django.test import Client

    def sign_in(name, **options):
        client = Client(**options)
        client.force_login(get_user_model().objects.get(username=name))
        return client

    return sign_in


@pytest.fixture
def verified(site):
    """Afterwards, the ledger verifies, and so does its export."""
    from ledger import audit
    from tests.support import files

    yield
    audit.verify()
    files.verify(files.export())


@pytest.fixture
def later(time_machine):
    """Moves this process's clock on."""
    from django.utils import timezone

    return lambda **span: time_machine.move_to(timezone.now() + timedelta(**span))


@pytest.fixture
def repository(tmp_path):
    from tests.support.repositories import Repository

    return Repository(tmp_path / "shop")


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).parent.parent


@pytest.fixture
def job(site, repository):
    """Submits a contract whose maker is the given shell script. Afterwards, the ledger verifies."""
    from ledger import audit, trust
    from tests.support.jobs import Job
    from workers import projections

    yield lambda *scripts, **contract: Job(repository, *scripts, **contract)
    if not trust.alarm():
        audit.verify(projections.verify)


@pytest.fixture
def model(site, monkeypatch):
    """The mock model, with a dummy key, as every provider of this process and of the site's."""
    from tests.support import mock_model

    with mock_model.serve() as server:
        addresses = ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL")
        keys = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY")
        env = dict.fromkeys(addresses, f"http://{server.address}") | dict.fromkeys(
            keys, mock_model.KEY
        )
        env["PATH"] = f"{sys.prefix}/clis/node_modules/.bin:{os.environ['PATH']}"
        site.env |= env
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        yield server
