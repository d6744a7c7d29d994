"""Writing to the audit trail."""

from typing import Any

from django.db.models import Model

from portal.audit.models import Event


def record(actor: object, action: str, target: Model | None = None, /, **details: Any) -> Event:
    """Note that the actor did something, such as "case.viewed". Call it in the transaction that did it.

    The event is filed under the target's case and patient. For a target that has no `case`, pass `case=`.
    """
    event = event_for(actor, action, target, **details)
    event.save()
    return event


def event_for(actor: object, action: str, target: Model | None = None, /, **details: Any) -> Event:
    """The event that `record` would save, for an import to save in bulk."""
    kind = target._meta.model_name if target else ""
    case = details.pop("case", None) or (target if kind == "case" else getattr(target, "case", None))
    return Event(
        actor=str(actor),
        **({str(actor._meta.model_name): actor} if isinstance(actor, Model) else {}),  # A user or a device.
        action=action,
        target_type=kind or "",
        target_id=str(target.pk) if target else "",
        case_id=case.pk if case else None,
        patient_id=target.pk if target and kind == "patient" else getattr(case, "patient_id", None),
        details=details,
    )
