"""The HTTP API's calls about runs. None is retried, since a submission is not idempotent."""

from typing import TypeVar

from pydantic import BaseModel

from sayso.connections import WAIT, Blocking, finish
from sayso.routing import Plan
from sayso.run_wire import BatchRequest, FileRequest, RunRequest, RunSummary, RunView
from sayso.scans import ScanRequest, ScanView
from sayso.wire import GateView

Reply = TypeVar("Reply")


class Api:
    def __init__(self) -> None:
        self._connection = Blocking()

    def plan(self, request: RunRequest) -> Plan:
        return self._call(Plan, "POST", "/plans", request)

    def submit(self, request: BatchRequest) -> list[RunView]:
        return self._call(list[RunView], "POST", "/batches", request)

    def bundle(self, run_id: int) -> bytes:
        return self._call(bytes, "GET", f"/runs/{run_id}/bundle")

    def runs(self) -> list[RunSummary]:
        return self._call(list[RunSummary], "GET", "/runs")

    def run(self, run_id: int | str, *, after: int | None = None) -> RunView:
        """With `after`, waits a while for the run to move past that cursor."""
        query = "" if after is None else f"?after={after}&wait={WAIT}"
        return self._call(RunView, "GET", f"/runs/{run_id}{query}")

    def report(self, run_id: int, form: str) -> bytes:
        return self._call(bytes, "GET", f"/runs/{run_id}/report.{form}")

    def propose_rubric(self, run_id: int, request: FileRequest) -> GateView:
        return self._call(GateView, "POST", f"/runs/{run_id}/rubric", request)

    def start_scan(self, request: ScanRequest) -> ScanView:
        return self._call(ScanView, "POST", "/scans", request)

    def scan(self, scan_id: str) -> ScanView:
        return self._call(ScanView, "GET", f"/scans/{scan_id}")

    def _call(
        self, reply: type[Reply], method: str, path: str, body: BaseModel | None = None
    ) -> Reply:
        return finish(self._connection.call(reply, method, path, body))
