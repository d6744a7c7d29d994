"""Saving an edit in a way that the audit trail can describe."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models import Model

from portal.audit.models import FormerIdentifier


def apply_changes(instance: Model, values: Mapping[str, Any]) -> dict[str, str]:
    """Validate and save the values. Returns what changed, as "old → new" by field."""
    adding = instance._state.adding
    kind = instance._meta.model_name or ""
    identifying = FormerIdentifier.FIELDS.get(kind, "")
    former = getattr(instance, identifying, "")
    changes = set_values(instance, values, adding=adding)
    if not (adding or changes):
        return {}
    instance.full_clean(exclude=[field.name for field in instance._meta.fields if field.name == "password"])
    try:
        with transaction.atomic():
            instance.save(update_fields=None if adding else list(changes))
            if identifying in changes and not adding:
                FormerIdentifier.objects.create(
                    text=former.casefold(), target_type=kind, target_id=instance.pk
                )
    except IntegrityError as error:
        raise ValidationError("Someone else has just saved the same thing.") from error
    return changes


def set_values(instance: Model, values: Mapping[str, Any], *, adding: bool = False) -> dict[str, str]:
    """The first half of `apply_changes`, which neither validates nor saves."""
    changes = {}
    for name, new in values.items():
        old = getattr(instance, name, None)
        if old != new:
            setattr(instance, name, new)
            changes[name] = _text(new) if adding else f"{_text(old)} → {_text(new)}"
    return changes


def _text(value: Any) -> str:
    return "(empty)" if value in (None, "") else str(value)
