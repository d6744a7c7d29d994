from django.http import FileResponse, Http404, HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import redirect, render

from portal.accounts.roles import GET, STAFF, allow
from portal.manual import pages


@allow(GET, *STAFF)
def start(request: HttpRequest) -> HttpResponseBase:
    return redirect("help-page", "docs/lab/first-case.md")


@allow(GET, *STAFF)
def help_page(request: HttpRequest, path: str) -> HttpResponseBase:
    if path not in pages.files():
        raise Http404
    if not path.endswith(".md"):
        return FileResponse(pages.files()[path].open("rb"))
    return render(request, "manual/page.html", {"page": pages.page(path), "contents": pages.contents()})
