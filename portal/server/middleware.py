from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import add_never_cache_headers
from django.utils.deprecation import MiddlewareMixin

from portal.refusals import as_refusal
from portal.server.zones import follow_lab_zone


class InLabTime(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> None:
        follow_lab_zone()


class PrivateByDefault(MiddlewareMixin):
    """Keeps patients' pages out of caches, so that Back shows nothing after logging out."""

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if not response.has_header("Cache-Control"):
            add_never_cache_headers(response)
        return response


class ShowRefusals(MiddlewareMixin):
    """Shows a refusal that a page did not handle itself."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        refusal = as_refusal(error)
        if refusal is None:
            return None
        return render(request, "server/refused.html", {"refusal": refusal}, status=refusal.status)
