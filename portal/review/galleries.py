"""The three galleries that the review screen shows: a case, the teaching queue, and the cells to settle."""

import hashlib
from typing import Any

from django.db.models import F, Max, QuerySet
from django.forms import model_to_dict
from django.utils.crypto import salted_hmac

from annotations.analysis.versions import live_is_validated
from annotations.learning.teaching import teaching_queue
from annotations.models import Analysis, Cell, Image, Review
from annotations.review import gallery
from annotations.review.early import found_so_far
from annotations.review.gallery import Gallery, Row
from annotations.review.reviewing import unsettled
from annotations.review.similar import similar_confirmed
from portal.accessioning.refused_files import count_left_out, left_out
from portal.accounts.models import User
from portal.accounts.roles import READERS, Role, require
from portal.audit.trail import record
from portal.cases.models import Case, CaseSlide
from portal.reports.blinding import is_blind
from portal.review.visibility import Visibility

MORE_AT_ONCE = 48
IMAGES_AT_ONCE = 24
IMAGES_ROW = "images"
SETTLED_AT_ONCE = 96
LOOK_ALIKES = 4
FOLLOWS_IMAGES = {
    *("revision", "rank", "abnormal", "suggestion", "reason", "validated", "confirmed"),
    *("image_count", "queued_count", "unassessed_count", "assignee", "priority"),
}


def case_gallery(user: User, case: Case) -> dict[str, Any]:
    visibility, blind = Visibility(user), is_blind(user, case)
    # Read first, so that whatever happens while the gallery is put together comes as news afterwards.
    analyses = _analyses(case)
    since = {"cursor": _cursor(user, case, blind), "stamp": _stamp(case, blind, analyses)}
    reader = user.pk if blind else None
    found = gallery.gallery(_images(case), reader)
    # Every image that needs a reader's eye, the first few of the rest, and the one just taken.
    shown = {
        pk
        for place, (pk, _, status, reason) in enumerate(analyses)
        if not IMAGES_AT_ONCE <= place < len(analyses) - 1
        or status != Analysis.Status.ASSESSED
        or (reason and not blind)
    }
    reviewed = gallery.reviewed_cells(_images(case), reader)
    shown |= {cell.image_id for cell in reviewed if cell.shape == Cell.Shape.IMAGE}
    record(user, "gallery.viewed", case, blind=blind)
    return _describe(visibility, found, shown) | {
        "images_total": len(analyses),
        "blind": blind,
        "left_out": left_out(case),
        "case": _standing(case, blind),
        **since,
    }


def facts_of(case: Case) -> str:
    """Changes when anything but the case's images does. While it holds, an open page is still up to date."""
    fields = [field.attname for field in Case._meta.concrete_fields if field.name not in FOLLOWS_IMAGES]
    facts = ([getattr(case, name) for name in fields], model_to_dict(case.patient), case.opinions.count())
    return salted_hmac("case facts", repr(facts), algorithm="sha256").hexdigest()[:16]


def _standing(case: Case, blind: bool) -> dict[str, Any]:
    judged = not blind and case.image_count > 0 and not case.queued_count
    return {
        "revision": case.revision,
        "facts": facts_of(case),
        "judged": judged,
        "suggestion": (judged and case.suggestion) or None,
        "reason": (judged and case.reason) or None,
        "validated": judged and case.validated and live_is_validated(),
    }


def more_of_row(user: User, case: Case, row: str, offset: int) -> dict[str, Any]:
    """Cells with their images, or in the row of images, those alone."""
    visibility = Visibility(user)
    if row == IMAGES_ROW:
        return {"cells": [], "images": visibility.images(_images(case)[offset : offset + IMAGES_AT_ONCE])}
    cells = gallery.more(_images(case), row, offset, MORE_AT_ONCE, user.pk if is_blind(user, case) else None)
    images = _images(case).filter(pk__in={cell.image_id for cell in cells})
    return {"cells": visibility.cells(cells), "images": visibility.images(images)}


def news(user: User, case: Case, after: int) -> dict[str, Any]:
    """The cells reviewed since the cursor `after`. A new stamp calls for a fresh gallery."""
    blind = is_blind(user, case)
    cursor = _cursor(user, case, blind)
    reviewed = _reviews(user, case, blind).filter(pk__gt=after).values_list("cell", flat=True)
    cells = Cell.objects.with_predictions().filter(pk__in=list(reviewed)).order_by("id")
    return {
        "cursor": cursor,
        "stamp": _stamp(case, blind, _analyses(case)),
        "cells": Visibility(user).cells(cells),
    }


