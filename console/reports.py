"""A run's report as a file, for its page and for the API."""

from typing import Literal

from django.http import HttpResponse
from django.template.loader import render_to_string

from workers.reports import Report

Form = Literal["md", "html"]


def download(run_id: int, form: Form) -> HttpResponse:
    report = Report(run_id)
    text = (
        report.markdown() if form == "md" else render_to_string("report.html", {"report": report})
    )
    response = HttpResponse(text, f"text/{'markdown' if form == 'md' else 'html'}; charset=utf-8")
    response["Content-Disposition"] = f'attachment; filename="run-{run_id}.{form}"'
    return response
