"""Changing the live model. Workers follow at their next image, and old predictions keep their model."""

from django.db import transaction

from annotations.errors import Refused
from annotations.learning import gate
from annotations.learning.subjects import LEAKY, is_leaky
from annotations.models import ModelVersion, Promotion, TrainingRun

OUTDATED = "It was compared with a model that is no longer live. Train again, to compare with the live one."


def obstacle(run: TrainingRun) -> str | None:
    """Why this run's candidate cannot be promoted, whatever the reason given."""
    if run.candidate is None or run.comparison is None:
        return "This run has produced no model."
    if run.candidate.live:
        return "This model is already live."
    if run.comparison["verdict"] == gate.BLOCKED:
        return " ".join(["The gate has stopped this model.", *run.comparison["objections"]])
    if not run.baseline.live:
        return OUTDATED
    return f"{LEAKY} Train again, for a fair comparison." if is_leaky(run.snapshot) else None


@transaction.atomic
def promote(run: TrainingRun, *, reader: int, reason: str = "") -> Promotion:
    _lock()
    run = TrainingRun.objects.select_related("baseline", "candidate").get(pk=run.pk)
    if sentence := obstacle(run):
        raise Refused(sentence)
    assert run.candidate and run.comparison
    if run.comparison["verdict"] == gate.NEEDS_REASON and not reason.strip():
        raise Refused(" ".join(["Give a reason for promoting this model.", *run.comparison["cautions"]]))
    return _switch(run.baseline, run.candidate, reader=reader, reason=reason.strip(), rollback=False)


def previous_version(live: ModelVersion) -> ModelVersion | None:
    """The model that the live one replaced when it was promoted."""
    promotion = live.promotions.filter(rollback=False).select_related("replaced").first()
    return promotion.replaced if promotion else None


def rolled_back() -> set[int]:
    """The ids of the versions that a pathologist has taken out of service."""
    return set(Promotion.objects.filter(rollback=True).values_list("replaced", flat=True))


@transaction.atomic
def roll_back(version: ModelVersion, *, reader: int) -> Promotion:
    """Take this version out of service. Naming it means that a double click goes back one step, not two."""
    _lock()
    version.refresh_from_db()
    if not version.live:
        raise Refused("That model is no longer live.")
    if (previous := previous_version(version)) is None:
        raise Refused("There is no earlier model to go back to.")
    return _switch(version, previous, reader=reader, reason="", rollback=True)


def _lock() -> None:
    # The first version's row, since which row is live is the very thing that changes.
    ModelVersion.objects.select_for_update(no_key=True).order_by("id").first()


def _switch(old: ModelVersion, new: ModelVersion, *, reader: int, reason: str, rollback: bool) -> Promotion:
    for version, live in ((old, False), (new, True)):
        version.live = live
        version.save(update_fields=["live"])
    return Promotion.objects.create(model=new, replaced=old, reader=reader, reason=reason, rollback=rollback)
