import tomllib

import pytest


@pytest.fixture
def projects(checkout):
    paths = ("client/pyproject.toml", "pyproject.toml")
    return [tomllib.loads((checkout / path).read_text())["project"] for path in paths]


def test_the_server_depends_on_everything_that_the_client_does(projects):
    client, server = projects
    assert set(client["dependencies"]) < set(server["dependencies"])


def test_the_server_offers_the_same_extras(projects):
    client, server = (project["optional-dependencies"] for project in projects)
    assert client == {name: needs for name, needs in server.items() if name != "dev"}
