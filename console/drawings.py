"""Lays a graph out from left to right, for a template to draw as SVG."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import mean

from sayso.contracts import Contract
from sayso.graphs import layers
from sayso.text import count, shorten
from workers.history import NodeHistory

_WIDTH, _HEIGHT, _ACROSS, _DOWN, _MARGIN = 168, 62, 40, 14, 8
_PITCH = _HEIGHT + _DOWN
_MOST_MARKS = 8
_KINDS = {
    "make": "maker",
    "read": "reader",
    "plan": "planner",
    "research": "researcher",
    "verify": "verifier",
    "each": "for each item",
    "join": "merge and check",
    "audit": "audit",
    "grade": "grader",
}


@dataclass(frozen=True)
class Box:
    name: str
    x: int
    y: int
    kind: str
    told: NodeHistory | None

    @property
    def label(self) -> str:
        """The end of a long name is what tells it from its neighbours."""
        return shorten(self.name[::-1], 19)[::-1]

    @property
    def state(self) -> str:
        if self.defects:
            return count(self.defects, "defect")
        return self.told.state.replace("_", " ") if self.told else ""

    @property
    def defects(self) -> int:
        """An audit passes by answering, whatever it finds, so this is shown in place of that."""
        told = self.told
        return sum(f.blocks for f in told.findings) if told and told.state == "passed" else 0

    @property
    def attempts(self) -> str:
        return count(len(self.told.made), "attempt") if self.told and self.told.made else ""

    @property
    def marks(self) -> list[str]:
        """The verdicts of its latest attempt, with failures first if there are too many."""
        given = (
            [v.verdict for v in self.told.made[-1].verdicts] if self.told and self.told.made else []
        )
        return list(given if len(given) <= _MOST_MARKS else sorted(given)[:_MOST_MARKS])


@dataclass(frozen=True)
class Line:
    path: str
    title: str
    conditional: bool


class Drawing:
    """Without `told`, it is a plan that has not started."""

    box_width, box_height = _WIDTH, _HEIGHT

    def __init__(
        self, contracts: Mapping[str, Contract], told: Mapping[str, NodeHistory] | None = None
    ) -> None:
        self._contracts = contracts
        columns = layers({name: contract.sources for name, contract in contracts.items()})
        tallest = max(map(len, columns))
        self.width = len(columns) * (_WIDTH + _ACROSS) - _ACROSS + 2 * _MARGIN
        self.height = tallest * _PITCH - _DOWN + 2 * _MARGIN
        self._boxes: dict[str, Box] = {}
        self._before: dict[str, set[str]] = {}
        self._spans: dict[int, tuple[int, int]] = {}
        """By a column's left edge, the ways just above it and just below it."""
        for number, column in enumerate(columns):
            # A short column is centred on the first screenful, however tall the tallest is.
            top = max(min(tallest, 5) - len(column), 0) * _PITCH // 2
            above = top + _MARGIN - _DOWN // 2
            self._spans[number * (_WIDTH + _ACROSS) + _MARGIN] = above, above + len(column) * _PITCH
            for row, name in enumerate(sorted(column, key=self._level_of_sources)):
                x, y = number * (_WIDTH + _ACROSS), top + row * _PITCH
                kind, sources = _KINDS[contracts[name].kind], contracts[name].sources
                self._boxes[name] = Box(
                    name, x + _MARGIN, y + _MARGIN, kind, (told or {}).get(name)
                )
                self._before[name] = set(sources).union(*(self._before[s] for s in sources))

    @property
    def boxes(self) -> list[Box]:
        return list(self._boxes.values())

    @property
    def lines(self) -> Iterator[Line]:
        """An edge that others imply is left out, unless it picks a route."""
        for name, contract in self._contracts.items():
            implied = set().union(*(self._before[source] for source in contract.sources))
            for source in contract.sources:
                tests = [
                    f"when {key} is {' or '.join(values)}"
                    for key, values in contract.when.items()
                    if key.partition(".")[0] == source
                ]
                if tests or source not in implied:
                    crossing = ", ".join([*contract.needs.get(source, ()), *tests])
                    title = f"{source} → {name}" + f": {crossing}" * bool(crossing)
                    path = self._curve(self._boxes[source], self._boxes[name])
                    yield Line(path, title, bool(tests))

    def _level_of_sources(self, name: str) -> float:
        return mean([self._boxes[source].y for source in self._contracts[name].sources] or [0])

    def _curve(self, start: Box, end: Box) -> str:
        """In each column that it passes, it takes the nearest way between or around the boxes."""
        x, y, half = start.x + _WIDTH, start.y + _HEIGHT // 2, _ACROSS // 2
        path = f"M{x} {y}"
        while (left := x + _ACROSS) < end.x:
            top, bottom = self._spans[left]
            nearest = top + round((y - top) / _PITCH) * _PITCH
            way = nearest if top < y < bottom else y
            path += f"C{x + half} {y} {x + half} {way} {left} {way}h{_WIDTH}"
            x, y = left + _WIDTH, way
        to = end.y + _HEIGHT // 2
        return f"{path}C{x + half} {y} {x + half} {to} {end.x} {to}"
