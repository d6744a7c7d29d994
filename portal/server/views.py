from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views import defaults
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


# What goes wrong outside any view must reach an API client in the API's shape too.


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    answer = _for_api(
        request, 400, "bad_request", "The request is too large, or its host name is not known here."
    )
    return answer or defaults.bad_request(request, exception)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _for_api(request, 404, "not_found", "Not found.") or defaults.page_not_found(request, exception)


def server_error(request: HttpRequest) -> HttpResponse:
    answer = _for_api(request, 500, "server_error", "The server failed. Its log has the cause.")
    return answer or defaults.server_error(request)


def _for_api(request: HttpRequest, status: int, code: str, detail: str) -> JsonResponse | None:
    if not request.path.startswith("/api/"):
        return None
    return JsonResponse({"detail": detail, "code": code}, status=status)
