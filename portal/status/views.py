from django.http import HttpResponse
from django.shortcuts import render

from portal.accounts.models import UserRequest
from portal.accounts.roles import GET, Role, allow
from portal.status.report import status


@allow(GET, Role.ADMIN)
def status_page(request: UserRequest) -> HttpResponse:
    return render(request, "status/status.html", {"status": status(request.user)})
