"""Closing the pages whose rows and counts depend on the result of a case that is being read blind."""

from collections.abc import Callable
from functools import wraps

from django.http import HttpResponse
from django.shortcuts import render

from portal.accounts.models import UserRequest
from portal.refusals import Conflict
from portal.reports.blinding import figures_withheld_from

WITHHELD = (
    "This is withheld until you have given your second opinion, since it could give that case’s result away."
)
View = Callable[[UserRequest], HttpResponse]


def check_not_withheld(user: object) -> None:
    if figures_withheld_from(user):
        raise Conflict(WITHHELD, code="not_now")


def closed_while_blind(view: View) -> View:
    @wraps(view)
    def checked(request: UserRequest) -> HttpResponse:
        if figures_withheld_from(request.user):
            return render(request, "quality/withheld.html", {"why": WITHHELD})
        return view(request)

    return checked
