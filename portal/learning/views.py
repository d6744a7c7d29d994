from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotations.analysis.versions import has_older_starter, live_version
from annotations.errors import Refused
from annotations.exchange.importing import Outdated
from annotations.learning import promotion, runs
from annotations.learning.snapshots import leave_out
from annotations.models import ModelVersion, Promotion, Snapshot, Study, TrainingRun
from diagnosis import methods
from portal.accounts.models import User, user_of
from portal.accounts.roles import GET, POST, STAFF, TRAINERS, Role, allow, has_role
from portal.learning import figures, previews, retraining, training_data
from portal.learning.forms import ConfirmImportForm, ImportForm, LabelForm, MethodForm, ReasonForm
from portal.learning.overview import overview
from portal.learning.serializers import visible_differences
from portal.learning.steps import first_steps
from portal.review import decisions

ROWS = 10


@allow(GET, *STAFF)
def models_page(request: HttpRequest) -> HttpResponse:
    live = live_version()
    counted = overview(live, request.user)
    history = list(Promotion.objects.select_related("model", "replaced")[:ROWS])
    people = User.objects.in_bulk([change.reader for change in history])
    all_runs = TrainingRun.objects.select_related("candidate", "snapshot")
    context = {
        "live": live,
        "live_title": methods.TITLES[live.method],
        "new_starter": has_older_starter(live),
        "previous": promotion.previous_version(live),
        "rolled_back": promotion.rolled_back(),
        "outdated": counted.outdated,
        "confirmed": counted.confirmed,
        "new": counted.new,
        "counted_at": counted.counted_at,
        "refit_offered": counted.new.number >= runs.REFIT_AFTER_CELLS,
        "refit_after": runs.REFIT_AFTER_CELLS,
        "unsettled": counted.unsettled,
        "mixes_public_sets": bool(settings.PUBLIC_SETS),
        "active": all_runs.filter(active=True).first(),
        "page_obj": Paginator(all_runs, ROWS).get_page(request.GET.get("page")),
        "history": [(change, people.get(change.reader, "Command line")) for change in history],
        "agreement": figures.agreement_chart(counted.weeks),
        "devices": counted.devices,
        "steps": [] if live.validated else first_steps(live),
        "tracking": counted.tracking,
        "studies": Study.objects.select_related("model", "approval__signer")[:ROWS],
    }
    return _page(request, "learning/models.html", context)


@allow(POST, *TRAINERS)
def start_training(request: HttpRequest, kind: str) -> HttpResponse:
    form = MethodForm(request.POST)
    with _shown_as_message(request):
        if not form.is_valid():
            raise Refused("Choose one of the listed methods.")
        run = retraining.start_training(request.user, kind, **form.cleaned_data)
        return redirect("training-run", run.pk)
    return redirect("models")


@allow(GET, *STAFF)
def run_page(request: HttpRequest, pk: int) -> HttpResponse:
    run = get_object_or_404(TrainingRun, pk=pk)
    if run.kind == TrainingRun.Kind.STUDY and run.study and not run.active:
        return redirect("study", run.study.pk)
    return _run_page(request, run, ReasonForm())


@allow(POST, *TRAINERS)
def cancel_training(request: HttpRequest, pk: int) -> HttpResponse:
    with _shown_as_message(request):
        retraining.cancel_training(request.user, get_object_or_404(TrainingRun, pk=pk))
    return redirect("training-run", pk)


@allow(POST, Role.PATHOLOGIST)
def promote(request: HttpRequest, pk: int) -> HttpResponse:
    run, form = get_object_or_404(TrainingRun, pk=pk), ReasonForm(request.POST)
    if form.is_valid():
        with _shown_as_message(request):
            change = retraining.promote(request.user, run, form.cleaned_data["reason"])
            messages.success(request, f"{change.model} is live. It reads every image from now on.")
            return redirect("models")
    return _run_page(request, run, form)


@allow(POST, Role.PATHOLOGIST)
def roll_back(request: HttpRequest, pk: int) -> HttpResponse:
    with _shown_as_message(request):
        change = retraining.roll_back(request.user, get_object_or_404(ModelVersion, pk=pk))
        messages.success(request, f"Rolled back. {change.model} is live again.")
    return redirect("models")


