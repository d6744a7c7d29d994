from django.db import migrations

FIELDS = {"patient": "identifier", "case": "accession", "user": "username"}
ARROW = " → "


def find_in_the_trail(apps, schema_editor):
    Event, Former = apps.get_model("audit", "Event"), apps.get_model("audit", "FormerIdentifier")
    for kind, field in FIELDS.items():
        rows = Event.objects.filter(action=f"{kind}.changed", details__has_key=field)
        for target_id, details in rows.values_list("target_id", "details"):
            parts = details[field].split(ARROW)
            for end in range(1, len(parts)):  # An identifier may itself hold an arrow.
                text = ARROW.join(parts[:end]).casefold()
                Former.objects.create(text=text, target_type=kind, target_id=int(target_id))


class Migration(migrations.Migration):
    dependencies = [("audit", "0003_former_identifiers")]
    operations = [migrations.RunPython(find_in_the_trail, migrations.RunPython.noop)]
