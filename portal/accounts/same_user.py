"""A page acts only for the user that it was drawn for.

Tabs share one login, so when a colleague logs in, a page that is still open would act under her name.
"""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import salted_hmac
from django.utils.deprecation import MiddlewareMixin

HEADER = "X-Page-User"


def key_of(request: HttpRequest) -> str:
    """Unlike an id, it differs from lab to lab, so a browser can keep a reader's unsaved work under it."""
    user = getattr(request, "user", None)
    return salted_hmac(HEADER, str(user.pk)).hexdigest() if user and user.is_authenticated else ""


def page_user(request: HttpRequest) -> dict[str, str]:
    return {"page_user": key_of(request)}


class RefuseAnotherUsersPage(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        drawn_for = request.headers.get(HEADER)
        if not drawn_for or key_of(request) in ("", drawn_for):
            return None
        detail = "Someone else has logged in in this browser. Log in again as yourself."
        return JsonResponse({"detail": detail, "code": "other_user"}, status=401)
