"""The HTTP API's calls about a run's report and rubric."""

from sayso.api import Api
from sayso.wire import FileRequest, GateView


class GraphApi(Api):
    def report(self, run_id: int, form: str) -> bytes:
        return self._call(bytes, "GET", f"/runs/{run_id}/report.{form}")

    def propose_rubric(self, run_id: int, request: FileRequest) -> GateView:
        return self._call(GateView, "POST", f"/runs/{run_id}/rubric", request)
