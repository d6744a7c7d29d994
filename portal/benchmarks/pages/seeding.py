"""The lab that `benchmark pages` times. It is made of rows alone, with no image behind them."""

import json
import math
from typing import Any

from django.db import connection, transaction
from django.db.models import Max

from annotations.models import Cell, Image, ModelVersion, Prediction, Review
from diagnosis.cells import features
from diagnosis.labels import BETHESDA
from portal.accessioning.moving import slide_of
from portal.accessioning.ranking import refresh_rank
from portal.accounts.models import User
from portal.benchmarks.pages import past
from portal.benchmarks.pages.filling import continue_ids, insert, run, unindexed
from portal.benchmarks.visitors import session_of
from portal.cases.models import Case
from portal.cases.patients import Patient
from portal.quality.counting import catch_up

CELLS_A_CASE = 50
CELLS_A_FIELD = 100
PIXELS_A_CELL = 5e9 / 60_000
SLIDE, FIELDS = "SLIDE-1", "FIELDS-1"

# Of the cell numbered n. One in seven is flagged or uncertain.
SCORE = "mod(n * 7919::bigint, 1000) / 1000::float"
ROW = f"(ARRAY['normal', 'uncertain', 'low', 'high'])[width_bucket({SCORE}, ARRAY[0, 0.86, 0.9, 0.96])]"
LABEL = f"(ARRAY['NILM', 'LSIL', 'HSIL'])[width_bucket({SCORE}, ARRAY[0, 0.9, 0.96])]"


def prepare(cases: int, cells: int) -> dict[str, Any]:
    """Seed the database, unless that was done before, and say what a visitor needs to know of it."""
    if not Case.objects.exists():
        _seed_the_past(cases)
        catch_up()  # A working lab's sweep has counted its past for the quality report.
        run("VACUUM ANALYZE" if connection.get_autocommit() else "ANALYZE")
    if not Case.objects.filter(accession=SLIDE).exists():
        # After ANALYZE: the case that a reader opens is newer than what the query planner knows.
        _seed_new_cases(cells)
    usual = Case.objects.select_related("patient").get(pk=cases // 3)
    return {
        "reader": session_of(User.objects.get(pk=past.READER)),
        "admin": session_of(User.objects.get(pk=past.ADMIN)),
        "assignee": past.READER + 1,
        "slide": Case.objects.get(accession=SLIDE).pk,
        "fields": Case.objects.get(accession=FIELDS).pk,
        "accession": usual.accession,
        "name": usual.patient.name,
        "patient_id": usual.patient.identifier,
        "year": usual.received_at.year,
        "cases": Case.objects.count(),
        "cells": Cell.objects.aggregate(last=Max("id"))["last"],
    }


@transaction.atomic
def _seed_the_past(cases: int) -> None:
    run("SELECT setseed(0)")
    ranges = dict.fromkeys(("nuclear_area_um2", "nc_ratio", "darkness", "roundness"), [0, 1])
    model = ModelVersion.objects.create(
        name="made-up", origin="starter", classes=BETHESDA, normal_ranges=ranges, card={}, files={}
    )
    past.add_staff()
    with unindexed(Cell, Prediction, Review, *past.TABLES):
        past.add_cases(cases, model.pk)
        # A reader has confirmed two cells of each signed case.
        reviewed = f"n <= {cases // 2 * CELLS_A_CASE} AND mod(n, {CELLS_A_CASE // 2}) = 0"
        _add_cells(1, cases * CELLS_A_CASE, first_image=1, each=CELLS_A_CASE, side=2000, reviewed=reviewed)
    continue_ids()


@transaction.atomic
def _seed_new_cases(cells: int) -> None:
    """Two cases of that many cells: one a whole slide, and the other photographed fields."""
    shapes = (
        (SLIDE, 1, Image.Kind.SLIDE, math.isqrt(int(cells * PIXELS_A_CELL))),
        (FIELDS, cells // CELLS_A_FIELD, Image.Kind.FIELD, 2000),
    )
    for accession, count, kind, side in shapes:
        patient = Patient.objects.create(identifier=accession)
        case = Case.objects.create(accession=accession, patient=patient, patient_confirmed=True)
        image, cell = (model.objects.aggregate(last=Max("id"))["last"] + 1 for model in (Image, Cell))
        numbers = f"generate_series({image}, {image + count - 1}) n"
        past.add_images(numbers, slide=slide_of(case, "").pk, model=_model(), side=side, kind=kind)
        _add_cells(cell, cells, first_image=image, each=cells // count, side=side, **_full_prediction())
        refresh_rank(case)
    continue_ids()


def _add_cells(
    first: int, count: int, *, first_image: int, each: int, side: int, reviewed: str = "false", **details: str
) -> None:
    numbers = f"generate_series({first}, {first + count - 1}) n"
    image, label = f"{first_image} + (n - {first}) / {each}", f"CASE WHEN {reviewed} THEN {LABEL} ELSE '' END"
    shared = {"id": "n", "row": ROW, "abnormal": SCORE}
    insert(
        Cell,
        numbers,
        image=image,
        x=f"floor(random() * {side})",
        y=f"mod(n - {first}, {each})::bigint * {side} / {each}",
        prediction="n",
        state=f"CASE WHEN {reviewed} THEN 'confirmed' ELSE 'unreviewed' END",
        label=label,
        worst_label=label,
        revision=f"({reviewed})::int",
        **shared,
    )
    empty = dict.fromkeys(("scores", "measurements", "nucleus", "cytoplasm"), "'{}'")
    insert(
        Prediction,
        numbers,
        cell="n",
        model=_model(),
        analysis=image,
        microns_per_pixel=0.25,
        label=LABEL,
        uncertain=f"{ROW} = 'uncertain'",
        **shared | empty | details,
    )
    insert(
        Review,
        f"{numbers} WHERE {reviewed}",
        cell="n",
        prediction="n",
        reader=past.READER,
        label=LABEL,
        action="md5(n::text)::uuid",
        suggestion_visible="true",
        created_at=f"now() - interval '3650 days' * (1 - 2 * n::float / {count})",
    )


def _full_prediction() -> dict[str, str]:
    """As large as a real one. The older cases go without, which keeps the database to a few gigabytes."""
    outline = [[1000.5 + point, 2000.5 - point] for point in range(32)]
    parts = {
        "scores": dict.fromkeys(BETHESDA, 1 / len(BETHESDA)),
        "measurements": dict.fromkeys(ModelVersion.objects.get(pk=_model()).normal_ranges, 0.5),
        "nucleus": outline,
        "cytoplasm": outline,
    }
    vector = f"decode(repeat('003c', {features.COUNT}), 'hex')"
    return {name: f"'{json.dumps(part)}'" for name, part in parts.items()} | {"features": vector}


def _model() -> int:
    return ModelVersion.objects.get(name="made-up").pk
