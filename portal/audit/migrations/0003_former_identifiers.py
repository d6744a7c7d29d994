from django.db import migrations, models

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
    dependencies = [
        ("audit", "0002_rows_are_only_added"),
    ]

    operations = [
        migrations.CreateModel(
            name="FormerIdentifier",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.TextField(db_index=True, help_text="Case-folded.")),
                ("target_type", models.CharField(max_length=60)),
                ("target_id", models.BigIntegerField()),
            ],
        ),
        migrations.RunPython(find_in_the_trail, migrations.RunPython.noop),
    ]
