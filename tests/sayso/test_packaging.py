import tomllib


def test_the_server_depends_on_everything_that_the_client_does(checkout):
    def needs(path):
        return set(tomllib.loads((checkout / path).read_text())["project"]["dependencies"])

    assert needs("client/pyproject.toml") < needs("pyproject.toml")
