"""Values from a query string, and pages that cost the same however deep they are."""

from collections.abc import Iterable
from typing import TypeVar

from django.db.models import Model, QuerySet
from django.http import HttpRequest

from sayso.errors import BadInput

Row = TypeVar("Row", bound=Model)
PAGE = 50


def number(request: HttpRequest, name: str) -> int | None:
    value = request.GET.get(name)
    if value and not (value.isdecimal() and len(value) < 19):
        raise BadInput(f"`{name}` must be a whole number.")
    return int(value) if value else None


def newest(request: HttpRequest, rows: QuerySet[Row]) -> tuple[list[Row], int | None]:
    """One page, newest first, and the `before` of the next if there is one."""
    if (before := number(request, "before")) is not None:
        rows = rows.filter(pk__lt=before)
    page = list(rows.order_by("-pk")[: PAGE + 1])
    return page[:PAGE], page[PAGE - 1].pk if len(page) > PAGE else None


def filters(request: HttpRequest, names: Iterable[str]) -> dict[str, str]:
    """Those of them that are given."""
    given = {name: text for name in names if (text := request.GET.get(name, "").strip())}
    for name, text in given.items():
        if "\0" in text or len(text) > 2000:
            raise BadInput(f"`{name}` must be at most 2,000 characters, with no NUL.")
    return given
