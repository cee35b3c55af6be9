"""The tree and its proofs. They show how long the log is, and nothing of what is in it."""

from typing import Annotated

from django.http import HttpRequest, HttpResponse
from ninja import Query, Router

from console.api.replies import reply, returns, returns_bytes
from ledger import checkpoints, exports
from sayso.exports import Header, Proof

router = Router(tags=["ledger"])
Count = Annotated[int, Query(ge=0, lt=2**62)]


@router.get("/ledger/checkpoint", **returns_bytes("text/plain"))
def checkpoint(request: HttpRequest) -> HttpResponse:
    """The signed tree head, as text."""
    return HttpResponse(checkpoints.sign().note, "text/plain; charset=utf-8")


@router.get("/ledger/head", response=returns(Header))
def head(request: HttpRequest) -> HttpResponse:
    """The signed tree head, with any changes of key that lead to it."""
    return reply(exports.head()[1])


@router.get("/ledger/inclusion", response=returns(Proof))
def inclusion(request: HttpRequest, index: Count, size: Count) -> HttpResponse:
    """That the entry at `index` is in the tree of `size` entries."""
    return reply(exports.inclusion(index, size))


@router.get("/ledger/consistency", response=returns(Proof))
def consistency(request: HttpRequest, old: Count, new: Count) -> HttpResponse:
    """That the tree of `new` entries extends the tree of `old`."""
    return reply(exports.consistency(old, new))
