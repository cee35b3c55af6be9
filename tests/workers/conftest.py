import pytest

from tests.support import graphs


@pytest.fixture
def graph(job):
    """Submits a graph, approves its plan if it must, and runs it as far as it goes."""

    def submit(source, scripts=None, **more):
        run = job(*graphs.scripts(scripts or {}), **source | more)
        return run.approve() if run.state == "waiting" else run.run()

    return submit
