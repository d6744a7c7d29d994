"""Earlier imports stored their labels as blind opinions. The audit trail tells the two apart."""

from datetime import timedelta
from typing import Any

from django.db import migrations

READINGS = ("cells.labelled", "cell.added", "image.labelled")
SAME_REQUEST = timedelta(minutes=1)


def mark_imported(apps: Any, schema_editor: Any) -> None:
    """A reading is audited with its cells as it is saved. An import never was."""
    events = apps.get_model("audit", "Event").objects
    reviews = apps.get_model("annotations", "Review").objects
    importers = {user or 0 for user in events.filter(action="labels.imported").values_list("user", flat=True)}
    unseen = reviews.filter(kind="opinion", suggestion_visible=False, reader__in=importers)
    for action, reader, cell, at in list(unseen.values_list("action", "reader", "cell", "created_at")):
        readings = events.filter(action__in=READINGS, user=reader, at__range=(at, at + SAME_REQUEST))
        if not any(
            cell in details.get("cells", ()) for details in readings.values_list("details", flat=True)
        ):
            unseen.filter(action=action, cell=cell).update(kind="imported")


class Migration(migrations.Migration):
    dependencies = (("annotations", "0001_initial"), ("audit", "0002_rows_are_only_added"))
    operations = (migrations.RunPython(mark_imported, migrations.RunPython.noop),)
