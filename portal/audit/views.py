from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from portal.accounts.roles import Role, allow
from portal.audit.models import Event
from portal.audit.search import EventFilter
from portal.cases.models import Case, Patient
from portal.forms import page_of


@require_safe
@allow(Role.ADMIN)
def audit_trail(request: HttpRequest) -> HttpResponse:
    found = EventFilter(request.GET, Event.objects.all())
    page = page_of(request, found.qs)
    cases = Case.objects.in_bulk([event.case_id for event in page if event.case_id])
    patients = Patient.objects.in_bulk([event.patient_id for event in page if event.patient_id])
    rows = [(event, cases.get(event.case_id), patients.get(event.patient_id)) for event in page]
    return render(request, "audit/trail.html", {"filters": found.form, "page_obj": page, "rows": rows})
