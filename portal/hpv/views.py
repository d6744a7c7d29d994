from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from portal.accessioning.orders import note_reflex_test
from portal.accounts.models import Lab, UserRequest
from portal.accounts.roles import GET, POST, STAFF, Role, allow
from portal.audit.trail import record
from portal.cases.models import Case
from portal.hl7.models import Message
from portal.paging import page_of
from portal.reports.hpv import REFLEX_DAYS, awaiting_hpv, needing_reflex

MOST_UNFILED = 20


@allow(GET, *STAFF)
def hpv_tests(request: UserRequest) -> HttpResponse:
    pending = request.GET.get("show") == "pending"
    reflex = needing_reflex(request.user).select_related("case__patient").defer("fhir")
    refused = Message.objects.filter(status=Message.Status.REFUSED, kind="ORU^R01").exclude(case=None)
    record(request.user, "cases.listed")
    context = {
        "pending": pending,
        "page_obj": page_of(request, awaiting_hpv().select_related("patient") if pending else reflex),
        "holding": Lab.current().hold_for_hpv,
        "days": REFLEX_DAYS,
        "unfiled": refused.select_related("case").defer("body", "answer")[:MOST_UNFILED],
    }
    return render(request, "hpv/hpv.html", context)


@allow(POST, Role.ADMIN)
def reflex_ordered(request: UserRequest, pk: int) -> HttpResponse:
    case = note_reflex_test(request.user, get_object_or_404(Case, pk=pk))
    messages.success(request, f"HPV is now pending for case {case}.")
    return redirect("hpv")
