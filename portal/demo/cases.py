"""Loading the demo cases. Their images go through the same door and the same model as any other."""

import io
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from django.db import transaction
from django.utils import timezone
from PIL import Image

from annotations.models import Slide
from annotations.review.labels import gravest
from diagnosis.datasets import UnreadableDataset, read_cric
from diagnosis.datasets.drawn import draw_field
from diagnosis.labels import BETHESDA
from diagnosis.results import Pixels
from portal.accessioning.moving import slide_of
from portal.accessioning.orders import place_order
from portal.accounts.roles import CONSOLE, STAFF, Actor, require
from portal.audit.trail import record
from portal.cases.models import Case
from portal.intake.submitting import submit
from portal.refusals import Conflict, Refused

FIELDS_A_CRIC_CASE = 3

# Each case's order, and the arguments of draw_field for each of its fields.
DRAWN: Sequence[tuple[dict[str, Any], list[dict[str, int]]]] = (
    (
        {"hpv": "positive", "priority": "urgent", "history": "Bleeding after intercourse."},
        [
            {"seed": 3, "high_grade": 5, "koilocytes": 2},
            {"seed": 4, "high_grade": 3, "koilocytes": 3, "leukocytes": 30},
        ],
    ),
    ({"hpv": "positive"}, [{"seed": 5, "koilocytes": 4}, {"seed": 6, "koilocytes": 2}]),
    ({"hpv": "negative"}, [{"seed": 7}, {"seed": 8}]),
    ({"hpv": "pending"}, [{"seed": 9, "high_grade": 1, "normal": 22}]),
    ({"hpv": "not_done"}, [{"seed": 10}, {"seed": 11, "normal": 0, "leukocytes": 0}]),
)


class DemoField(NamedTuple):
    name: str
    pixels: Pixels
    microns_per_pixel: float | None


def load_demo(actor: Actor, cric: Path | None = None) -> list[Case]:
    """Real fields from a CRIC folder, or else drawn ones. Loading them again adds nothing."""
    require(actor, *STAFF)
    kind = "CRIC" if cric else "DRAWN"
    plans = _from_cric(cric) if cric else ((order, _drawn(fields)) for order, fields in DRAWN)
    return [_load(actor, kind, number, *plan) for number, plan in enumerate(plans, 1)]


def _drawn(fields: list[dict[str, int]]) -> Iterator[DemoField]:
    for arguments in fields:
        field = draw_field(**arguments)
        yield DemoField(f"Drawn field {arguments['seed']}.jpg", field.pixels, field.microns_per_pixel)


def _from_cric(folder: Path) -> Iterator[tuple[dict[str, Any], Iterator[DemoField]]]:
    """One case for each class, made of fields whose gravest published label is that class."""
    try:
        specimens = read_cric(folder)
    except UnreadableDataset as error:
        raise Refused(str(error)) from error
    for label in reversed(BETHESDA):
        fields = [one for one in specimens if gravest(mark.label for mark in one.marks) == label]
        chosen = [one for one in fields if one.group == fields[0].group][:FIELDS_A_CRIC_CASE]
        if chosen:
            order = {
                "history": "Public fields from CRIC (Rezende et al., 2021), which the starter model has seen."
            }
            yield order, (DemoField(one.name, one.load(), one.microns_per_pixel) for one in chosen)


def _load(actor: Actor, kind: str, number: int, order: dict[str, Any], fields: Iterator[DemoField]) -> Case:
    accession = f"DEMO-{kind}-{number}"
    with transaction.atomic():
        case = Case.objects.filter(accession__iexact=accession).first()
        if case and not case.is_demo:
            raise Conflict(f"A real case has the accession number {accession}.")
        if case is None:
            case, _ = place_order(
                CONSOLE,
                accession=accession,
                patient_id=f"{kind}-{number}",
                issuer="Demo",
                name=f"Demo {number}",
                birth_date=date(2002 - 6 * number, number, 10),
                requester="Demo clinic",
                collected_on=timezone.localdate() - timedelta(days=2),
                is_demo=True,
                is_drawn=kind == "DRAWN",
                **order,
            )
            Slide.objects.filter(pk=slide_of(case, "").pk).update(drawn=case.is_drawn)
            record(actor, "demo.loaded", case)
    for field in fields:
        file = io.BytesIO()
        Image.fromarray(field.pixels).save(file, "JPEG", quality=95, subsampling=0)
        submit(
            actor,
            data=file.getvalue(),
            name=field.name,
            accession=accession,
            patient_id=case.patient.identifier,
            issuer=case.patient.issuer,
            microns_per_pixel=field.microns_per_pixel,
        )
    case.refresh_from_db()
    return case
