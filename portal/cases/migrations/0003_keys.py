from collections import Counter
from unicodedata import normalize

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import portal.cases.keys
import portal.identifiers
from portal.identifiers import fold, loosely


def add_keys(apps, editor):
    """Records that now share their keys are all kept as they are, and numbered. None is merged."""
    seen = Counter()

    def twin(*keys):
        seen[keys] += 1
        return seen[keys] - 1

    def rows(model, *names):
        return list(apps.get_model("cases", model).objects.order_by("id").values_list("id", *names))

    patients = [
        (fold(issuer), loosely(identifier), twin(normalize("NFC", identifier), fold(issuer)), pk)
        for pk, identifier, issuer in rows("Patient", "identifier", "issuer")
    ]
    cases = [(fold(accession), twin(fold(accession)), pk) for pk, accession in rows("Case", "accession")]
    with editor.connection.cursor() as cursor:
        cursor.executemany(
            "UPDATE cases_patient SET issuer_key = %s, identifier_key = %s, twin = %s WHERE id = %s", patients
        )
        cursor.executemany("UPDATE cases_case SET accession_key = %s, twin = %s WHERE id = %s", cases)


def without(model, constraint):
    """`restore` drops these indexes before it fills the tables, so they may be gone."""
    removal = migrations.RemoveConstraint(model_name=model, name=constraint)
    return migrations.RunSQL(f"DROP INDEX IF EXISTS {constraint}", state_operations=[removal])


class Migration(migrations.Migration):
    dependencies = [
        ("cases", "0002_trigram_indexes"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        without("case", "one_case_per_accession"),
        without("patient", "one_patient_per_identifier"),
        migrations.AddField(
            model_name="case",
            name="accession_key",
            field=models.TextField(blank=True, editable=False),
        ),
        migrations.AddField(
            model_name="case",
            name="twin",
            field=models.PositiveSmallIntegerField(default=0, editable=False),
        ),
        migrations.AddField(
            model_name="patient",
            name="identifier_key",
            field=models.TextField(blank=True, editable=False),
        ),
        migrations.AddField(
            model_name="patient",
            name="issuer_key",
            field=models.TextField(blank=True, editable=False),
        ),
        migrations.AddField(
            model_name="patient",
            name="twin",
            field=models.PositiveSmallIntegerField(default=0, editable=False),
        ),
        migrations.AlterField(
            model_name="case",
            name="accession",
            field=portal.cases.keys.FoldedField(
                db_index=True, max_length=100, validators=[portal.identifiers.validate_identifier]
            ),
        ),
        migrations.AlterField(
            model_name="patient",
            name="identifier",
            field=models.CharField(
                max_length=100, validators=[portal.identifiers.validate_identifier], verbose_name="patient ID"
            ),
        ),
        migrations.AlterField(
            model_name="patient",
            name="issuer",
            field=portal.cases.keys.FoldedField(
                blank=True,
                help_text="Who gave the ID, such as a hospital. Empty for the lab's own.",
                max_length=100,
                validators=[portal.identifiers.validate_identifier],
            ),
        ),
        migrations.AlterField(
            model_name="patient",
            name="name",
            field=models.CharField(
                blank=True, max_length=200, validators=[portal.identifiers.validate_one_line]
            ),
        ),
        migrations.RunPython(add_keys),
        migrations.AddIndex(
            model_name="patient",
            index=models.Index(fields=["identifier_key", "issuer_key"], name="patients_by_loose_id"),
        ),
        migrations.AddIndex(
            model_name="patient",
            index=models.Index(fields=["birth_date"], name="patients_by_birth"),
        ),
        migrations.AddIndex(
            model_name="patient",
            index=models.Index(condition=models.Q(("twin__gt", 0)), fields=["id"], name="twin_patients"),
        ),
        migrations.AddConstraint(
            model_name="case",
            constraint=models.UniqueConstraint(fields=("accession_key", "twin"), name="one_case_per_key"),
        ),
        migrations.AddConstraint(
            model_name="patient",
            constraint=models.UniqueConstraint(
                fields=("identifier", "issuer_key", "twin"), name="one_patient_per_key"
            ),
        ),
        migrations.CreateModel(
            name="RefusedFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("accession_key", models.TextField(db_index=True)),
                ("name", models.CharField(blank=True, max_length=255)),
                ("sha256", models.CharField(blank=True, db_index=True, max_length=64)),
                ("reason", models.TextField()),
                ("sender", models.CharField(max_length=200)),
                ("refused_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "case",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="refused_files",
                        to="cases.case",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
    ]
