"""A file that is refused leaves a trace on its case, so that the reader knows that a field may be missing."""

from collections.abc import Iterable
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Count

from annotations.errors import Refused
from annotations.models import Image
from portal.accessioning.orders import find_case
from portal.accessioning.ranking import note_images_changed, refresh_rank
from portal.accounts.roles import STAFF, Actor, require
from portal.audit.trail import record
from portal.cases.models import Case, RefusedFile, lock
from portal.identifiers import fold

MOST_NAMED = 3


@transaction.atomic
def note_refusal(actor: Actor, accession: str, *, name: str, sha256: str, reason: str, of_case: bool) -> None:
    """`of_case` is false if the sender named another patient. Such a file does not reopen a signed case."""
    try:
        case = find_case(accession)
    except (Refused, ValidationError):  # No one case can have this accession.
        return
    case = case and lock(case)
    file = {"accession_key": fold(accession), "name": name.replace("\0", "")[:255], "sha256": sha256}
    if RefusedFile.objects.filter(**file).exists():
        return
    refused = RefusedFile.objects.create(**file, case=case, reason=reason, sender=str(actor)[:200])
    if case:
        record(
            actor, "image.refused" if of_case else "image.misdirected", case, file=str(refused), reason=reason
        )
        (note_images_changed if of_case else refresh_rank)(case)


def note_arrival(sha256: str) -> None:
    """A file that has been taken in after all, under whichever case, is no longer missing."""
    for refused in RefusedFile.objects.filter(sha256=sha256).select_related("case"):
        _remove(refused)


@transaction.atomic
def dismiss(actor: Actor, refused: RefusedFile) -> None:
    """A person has checked that the case lacks nothing, as when the field has been taken again."""
    require(actor, *STAFF)
    record(actor, "image.refusal_dismissed", refused.case, file=str(refused))
    _remove(refused)


@transaction.atomic
def _remove(refused: RefusedFile) -> None:
    case = refused.case and lock(refused.case)
    refused.delete()
    if case:
        refresh_rank(case)


class LeftOut(NamedTuple):
    """How many of a case's files its gallery does not show."""

    held: int
    refused: int


def count_left_out(cases: Iterable[Case]) -> dict[int, LeftOut]:
    """By case id."""
    ids, to_case = [case.pk for case in cases], "slide__case_link__case"
    images = Image.objects.filter(held=True, slide__case_link__case__in=ids).values_list(to_case)
    files = RefusedFile.objects.filter(case__in=ids).values_list("case")
    held, refused = (dict(rows.order_by().annotate(Count("pk"))) for rows in (images, files))
    return {pk: LeftOut(held.get(pk, 0), refused.get(pk, 0)) for pk in ids}


def left_out(case: Case) -> list[str]:
    """The same for one case, in sentences."""
    held, refused = count_left_out([case])[case.pk]
    said = [f"{file} was refused: {file.reason}" for file in case.refused_files.all()[:MOST_NAMED]]
    if refused > MOST_NAMED:
        said.append(f"In all, {refused} files were refused.")
    if held:
        said.append(
            f"{held} {'image is' if held == 1 else 'images are'} held for a lab admin and not shown here."
        )
    return said
