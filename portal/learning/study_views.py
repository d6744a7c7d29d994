"""A validation study's page."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotations.errors import Refused
from annotations.learning import promotion
from annotations.models import Study
from portal.accounts.models import UserRequest
from portal.accounts.roles import GET, POST, STAFF, TRAINERS, Role, allow, has_role
from portal.audit.trail import record
from portal.learning import studies
from portal.learning.charts import line_chart, percent_axis
from portal.learning.figures import shaded
from portal.learning.forms import SignStudyForm
from portal.learning.histology import CAUTION, against_histology, histology_lines
from portal.learning.study_words import headlines, result_title


@allow(GET, *STAFF)
def study_page(request: UserRequest, pk: int) -> HttpResponse:
    return _page(request, get_object_or_404(Study, pk=pk), SignStudyForm())


@allow(POST, Role.PATHOLOGIST)
def sign_study(request: UserRequest, pk: int) -> HttpResponse:
    study, form = get_object_or_404(Study, pk=pk), SignStudyForm(request.POST)
    if form.is_valid():
        try:
            studies.sign_study(request.user, study, form.cleaned_data["comment"])
        except Refused as refusal:
            messages.error(request, str(refusal))
        else:
            messages.success(request, f"{study.model} is validated in this lab.")
            return redirect("study", pk)
    return _page(request, study, form)


def _page(request: UserRequest, study: Study, form: SignStudyForm) -> HttpResponse:
    figures, rows = study.figures, studies.visible_rows(study, request.user)
    rows = [row | {"result": result_title(row["result"])} for row in rows]
    table = figures["confusion"]
    run, histology = study.model.runs.first(), against_histology(rows)
    record(request.user, "study.viewed", study)
    context = {
        "study": study,
        "figures": figures,
        "headlines": headlines(figures),
        "confusion": shaded(
            table | {"rows": [row | {"label": result_title(row["label"])} for row in table["rows"]]}
        ),
        "histology": histology and histology | {"lines": histology_lines(histology), "caution": CAUTION},
        "curve": _curve(figures),
        "rows": sorted(rows, key=lambda row: -(row["abnormal"] or 0)),
        "misses": [row for row in rows if row["missed"]],
        "obstacle": studies.obstacle(study),
        "run": run if run and not promotion.obstacle(run) else None,
        "form": form,
        "may_train": has_role(request.user, *TRAINERS),
    }
    return render(request, "learning/study.html", context)


def _curve(figures: dict[str, Any]) -> dict[str, Any] | None:
    (_, abnormal), (cleared, normal) = (
        figures["counts"][name] for name in ("abnormal_called_nilm", "normal_cleared")
    )
    if not (abnormal and normal):
        return None
    curve = [(x / abnormal, y / normal) for x, y in figures["curve"]]
    lines = {
        "Any threshold": [*curve, (1, curve[-1][1])],
        "Cleared at this model's threshold": [(0, cleared / normal), (1, cleared / normal)],
    }
    title = "Normal cases cleared against abnormal cases missed"
    return line_chart(
        title, percent_axis("Abnormal cases missed"), percent_axis("Normal cases cleared"), lines, dots=False
    )
