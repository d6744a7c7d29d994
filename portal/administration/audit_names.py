"""Names for the records that audit rows hold by id. Rows never change, so names are looked up on reading."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from django.apps import apps
from django.utils import timezone

from portal.audit.models import Event

MOST_LISTED = 12

# How to name a kind of record whose own text says too little, and the relations which that reads.
NAMES: dict[str, tuple[Callable[[Any], str], tuple[str, ...]]] = {
    "user": (lambda user: f"{user} ({user.username})", ()),
    "patient": (lambda patient: patient.full_identifier, ()),
    "image": (lambda image: image.name or f"The image with SHA-256 {image.sha256[:8]}…", ()),
    "report": (lambda report: f"{report.case} version {report.version}", ("case",)),
    "lookback": (
        lambda look_back: f"{look_back.negative}, after {look_back.case}",
        ("earlier", "past", "case"),
    ),
    "snapshot": (lambda snapshot: f"The labels of {_when(snapshot)}", ()),
    "trainingrun": (lambda run: f"The {run.method} run of {_when(run)}", ()),
}


class Names:
    """For one page of rows, with one query for each kind of record."""

    def __init__(self, events: Iterable[Event]) -> None:
        wanted: dict[str, set[int]] = defaultdict(set)

        def want(kind: str, pk: int) -> str:
            wanted[kind].add(pk)
            return ""

        for event in events:
            if event.target_id.isdecimal():
                want(event.target_type, int(event.target_id))
            _with_names(event.action, event.details, want)
        self._names: dict[tuple[str, str], str] = {}
        for model in apps.get_models():
            if (kind := model._meta.model_name or "") in wanted:
                name, related = NAMES.get(kind, (str, ()))
                records = model._default_manager.filter(pk__in=wanted[kind])
                records = records.select_related(*related) if related else records
                self._names |= {(kind, str(record.pk)): name(record) for record in records}

    def of(self, kind: str, pk: object) -> str:
        return self._names.get((kind, str(pk)), f"{kind} {pk}")

    def target(self, event: Event) -> str:
        return self.of(event.target_type, event.target_id) if event.target_id else ""

    def details(self, event: Event) -> dict[str, Any]:
        return _with_names(event.action, event.details, self.of)


def _with_names(action: str, details: dict[str, Any], name: Callable[[str, int], str]) -> dict[str, Any]:
    named = {}
    for key, value in details.items():
        key = action.partition(".")[0] if key == "ids" else key  # "cases.listed" has the ids of cases.
        kind = key.rpartition("_")[2].removesuffix("s")  # "held_images" has those of images.
        if isinstance(value, dict):
            value = _with_names(action, value, name)
        elif (
            isinstance(value, list) and kind in (*NAMES, "case") and all(isinstance(pk, int) for pk in value)
        ):
            more = len(value) - MOST_LISTED
            value = [name(kind, pk) for pk in value[:MOST_LISTED]] + (
                [f"and {more} more"] if more > 0 else []
            )
        named[key] = value
    return named


def _when(record: Any) -> str:
    return f"{timezone.localtime(record.created_at):%d %b %Y, %H:%M}"
