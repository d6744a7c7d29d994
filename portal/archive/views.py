from django.db.models import OuterRef, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from annotations.models import Subject
from portal.accessioning.refused_files import count_left_out
from portal.accounts.roles import GET, STAFF, TRAINERS, allow, has_role
from portal.archive import importing
from portal.audit.trail import record
from portal.paging import page_of


@allow(GET, *STAFF)
def archive_page(request: HttpRequest) -> HttpResponse:
    side = Subject.objects.filter(key=OuterRef("patient__subject_key")).values("split")
    page = page_of(request, importing.archive_cases().annotate(side=Subquery(side)))
    left_out = count_left_out(page)
    record(request.user, "cases.listed")
    context = {
        "page_obj": page,
        "rows": [(case, left_out[case.pk]) for case in page],
        "progress": importing.progress_of_archive(),
        "uses": importing.USES,
        "may_train": has_role(request.user, *TRAINERS),
    }
    return render(request, "archive/archive.html", context)
