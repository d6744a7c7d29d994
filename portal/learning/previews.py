"""An import's preview page: the zip that waits to be confirmed, and the marks that are listed."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.core.files.uploadedfile import UploadedFile

from annotations.errors import Refused
from annotations.exchange.plans import Outcome, Plan
from annotations.storage.cache import cached
from portal.cases.models import Case
from portal.learning.retraining import reader_number
from portal.learning.training_data import check_upload

TONES = {
    Outcome.CHANGED: "info",
    Outcome.STALE: "warning",
    Outcome.SKIPPED: "warning",
    Outcome.NEW: "success",
}
PLAIN_MARKS_LISTED = 200


def keep(actor: object, file: UploadedFile) -> str:
    """Hold the zip in this machine's cache, for this user alone. Returns the name to ask for it by."""
    digest = hashlib.sha256()
    for chunk in check_upload(file).chunks():
        digest.update(chunk)

    def write(path: Path) -> None:
        with path.open("wb") as copy:
            copy.writelines(file.chunks())

    with cached(_key(actor, digest.hexdigest()), write):
        return digest.hexdigest()


@contextmanager
def kept(actor: object, name: str) -> Iterator[Path]:
    def gone(path: Path) -> None:
        raise Refused("That preview has expired, and nothing was imported. Choose the file again.")

    with cached(_key(actor, name), gone) as path:
        yield path


def groups(plan: Plan) -> list[dict[str, Any]]:
    """Every mark that touches an image of the lab's or is left out, and the first of the others."""
    images = {line.image.pk for line in plan.lines if line.image}
    filed = Case.objects.filter(slide_links__slide__images__in=images)
    cases = {
        row["slide_links__slide__images"]: row
        for row in filed.values("slide_links__slide__images", "pk", "accession", "state")
    }
    found = []
    for outcome in Outcome:
        lines = [line for line in plan.lines if line.outcome == outcome]
        listed = [
            (line, cases.get(line.image.pk) if line.image else None)
            for index, line in enumerate(lines)
            if index < PLAIN_MARKS_LISTED or (outcome != Outcome.UNCHANGED and (line.image or line.reason))
        ]
        if lines:
            more = len(lines) - len(listed)
            tone = TONES.get(outcome, "")
            found.append(
                {"outcome": outcome, "tone": tone, "count": len(lines), "rows": listed, "more": more}
            )
    return found


def _key(actor: object, name: str) -> str:
    return f"label-imports/{reader_number(actor)}/{name}.zip"
