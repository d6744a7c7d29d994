"""Setting up a bench and its objectives."""

from itertools import count
from statistics import median
from typing import Any, NamedTuple

from django.db import transaction

from annotations.models import Analysis, Image
from portal.accounts.roles import STAFF, Actor, require
from portal.audit.changes import apply_changes
from portal.audit.trail import record
from portal.bench.models import Bench, Objective
from portal.bench.sittings import latest_sitting
from portal.refusals import Refused

USUAL_OBJECTIVES = ("40×", "20×")
FEWEST_FIELDS = 3
WIDEST_SPREAD = 1.2


class FieldScale(NamedTuple):
    microns_per_pixel: float
    pixels: int
    fields: int


@transaction.atomic
def add_bench(actor: Actor) -> Bench:
    require(actor, *STAFF)
    taken = {name.lower() for name in Bench.objects.values_list("name", flat=True)}
    bench = Bench.objects.create(name=next(f"Bench {n}" for n in count(1) if f"bench {n}" not in taken))
    Objective.objects.bulk_create(Objective(bench=bench, name=name) for name in USUAL_OBJECTIVES)
    record(actor, "bench.added", bench)
    return bench


@transaction.atomic
def change_bench(actor: Actor, bench: Bench, **values: Any) -> None:
    require(actor, *STAFF)
    if changes := apply_changes(Bench.objects.select_for_update().get(pk=bench.pk), values):
        record(actor, "bench.changed", bench, **changes)


@transaction.atomic
def save_objective(actor: Actor, bench: Bench, pk: int | None, **values: Any) -> Objective:
    """A scale that is typed in holds for pictures of any size. Pictures already taken keep theirs."""
    require(actor, *STAFF)
    objective = bench.objectives.get(pk=pk) if pk else Objective(bench=bench)
    if "microns_per_pixel" in values:
        values.setdefault("pixels", None)
    if changes := apply_changes(objective, values):
        record(actor, "objective.changed", bench, objective=objective.name, **changes)
    return objective


@transaction.atomic
def remove_objective(actor: Actor, objective: Objective) -> None:
    require(actor, *STAFF)
    record(actor, "objective.removed", objective.bench, objective=objective.name)
    objective.delete()


def scale_from_fields(objective: Objective) -> FieldScale:
    """The model's median estimate, over the fields that were captured since this objective was picked."""
    sitting = latest_sitting(objective.bench)
    images = Image.objects.none()
    if sitting and sitting.objective == objective:
        images = sitting.case.images().filter(
            created_at__gte=sitting.opened_at,
            analysis__status=Analysis.Status.ASSESSED,
            analysis__kind=Image.Kind.FIELD,
            analysis__scale_from=Image.ScaleFrom.ESTIMATE,
        )
    found = list(images.order_by("id").values_list("width", "height", "analysis__microns_per_pixel"))
    pixels = found[-1][0] * found[-1][1] if found else 0
    scales = [scale for width, height, scale in found if scale and width * height == pixels]
    if len(scales) < FEWEST_FIELDS:
        first = (
            "Clear this objective's scale first. Then capture" if objective.microns_per_pixel else "Capture"
        )
        raise Refused(
            f"{first} at least {FEWEST_FIELDS} sharp fields of a normal slide with it, and wait for their "
            f"cells. So far there are {len(scales)}."
        )
    middle = median(scales)
    agreeing = sum(max(scale / middle, middle / scale) <= WIDEST_SPREAD for scale in scales)
    if agreeing < max(FEWEST_FIELDS, 0.75 * len(scales)):
        raise Refused("These fields disagree on the scale. Capture more, with flat and mature cells.")
    return FieldScale(round(middle, 3), pixels, len(scales))
