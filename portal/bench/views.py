from pathlib import Path

from django.conf import settings
from django.contrib import messages
from django.db import transaction
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from diagnosis.imaging.reading import decode
from portal.accessioning.orders import case_numbered, find_case
from portal.accounts.models import User, UserRequest
from portal.accounts.roles import GET, GET_OR_POST, POST, READERS, STAFF, allow
from portal.audit.trail import record
from portal.bench import benches, forms, pictures, sittings, watch
from portal.bench.models import Bench, Preferences, UnfiledPicture
from portal.bench.serializers import ObjectiveSerializer
from portal.cases.models import Case
from portal.cases.tiles import as_jpeg
from portal.forms import form_page, posted
from portal.paging import page_of
from portal.refusals import Refused
from portal.review.views import case_page

COOKIE, COOKIE_SECONDS = "bench", 365 * 24 * 60 * 60
UNFILED_A_PAGE = 12
PREVIEW_PIXELS = 640


def _here(request: HttpRequest) -> Bench | None:
    """The bench that this computer stands at."""
    return Bench.objects.filter(pk=request.get_signed_cookie(COOKIE, "0") or 0).first()


@allow(GET_OR_POST, *READERS)
def barcode(request: UserRequest) -> HttpResponse:
    if bench := _here(request):
        sittings.leave(request.user, bench=bench)
    form = forms.BarcodeForm(posted(request), bench)

    def open_case() -> HttpResponse:
        case, chosen = _to_read(form.cleaned_data["accession"]), form.cleaned_data["bench"]
        if chosen == forms.NEW_BENCH:
            chosen = str(benches.add_bench(request.user).pk)
        response = redirect("bench-case", case.pk)
        response.set_signed_cookie(
            COOKIE,
            chosen or "0",
            max_age=COOKIE_SECONDS,
            httponly=True,
            samesite="Lax",
            secure=settings.SESSION_COOKIE_SECURE,
        )
        return response

    unfiled = UnfiledPicture.objects.count()
    return form_page(request, form, open_case, "bench/barcode.html", bench=bench, unfiled=unfiled)


def _to_read(accession: str) -> Case:
    case = find_case(accession)
    if case is None:
        raise Refused(
            f"No case has the accession number {accession}. Check the label. If it has no order yet, "
            "a lab admin can enter one."
        )
    pictures.check_readable(case)
    return case


@allow(GET, *READERS)
def bench_case(request: UserRequest, pk: int) -> HttpResponse:
    bench = _here(request)
    last = bench and sittings.latest_sitting(bench)
    return case_page(
        request,
        pk,
        "bench/case.html",
        at_bench=True,
        bench=bench,
        objectives=ObjectiveSerializer(bench.objectives.all() if bench else [], many=True).data,
        objective=last.objective_id if last else None,
    )


def wants_barcode(user: User, at_bench: bool) -> bool:
    choices = Preferences.AfterSigning
    kept = Preferences.objects.filter(reader=user).first() or Preferences()
    return at_bench if kept.after_signing == choices.AS_OPENED else kept.after_signing == choices.BARCODE


@allow(GET_OR_POST, *READERS)
def preferences(request: UserRequest) -> HttpResponse:
    kept = Preferences.objects.filter(reader=request.user).first()
    form = forms.PreferencesForm(posted(request), instance=kept)

    def save() -> HttpResponse:
        Preferences.objects.update_or_create(reader=request.user, defaults=form.cleaned_data)
        messages.success(request, "Your preferences are saved.")
        return redirect("preferences")

    return form_page(request, form, save, title="Preferences")


@allow(GET_OR_POST, *STAFF)
def bench_settings(request: UserRequest, pk: int) -> HttpResponse:
    bench = get_object_or_404(Bench, pk=pk)
    form = forms.BenchForm(posted(request), instance=Bench.objects.get(pk=pk))
    objectives = forms.Objectives(posted(request), instance=bench)

    @transaction.atomic
    def save() -> HttpResponse:
        if not objectives.is_valid():
            raise Refused("Nothing is saved yet. Put the objectives right.")
        benches.change_bench(request.user, bench, **form.changes)
        for row in objectives:
            if row.cleaned_data.get("DELETE"):
                benches.remove_objective(request.user, row.instance)
            elif row.has_changed():
                values = {name: row.changes[name] for name in forms.OBJECTIVE_FIELDS if name in row.changes}
                benches.save_objective(request.user, bench, row.instance.pk, **values)
        messages.success(request, "The bench is saved.")
        return redirect(bench)

    address = request.build_absolute_uri("/").rstrip("/")
    context = {"title": f"Set up {bench}", "bench": bench, "objectives": objectives, "address": address}
    back = reverse("bench") if request.user.is_reader else ""
    return form_page(request, form, save, "bench/settings.html", back=back, **context)


@allow(POST, *STAFF)
def forget_folder(request: UserRequest, pk: int) -> HttpResponse:
    benches.change_bench(request.user, bench := get_object_or_404(Bench, pk=pk), watched="")
    return redirect(bench)


@allow(GET, *STAFF)
def watcher_script(request: UserRequest) -> FileResponse:
    return FileResponse(Path(watch.__file__).open("rb"), as_attachment=True, filename="cytodesk-watch.py")


@allow(GET, *STAFF)
def unfiled(request: UserRequest) -> HttpResponse:
    page = page_of(request, UnfiledPicture.objects.select_related("bench"), UNFILED_A_PAGE)
    rows = [(picture, pictures.candidates(picture)) for picture in page]
    record(request.user, "cases.listed", ids=sorted({case.pk for _, cases in rows for case in cases}))
    return render(request, "bench/unfiled.html", {"page_obj": page, "rows": rows})


@allow(GET, *STAFF)
def unfiled_preview(request: UserRequest, pk: int) -> HttpResponse:
    picture = decode(pictures.read(get_object_or_404(UnfiledPicture, pk=pk))).image
    picture.thumbnail((PREVIEW_PIXELS, PREVIEW_PIXELS))
    return HttpResponse(as_jpeg(picture), content_type="image/jpeg")


@allow(POST, *STAFF)
def settle_picture(request: UserRequest, pk: int) -> HttpResponse:
    try:
        if (picture := UnfiledPicture.objects.filter(pk=pk).first()) is None:
            raise Refused("Someone has dealt with this picture already.")
        case = None if "discard" in request.POST else case_numbered(request.POST.get("accession", "").strip())
        pictures.settle(request.user, picture, case)
    except Refused as refusal:
        messages.error(request, str(refusal))
    else:
        done = f"filed under {case}, of {case.patient}" if case else "discarded"
        messages.success(request, f"{picture.name} is {done}.")
    return redirect("unfiled-pictures")
