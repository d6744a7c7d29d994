from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotations.review.counting import count_up_to
from portal.accessioning.orders import note_reflex_test
from portal.accounts.models import Lab, UserRequest
from portal.accounts.roles import GET, POST, STAFF, Role, allow
from portal.audit.trail import record
from portal.cases.models import Case, UnfiledHpv
from portal.cases.unfiled_hpv import cases_concerned, concerns
from portal.hl7.models import Message
from portal.hl7.unfiled import unfiled_results
from portal.paging import COUNTED, page_of
from portal.reports.hpv import REFLEX_DAYS, awaiting_hpv, needing_reflex


@allow(GET, *STAFF)
def hpv_tests(request: UserRequest) -> HttpResponse:
    tabs: dict[str, QuerySet[Any]] = {
        "reflex": needing_reflex(request.user).select_related("case__patient").defer("fhir"),
        "pending": awaiting_hpv().select_related("patient"),
        "unfiled": unfiled_results().select_related("patient").defer("body", "answer").order_by("id"),
    }
    tab = show if (show := request.GET.get("show", "")) in tabs else "reflex"
    page = page_of(request, tabs[tab])
    record(request.user, "cases.listed")
    context = {
        "tab": tab,
        "pending": tab == "pending",
        "page_obj": page,
        "holding": Lab.current().hold_for_hpv,
        "days": REFLEX_DAYS,
        "unfiled_count": count_up_to(COUNTED, tabs["unfiled"]),
        "unfiled": _with_cases(list(page)) if tab == "unfiled" else [],
    }
    return render(request, "hpv/hpv.html", context)


def _with_cases(results: list[Message]) -> list[tuple[Message, list[Case]]]:
    rows = list(UnfiledHpv.objects.filter(message__in=[result.pk for result in results]))
    cases = cases_concerned(rows)
    return [
        (
            result,
            [case for case in cases if any(row.message == result.pk and concerns(row, case) for row in rows)],
        )
        for result in results
    ]


@allow(POST, Role.ADMIN)
def reflex_ordered(request: UserRequest, pk: int) -> HttpResponse:
    case = note_reflex_test(request.user, get_object_or_404(Case, pk=pk))
    messages.success(request, f"HPV is now pending for case {case}.")
    return redirect("hpv")
