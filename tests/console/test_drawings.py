import re

import pytest

from console.drawings import Drawing
from sayso import routing
from sayso.policy import Policy
from tests.support.graphs import EXAMPLES


@pytest.mark.parametrize("name", ["repair", "nested"])
def test_an_edge_goes_around_the_nodes_that_it_passes(name):
    source = (EXAMPLES / f"{name}.yaml").read_text()
    drawing = Drawing(routing.plan("g.yaml", source, Policy(), routing.Defaults()).graph.nodes)
    passes = [p for line in drawing.lines for p in re.findall(r"(\d+) (\d+)h", line.path)]
    assert passes
    for x, y in (map(int, each) for each in passes):
        assert 0 < y < drawing.height
        assert not [b for b in drawing.boxes if b.x == x and 0 <= y - b.y <= drawing.box_height]
