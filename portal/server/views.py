import sys

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.views import defaults
from django.views.decorators.http import require_safe

from annotations.storage.disk import draft_of
from portal.server.models import SecretKey
from portal.server.outages import UNKNOWN, outage_behind

PROBE_BYTES = 256 * 1024


@login_not_required
@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    try:
        SecretKey.objects.exists()
    except DatabaseError:
        return JsonResponse({"status": "The database cannot be reached."}, status=503)
    try:
        with draft_of([bytes(PROBE_BYTES)], settings.FILE_UPLOAD_TEMP_DIR):
            return JsonResponse({"status": "ok"})
    except OSError:
        return JsonResponse({"status": "The data folder's disk is full, or cannot be written."}, status=503)


# What goes wrong outside any view must reach an API client in the API's shape too.


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if outage_behind(exception) != UNKNOWN:  # Django blames the client for a session that it cannot save.
        return server_error(request)
    answer = _for_api(
        request, 400, "bad_request", "The request is too large, or its host name is not known here."
    )
    return answer or defaults.bad_request(request, exception)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _for_api(request, 404, "not_found", "Not found.") or defaults.page_not_found(request, exception)


def server_error(request: HttpRequest) -> HttpResponse:
    outage = outage_behind(sys.exception())
    # Rendered without the request, whose user would have to be fetched from the database.
    return _for_api(request, *outage) or HttpResponse(
        render_to_string("500.html", {"outage": outage}), status=outage.status
    )


def _for_api(request: HttpRequest, status: int, code: str, detail: str) -> JsonResponse | None:
    if not request.path.startswith("/api/"):
        return None
    return JsonResponse({"detail": detail, "code": code}, status=status)
