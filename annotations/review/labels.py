"""What a reader may call a cell: Bethesda's classes, three verdicts short of a class, and the lab's own."""

import re
from collections.abc import Collection, Iterable

from django.db import IntegrityError, transaction

from annotations.errors import Refused
from annotations.models import LabLabel
from diagnosis.labels import ABNORMAL, BETHESDA, NORMAL, NOT_A_CELL, UNGRADED

UNSURE = "unsure"
BUILT_IN = (*BETHESDA, UNGRADED, NOT_A_CELL, UNSURE)
TITLES = {UNGRADED: "Abnormal, ungraded", NOT_A_CELL: "Not a cell", UNSURE: "Unsure"}

# A label names a folder in exports and a cell in spreadsheets, so it has no slash, dot or leading sign.
LAB_LABEL = re.compile(r"[^\W\d_][\w ()+-]{0,39}")
MILDEST_FIRST = (NOT_A_CELL, NORMAL, UNSURE, UNGRADED, *BETHESDA[1:])


def title(label: str) -> str:
    return TITLES.get(label, label)


def reader_labels() -> list[str]:
    return [*BUILT_IN, *LabLabel.objects.values_list("name", flat=True)]


def abnormal_labels() -> list[str]:
    return [*ABNORMAL, *LabLabel.objects.filter(abnormal=True).values_list("name", flat=True)]


def gravest(labels: Iterable[str], abnormal: Collection[str] = ABNORMAL) -> str:
    """A lab's own label counts as ungraded if it is among `abnormal`, and otherwise as just above normal."""

    def gravity(label: str) -> float:
        if label in MILDEST_FIRST:
            return MILDEST_FIRST.index(label)
        return MILDEST_FIRST.index(UNGRADED if label in abnormal else NORMAL) + 0.5

    return max(labels, key=gravity, default="")


def spelling_aside(label: str) -> str:
    """The same for "ASC-US", "ascus" and "asc us"."""
    return re.sub(r"[\s_,-]", "", label.casefold())


def labels_by_spelling() -> dict[str, str]:
    names = {spelling_aside(text): label for label in reader_labels() for text in (label, title(label))}
    return {"normal": NORMAL, "negative": NORMAL, **names}


def check_lab_label(name: str) -> str:
    name = " ".join(name.split())
    if not LAB_LABEL.fullmatch(name):
        raise Refused("A label starts with a letter, and has up to 40 letters, digits, spaces and hyphens.")
    if known := labels_by_spelling().get(spelling_aside(name)):
        raise Refused(f"There is already a label for that: {title(known)}.")
    return name


def add_lab_label(name: str, abnormal: bool) -> LabLabel:
    name = check_lab_label(name)
    try:
        with transaction.atomic():
            return LabLabel.objects.create(name=name, abnormal=abnormal)
    except IntegrityError as error:
        raise Refused(f"There is already a label for that: {name}.") from error
