from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe

from portal.accounts.models import Lab


@login_not_required
@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    try:
        Lab.current()
    except DatabaseError:
        return JsonResponse({"status": "The database cannot be reached."}, status=503)
    return JsonResponse({"status": "ok"})
