import uuid

import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("annotations", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Patient",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("search_text", models.TextField(blank=True, editable=False)),
                (
                    "issuer",
                    models.CharField(
                        blank=True,
                        help_text="Who gave the ID, such as a hospital. Empty for the lab's own.",
                        max_length=100,
                    ),
                ),
                ("identifier", models.CharField(max_length=100, verbose_name="patient ID")),
                ("name", models.CharField(blank=True, max_length=200)),
                ("birth_date", models.DateField(blank=True, null=True, verbose_name="date of birth")),
                ("subject_key", models.UUIDField(default=uuid.uuid4, editable=False, unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "ordering": ["-id"],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("identifier"),
                        django.db.models.functions.text.Upper("issuer"),
                        name="one_patient_per_identifier",
                        violation_error_message="Another patient has this ID from this issuer.",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Case",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("search_text", models.TextField(blank=True, editable=False)),
                ("accession", models.CharField(db_index=True, max_length=100)),
                ("patient_confirmed", models.BooleanField(default=False)),
                ("requester", models.CharField(blank=True, max_length=200)),
                ("collected_on", models.DateField(blank=True, null=True)),
                (
                    "received_at",
                    models.DateTimeField(default=django.utils.timezone.now, verbose_name="received"),
                ),
                ("last_period", models.DateField(blank=True, null=True)),
                ("history", models.TextField(blank=True, max_length=4000, verbose_name="clinical history")),
                (
                    "hpv",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("positive", "Positive"),
                            ("negative", "Negative"),
                            ("pending", "Pending"),
                            ("not_done", "Not done"),
                        ],
                        max_length=10,
                        verbose_name="high-risk HPV",
                    ),
                ),
                ("high_risk", models.BooleanField(default=False, verbose_name="high-risk patient")),
                (
                    "priority",
                    models.CharField(
                        choices=[("routine", "Routine"), ("urgent", "Urgent")],
                        default="routine",
                        max_length=10,
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("open", "To review"),
                            ("rescreen", "To rescreen"),
                            ("referred", "To sign"),
                            ("signed", "Signed"),
                            ("attention", "Changed after signing"),
                        ],
                        default="open",
                        max_length=10,
                    ),
                ),
                ("revision", models.PositiveIntegerField(default=0)),
                ("rank", models.FloatField(default=0)),
                ("abnormal", models.FloatField(blank=True, null=True)),
                ("suggestion", models.CharField(blank=True, max_length=60)),
                (
                    "confirmed",
                    models.CharField(blank=True, help_text="The gravest label a reader gave.", max_length=60),
                ),
                ("image_count", models.PositiveIntegerField(default=0)),
                ("queued_count", models.PositiveIntegerField(default=0)),
                ("unassessed_count", models.PositiveIntegerField(default=0)),
                ("is_demo", models.BooleanField(default=False)),
                ("is_drawn", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "assignee",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="assigned_cases",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "screener",
                    models.ForeignKey(
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "patient",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="cases", to="cases.patient"
                    ),
                ),
            ],
            options={
                "ordering": ["-id"],
            },
        ),
        migrations.CreateModel(
            name="CaseSlide",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                (
                    "case",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="slide_links",
                        to="cases.case",
                    ),
                ),
                (
                    "slide",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="case_link",
                        to="annotations.slide",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "constraints": [models.UniqueConstraint(fields=("case", "name"), name="one_slide_per_name")],
            },
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                condition=models.Q(("state", "signed"), _negated=True),
                fields=["-rank", "received_at", "id"],
                name="unfinished_by_rank",
            ),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                condition=models.Q(("state", "signed"), _negated=True),
                fields=["received_at", "id"],
                name="unfinished_by_age",
            ),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(fields=["state", "-rank", "received_at", "id"], name="state_by_rank"),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(fields=["state", "received_at", "id"], name="state_by_age"),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                condition=models.Q(models.Q(("state", "signed"), _negated=True), ("priority", "urgent")),
                fields=["-rank", "received_at", "id"],
                name="urgent_by_rank",
            ),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                condition=models.Q(("state", "signed"), _negated=True),
                fields=["assignee", "-rank", "received_at", "id"],
                name="assigned_by_rank",
            ),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                fields=["suggestion", "-rank", "received_at", "id"], name="suggestion_by_rank"
            ),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(fields=["hpv", "state"], name="cases_by_hpv"),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                condition=models.Q(("unassessed_count__gt", 0)),
                fields=["state", "-rank", "received_at", "id"],
                name="unassessed_by_rank",
            ),
        ),
        migrations.AddConstraint(
            model_name="case",
            constraint=models.UniqueConstraint(
                django.db.models.functions.text.Upper("accession"),
                name="one_case_per_accession",
                violation_error_message="Another case has this accession number.",
            ),
        ),
    ]
