"""What `benchmark load` does inside its scratch lab: add the people, and afterwards check their writes."""

import hashlib
from collections import Counter
from typing import Any

from django.db.models import Count, F

from annotations import storage
from annotations.models import Analysis, Cell, Image, Review
from portal.accounts.models import Device, User
from portal.accounts.roles import CONSOLE
from portal.accounts.tokens import issue_token
from portal.benchmarks.visitors import session_of
from portal.reports.models import Draft, Opinion, Report


def add_people(readers: int, cameras: int) -> dict[str, Any]:
    """One reader in four is a pathologist."""
    users = [
        User.objects.create(
            username=f"load-{n}", is_pathologist=n % 4 == 0, is_cytotechnologist=n % 4 > 0, can_rescreen=True
        )
        for n in range(readers)
    ]
    devices = [Device.objects.create(name=f"Load camera {n}") for n in range(cameras)]
    return {
        "readers": [(user.pk, session_of(user)) for user in users],
        "cameras": [issue_token(CONSOLE, device) for device in devices],
    }


def lost_writes(writes: dict[str, list[Any]]) -> list[str]:
    """Each acknowledged write that is not in the database exactly once, as it was sent."""
    assessed = Image.objects.filter(analysis__status=Analysis.Status.ASSESSED, analyses=F("analysis"))
    stored: dict[str, Any] = {
        "images": [
            (pk, accession, hashlib.sha256(b"".join(storage.read(file))).hexdigest())
            for pk, accession, file in assessed.values_list("pk", "slide__case_link__case__accession", "file")
        ],
        "reviews": [
            (str(action), *rest)
            for action, *rest in Review.objects.values_list("action", "cell", "reader", "label")
        ],
        "opinions": Opinion.objects.values_list("case", "author", "findings__comment"),
        "reports": Report.objects.values_list("pk", "case", "signed_by"),
    }
    # A draft lasts until its author saves another, or submits it.
    last_drafts = {(case, user): (case, user, text) for case, user, text in writes.get("drafts", ())}
    writes = writes | {"drafts": list(last_drafts.values())}
    stored["drafts"] = [
        *Draft.objects.values_list("case", "author", "findings__comment"),
        *stored["opinions"],
    ]
    found = {kind: Counter(rows) for kind, rows in stored.items()}
    lost = [f"{kind}: {row}" for kind, rows in writes.items() for row in rows if found[kind][tuple(row)] != 1]
    behind = Cell.objects.annotate(stored=Count("reviews")).exclude(revision=F("stored"))
    return lost + [f"{cell} does not show all of its reviews" for cell in behind]
