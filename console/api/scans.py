from django.http import HttpResponse
from ninja import Router

from console.api.replies import AgentRequest, reply, returns
from ledger import agents
from sayso.errors import NotFound
from sayso.scans import ScanRequest, ScanView
from workers import projects
from workers.models import Scan
from workers.triage import scans

router = Router(tags=["triage"])


def _view(request: AgentRequest, scan: Scan) -> ScanView:
    url = request.build_absolute_uri("/inbox/")
    return ScanView(id=str(scan.pk), project=scan.project.name, url=url, survey=scan.survey)


@router.post("/scans", response=returns(ScanView, 202))
def start_scan(request: AgentRequest, body: ScanRequest) -> HttpResponse:
    """Scan a project now, or join the scan that is under way. A token needs the kind `push`."""
    by = agents.requester(request.auth, "push")
    return reply(_view(request, scans.request(projects.find(body.project), actor=by.actor)), 202)


@router.get("/scans/{int:scan_id}", response=returns(ScanView))
def get_scan(request: AgentRequest, scan_id: int) -> HttpResponse:
    """Its counts, and which sources could be read. What was found is only in the inbox."""
    agents.requester(request.auth, "push")
    if scan := Scan.objects.filter(pk=scan_id).first():
        return reply(_view(request, scan))
    raise NotFound(f"There is no scan {scan_id}.")
