"""What `benchmark pages` times. Each visit makes the requests that a browser makes for it."""

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import urlencode

from portal.benchmarks.visitors import Visitor
from portal.worklist.filters import SUGGESTIONS

QUEUES = ("open", "mine", "unassigned", "urgent", "rescreen", "sign", "signed", "all")
READERS_PAGES = (
    "/bench/",
    "/bench/unfiled/",
    "/hpv/",
    "/look-backs/",
    "/quality/discrepancies/",
    "/settle/",
    "/upload/",
)
ADMINS_PAGES = (
    *("/audit/", "/images/stuck/", "/models/archive/", "/patients/", "/patients/duplicates/", "/status/"),
    *("/quality/", "/quality/follow-up/", "/quality/workload/"),
)
MARKER_WINDOW = 2048

Visits = dict[str, Callable[[], object]]


def visits(reader: Visitor, admin: Visitor, lab: dict[str, Any]) -> dict[str, Visits]:
    """By group, then by name. `lab` is what `seeding.prepare` said."""

    def page(path: str = "/", visitor: Visitor = reader, **query: Any) -> Callable[[], object]:
        return partial(visitor.ask, "GET", f"{path}?{urlencode(query)}")

    filters: list[dict[str, Any]] = [
        *({"suggestion": key} for key in SUGGESTIONS),
        {"hpv": "pending"},
        {"assignee": lab["assignee"]},
        {"order": "oldest"},
        {"order": "newest"},
        {"suggestion": "high", "hpv": "positive", "order": "newest"},
    ]
    words = {
        **{kind: lab[kind] for kind in ("accession", "name", "patient_id")},
        "common name": "Mama",
        "word in every case": "clinic",
        "two letters": "zu",
        "no match": "quixote",
    }
    return {
        "worklist": {queue: page(queue=queue) for queue in QUEUES}
        | {
            f"{queue}, {urlencode(chosen)}": page(queue=queue, **chosen)
            for queue, offered in (("open", filters), ("signed", [{"result": "HSIL"}, {"hpv": "positive"}]))
            for chosen in offered
        },
        "search": {kind: page(queue="all", q=text) for kind, text in words.items()}
        | {"patients": page("/patients/", search=lab["name"])}
        | {"cases": page("/", admin, queue="all", q=lab["accession"])},
        "open_case": {kind: partial(open_case, reader, lab[kind]) for kind in ("slide", "fields")},
        "other": {
            "label and undo": partial(label_and_undo, reader, opening(reader, lab["slide"])),
            "check a negative report": partial(check_a_negative, reader, lab["slide"]),
            # The reader owes second opinions, so the figures are withheld from her.
            "dashboard": page("/dashboard/", admin, year=lab["year"]),
            "models": page("/models/"),
            "training data": page("/models/data/"),
            **{path: page(path) for path in READERS_PAGES},
            **{path: page(path, admin) for path in ADMINS_PAGES},
        },
    }


def opening(reader: Visitor, case: int) -> dict[str, Any]:
    return reader.api("GET", f"cases/{case}/gallery/")


def open_case(reader: Visitor, case: int) -> dict[str, Any]:
    """The page, the gallery, the markers around the first cell, and the first look for news."""
    reader.ask("GET", f"/cases/{case}/review/")
    gallery = opening(reader, case)
    for cell in [cell for row in gallery["rows"] for cell in row["cells"]][:1]:
        left, top = (cell[axis] - cell[axis] % MARKER_WINDOW for axis in "xy")
        window = {"left": left, "top": top, "right": left + MARKER_WINDOW, "bottom": top + MARKER_WINDOW}
        reader.api("GET", f"images/{cell['image']}/cells/?page_size=500&{urlencode(window)}")
    reader.api("POST", f"cases/{case}/presence/", after=gallery["cursor"])
    return gallery


def label_and_undo(reader: Visitor, gallery: dict[str, Any]) -> None:
    action = str(uuid.uuid4())
    reader.api("POST", "reviews/", action=action, label="NILM", cells=[{"id": gallery["to_review"][-1]}])
    reader.api("POST", "reviews/undo/", action=str(uuid.uuid4()), undone=action)


def check_a_negative(reader: Visitor, case: int) -> None:
    version = reader.api("GET", f"cases/{case}/draft/")["version"]
    findings = {"adequacy": "satisfactory", "negative": True}
    reader.api("PUT", f"cases/{case}/draft/", version=version, findings=findings)
