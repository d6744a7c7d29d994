from collections.abc import Callable
from typing import Any

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.cache import patch_cache_control, patch_vary_headers

from annotations.models import Image
from annotations.review.reviewing import unsettled
from diagnosis.results import MAX_MICRONS_PER_PIXEL, MIN_MICRONS_PER_PIXEL
from portal.accounts.models import UserRequest
from portal.accounts.roles import GET, READERS, STAFF, Role, allow
from portal.audit.trail import record
from portal.cases.models import Case
from portal.cases.tiles import CELL_TILE_MICRONS, NoSuchTile
from portal.reports.blinding import is_blind, readable_reports
from portal.reports.history import last_results
from portal.review.galleries import facts_of
from portal.review.labels import labels_on_offer
from portal.review.visibility import Visibility

BROWSER_KEEPS_SECONDS = 3600


@allow(GET, *STAFF)
def review(request: UserRequest, pk: int) -> HttpResponse:
    return case_page(request, pk, "review/case.html")


def case_page(request: UserRequest, pk: int, template: str, **context: Any) -> HttpResponse:
    case = get_object_or_404(Case.objects.visible_to(request.user).select_related("patient"), pk=pk)
    blind = is_blind(request.user, case)
    record(request.user, "case.viewed", case, blind=blind)
    return _desk(
        request,
        template,
        **context,
        facts=facts_of(case),
        report=readable_reports(request.user).filter(case=case).defer("fhir").first(),
        case=case,
        blind=blind,
        age=case.age,
        earlier=last_results(case, request.user),
    )


@allow(GET, *READERS)
def teach(request: UserRequest) -> HttpResponse:
    return _desk(request, "review/teach.html")


@allow(GET, Role.PATHOLOGIST)
def settle(request: UserRequest) -> HttpResponse:
    return _desk(
        request, "review/settle.html", waiting=unsettled(Visibility(request.user).open_images()).count()
    )


@allow(GET, *STAFF)
def picture(request: UserRequest, pk: int, draw: Callable[..., bytes], **place: int) -> HttpResponse:
    images = Image.objects.all() if request.user.is_admin else Visibility(request.user).filed_images()
    image = get_object_or_404(images, pk=pk)
    try:
        response = HttpResponse(draw(image, **place), content_type="image/jpeg")
    except NoSuchTile:
        raise Http404 from None
    patch_cache_control(response, private=True, max_age=BROWSER_KEEPS_SECONDS)
    patch_vary_headers(response, ["Cookie"])
    return response


def _desk(request: UserRequest, template: str, **context: Any) -> HttpResponse:
    shared = {
        "labels": labels_on_offer(),
        "tile_microns": CELL_TILE_MICRONS,
        "least_scale": MIN_MICRONS_PER_PIXEL,
        "most_scale": MAX_MICRONS_PER_PIXEL,
    }
    return render(request, template, shared | context)
