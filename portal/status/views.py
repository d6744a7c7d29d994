from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from portal.accounts.requests import UserRequest
from portal.accounts.roles import Role, allow
from portal.status.report import status


@require_safe
@allow(Role.ADMIN)
def status_page(request: UserRequest) -> HttpResponse:
    return render(request, "status/status.html", {"status": status(request.user)})
