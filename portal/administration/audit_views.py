from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from portal.accounts.roles import GET, Role, allow
from portal.administration.audit_names import Names
from portal.administration.audit_search import EventFilter, readable_events
from portal.audit.models import described
from portal.cases.models import Case
from portal.cases.patients import Alias, Patient
from portal.paging import page_of
from portal.reports.blinding import blind_case_ids


@allow(GET, Role.ADMIN)
def audit_trail(request: HttpRequest) -> HttpResponse:
    found = EventFilter(request.GET, readable_events(request.user))
    page = page_of(request, found.qs)
    cases = Case.objects.in_bulk([event.case_id for event in page if event.case_id])
    patients = Patient.objects.in_bulk([event.patient_id for event in page if event.patient_id])
    merged = {event.patient_id for event in page if event.patient_id} - patients.keys()
    aliases = Alias.objects.filter(former_id__in=merged).select_related("patient")
    patients |= {alias.former_id: alias.patient for alias in aliases}
    names = Names(page)
    rows = [
        {
            "event": event,
            "target": names.target(event),
            "details": described(names.details(event)),
            "case": cases.get(event.case_id),
            "patient": patients.get(event.patient_id),
        }
        for event in page
    ]
    blind = blind_case_ids(request.user).count()
    context = {"filters": found.form, "page_obj": page, "rows": rows, "blind": blind}
    return render(request, "administration/audit.html", context)