def teaching_gallery(user: User) -> dict[str, Any]:
    require(user, *READERS)
    visibility = Visibility(user)
    cells = teaching_queue(visibility.open_images())
    return _across_cases(
        visibility, [Row("teaching", "Most useful first", len(cells), cells)], "teaching.viewed"
    )


def unsettled_gallery(user: User) -> dict[str, Any]:
    require(user, Role.PATHOLOGIST)
    visibility = Visibility(user)
    rows = []
    for state, title in ((Cell.State.DISPUTED, "Readers disagree"), (Cell.State.UNSURE, "Unsure")):
        cells = list(unsettled(visibility.open_images()).filter(state=state)[:SETTLED_AT_ONCE])
        rows.append(Row(state, title, len(cells), cells))
    return _across_cases(visibility, rows, "unsettled.viewed")


def look_alikes(user: User, cell: Cell) -> list[dict[str, Any]]:
    """Other patients' confirmed cells. They are advice too, so a blind case neither gets nor gives any."""
    visibility = Visibility(user)
    if visibility.blind_among([cell.image_id]):
        return []
    found = dict(similar_confirmed(cell, limit=3 * LOOK_ALIKES))
    blind = visibility.blind_among([other.image_id for other in found])
    shown = [other for other in found if other.image_id not in blind][:LOOK_ALIKES]
    return [
        {"label": seen["label"], "tile": seen["tile"], "similarity": found[other]}
        for other, seen in zip(shown, visibility.cells(shown), strict=True)
    ]


def _across_cases(visibility: Visibility, rows: list[Row], action: str) -> dict[str, Any]:
    cells = [cell for row in rows for cell in row.cells]
    record(visibility.user, action, cells=[cell.pk for cell in cells])
    described = _describe(visibility, Gallery([row for row in rows if row.cells], cells), set())
    _name_cases(described["images"])
    return described | {
        "case": None,
        "images_total": len(described["images"]),
        "blind": False,
        "left_out": [],
        "cursor": None,
        "stamp": None,
    }


def _name_cases(images: list[dict[str, Any]]) -> None:
    """A label given here counts in the cell's own case, so the reader must see whose it is."""
    links = CaseSlide.objects.filter(slide__images__in=[image["id"] for image in images])
    links = links.annotate(image=F("slide__images")).select_related("case__patient")
    cases = {link.image: link.case for link in links}
    for image in images:
        case = cases.get(image["id"])
        image["whose"] = case and {
            "case": case.pk,
            "accession": case.accession,
            "name": case.patient.name,
            "patient_id": case.patient.full_identifier,
            "state": case.get_state_display(),
        }


def _describe(visibility: Visibility, found: Gallery, other_images: set[int]) -> dict[str, Any]:
    seen = {cell["id"]: cell for cell in visibility.cells(cell for row in found.rows for cell in row.cells)}
    rows = [vars(row) | {"cells": [seen[cell.pk] for cell in row.cells]} for row in found.rows]
    images = visibility.filed_images().filter(pk__in=other_images | {cell["image"] for cell in seen.values()})
    return {
        "rows": rows,
        "to_review": [cell.pk for cell in found.to_review],
        "images": visibility.images(images),
    }


def _images(case: Case) -> QuerySet[Image]:
    return case.images().filter(held=False).with_analyses()


def _analyses(case: Case) -> list[Any]:
    return list(_images(case).values_list("id", "analysis", "analysis__status", "analysis__reason"))


def _reviews(user: User, case: Case, blind: bool) -> QuerySet[Review]:
    reviews = Review.objects.filter(cell__in=Cell.objects.touched().filter(image__in=_images(case)))
    return reviews.filter(reader=user.pk) if blind else reviews


def _cursor(user: User, case: Case, blind: bool) -> int:
    # A case's reviews are written under its row lock, so they are committed in the order of their ids.
    return _reviews(user, case, blind).aggregate(last=Max("id"))["last"] or 0


def _stamp(case: Case, blind: bool, analyses: list[Any]) -> str:
    added = Cell.objects.touched().filter(image__in=_images(case), added=True)
    described = None if blind else added.aggregate(Max("prediction"))
    waiting = any(row[2] == Analysis.Status.QUEUED for row in analyses)
    early = waiting and found_so_far(_images(case), blind)
    state = (
        blind,
        [row[:3] for row in analyses],
        early,
        described,
        count_left_out([case]),
        case.queued_count,
    )
    return hashlib.sha256(repr(state).encode()).hexdigest()[:16]