@allow(POST, *TRAINERS)
def analyse_open_cases(request: HttpRequest) -> HttpResponse:
    messages.success(
        request, f"Images queued for the live model: {retraining.analyse_open_cases(request.user)}."
    )
    return redirect("models")


@allow(GET, *STAFF)
def data_page(request: HttpRequest) -> HttpResponse:
    return _data_page(request)


@allow(POST, *TRAINERS)
def take_snapshot(request: HttpRequest) -> HttpResponse:
    with _shown_as_message(request):
        messages.success(
            request, f"{training_data.take_snapshot(request.user)} holds the labels as they stand."
        )
    return redirect("training-data")


@allow(POST, *TRAINERS)
def add_label(request: HttpRequest) -> HttpResponse:
    form = LabelForm(request.POST)
    if form.is_valid():
        with _shown_in(form):
            label = decisions.add_label(user_of(request), **form.cleaned_data)
            messages.success(request, f"Readers can now label cells as {label}.")
            return redirect("training-data")
    return _data_page(request, label_form=form)


@allow(POST, Role.PATHOLOGIST)
def import_labels(request: HttpRequest) -> HttpResponse:
    """Previews a chosen file, and imports it once that preview is confirmed."""
    confirming = "plan" in request.POST
    form = ConfirmImportForm(request.POST) if confirming else ImportForm(request.POST, request.FILES)
    if form.is_valid():
        with _shown_as_message(request) if confirming else _shown_in(form):
            given = form.cleaned_data
            upload = given["upload"] if confirming else previews.keep(request.user, given["file"])
            return _preview_or_import(request, upload, given["microns_per_pixel"], given.get("plan", ""))
    return redirect("training-data") if confirming else _data_page(request, import_form=form)


def _preview_or_import(request: HttpRequest, upload: str, scale: float | None, seen: str) -> HttpResponse:
    outdated = None
    try:
        with previews.kept(request.user, upload) as file:
            plan = training_data.import_labelled(request.user, file, scale, preview=not seen, plan=seen)
    except Outdated as error:
        plan, outdated = error.plan, error
    if plan.applied:
        messages.success(request, str(plan))
        return redirect("training-data")
    form = ConfirmImportForm(initial={"upload": upload, "microns_per_pixel": scale, "plan": plan.fingerprint})
    context = {"plan": plan, "groups": previews.groups(plan), "form": form, "outdated": outdated}
    return _page(request, "learning/import_preview.html", context)


def _run_page(request: HttpRequest, run: TrainingRun, form: ReasonForm) -> HttpResponse:
    context: dict[str, Any] = {"run": run, "form": form, "rolled_back": promotion.rolled_back()}
    if run.comparison:
        context |= figures.gate_figures(run.comparison)
        context |= {"differing": visible_differences(run, request.user), "obstacle": promotion.obstacle(run)}
    return _page(request, "learning/run.html", context)


def _data_page(request: HttpRequest, **bound: forms.Form) -> HttpResponse:
    blind = training_data.blind_images(request.user)
    page = Paginator(Snapshot.objects.all(), ROWS).get_page(request.GET.get("page"))
    page.object_list = [leave_out(snapshot, blind) for snapshot in page]
    live = live_version()
    counted = overview(live, request.user)
    context = {
        "counted_at": counted.counted_at,
        "other_methods": {name: title for name, title in methods.TITLES.items() if name != live.method},
        "labels": figures.label_table(live, counted.labels),
        "page_obj": page,
        "layouts": training_data.LAYOUTS,
        "label_form": LabelForm(),
        "import_form": ImportForm(),
    }
    return _page(request, "learning/data.html", context | bound)


def _page(request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    return render(request, template, {**context, "may_train": has_role(request.user, *TRAINERS)})


@contextmanager
def _shown_as_message(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        messages.error(request, str(refusal))


@contextmanager
def _shown_in(form: forms.Form) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        form.add_error(None, str(refusal))
