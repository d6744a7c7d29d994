"""A lab's records, read without any of the backup's own code. Scratch labs call these too."""

import hashlib
import json
from contextlib import suppress

from django.apps import apps
from django.core.management import call_command
from django.db import IntegrityError, connection, transaction

from portal.audit.models import Event
from portal.cases.patients import Patient

NOT_COMPARED = {"sessions.Session", "status.Heartbeat", "review.Presence", "intake.Upload", "intake.Piece"}


def contents():
    def plain(value):
        return bytes(value).hex() if isinstance(value, bytes | memoryview) else repr(value)

    def digest(model):
        rows = model._base_manager.order_by("pk")
        rows = rows.exclude(action__startswith="backup.") if model is Event else rows
        text = json.dumps(list(rows.values()), default=plain, sort_keys=True)
        return [len(rows), hashlib.sha256(text.encode()).hexdigest()]

    return {
        model._meta.label: digest(model)
        for model in apps.get_models()
        if model._meta.label not in NOT_COMPARED
    }


def backed_up(folder):
    call_command("backup", folder)
    return contents()


def after_a_restore(folder):
    """The lab has been started once by now, so `restore` finds empty tables."""
    call_command("restore", folder)
    changed = []
    for statement in ("UPDATE audit_event SET actor = 'forged'", "DELETE FROM audit_event"):
        with suppress(IntegrityError), transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(statement)
            changed.append(statement)
    found = {"contents": contents(), "audit_changed": changed}
    with transaction.atomic():
        found["next_patient"] = Patient.objects.create(identifier="After a restore").pk
        transaction.set_rollback(True)
    return found
