import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Analysis",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("assessed", "Assessed"),
                            ("not_assessable", "Not assessable"),
                            ("failed", "Failed"),
                        ],
                        default="queued",
                        max_length=20,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("suggestion", models.CharField(blank=True, max_length=40)),
                ("abnormal", models.FloatField(blank=True, null=True)),
                (
                    "kind",
                    models.CharField(
                        blank=True,
                        choices=[("cell", "Cell"), ("field", "Field"), ("slide", "Slide")],
                        max_length=10,
                    ),
                ),
                ("microns_per_pixel", models.FloatField(blank=True, null=True)),
                (
                    "scale_from",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("request", "Request"),
                            ("device", "Device"),
                            ("file", "File"),
                            ("estimate", "Estimate"),
                        ],
                        max_length=10,
                    ),
                ),
                ("seconds", models.FloatField(blank=True, null=True)),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("leased_until", models.DateTimeField(blank=True, null=True)),
                ("sent_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "verbose_name_plural": "analyses",
            },
        ),
        migrations.CreateModel(
            name="Slide",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "subject",
                    models.UUIDField(
                        db_index=True, help_text="Stands for the patient, and says nothing about her."
                    ),
                ),
                (
                    "imported",
                    models.BooleanField(
                        default=False, help_text="Teaching material that belongs to no case."
                    ),
                ),
                (
                    "drawn",
                    models.BooleanField(default=False, help_text="Demo cells, never mixed with real ones."),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Snapshot",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sha256", models.CharField(max_length=64, unique=True)),
                ("counts", models.JSONField(help_text="Cells by split, then by label.")),
                ("patients", models.JSONField(help_text="Patients by split.")),
                (
                    "last_review",
                    models.PositiveBigIntegerField(help_text="The newest review when it was taken."),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "ordering": ("-id",),
            },
        ),
        migrations.CreateModel(
            name="Subject",
            fields=[
                ("key", models.UUIDField(primary_key=True, serialize=False)),
                (
                    "split",
                    models.CharField(
                        choices=[("training", "Training"), ("validation", "Validation")], max_length=10
                    ),
                ),
                (
                    "stratum",
                    models.CharField(
                        help_text="Her gravest kind of cell when she was assigned.", max_length=10
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Image",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("sha256", models.CharField(db_index=True, max_length=64)),
                ("file", models.FileField(max_length=200, upload_to="")),
                (
                    "packed",
                    models.BooleanField(
                        default=False, help_text="The file is a zip of a whole slide's files."
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        blank=True, help_text="Shown as text. Never a path, never exported.", max_length=255
                    ),
                ),
                ("width", models.PositiveIntegerField()),
                ("height", models.PositiveIntegerField()),
                (
                    "note",
                    models.TextField(
                        blank=True, help_text="How the file was read, such as which focal plane."
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        blank=True,
                        choices=[("cell", "Cell"), ("field", "Field"), ("slide", "Slide")],
                        help_text="Blank leaves it to the model.",
                        max_length=10,
                    ),
                ),
                ("microns_per_pixel", models.FloatField(blank=True, null=True)),
                (
                    "scale_from",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("request", "Request"),
                            ("device", "Device"),
                            ("file", "File"),
                            ("estimate", "Estimate"),
                        ],
                        max_length=10,
                    ),
                ),
                ("device", models.CharField(blank=True, max_length=200)),
                (
                    "held",
                    models.BooleanField(
                        default=False, help_text="Waits for an admin: not analysed, shown or learnt from."
                    ),
                ),
                (
                    "moved",
                    models.BooleanField(
                        default=False, help_text="Was misfiled once, so it is never used for validation."
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "analysis",
                    models.OneToOneField(
                        blank=True,
                        help_text="The latest one asked for.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="annotations.analysis",
                    ),
                ),
                (
                    "slide",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="images",
                        to="annotations.slide",
                    ),
                ),
            ],
            options={
                "ordering": ("id",),
            },
        ),
        migrations.CreateModel(
            name="Cell",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "shape",
                    models.CharField(
                        choices=[("nucleus", "Nucleus"), ("box", "Box"), ("image", "Image")],
                        default="nucleus",
                        max_length=10,
                    ),
                ),
                ("x", models.PositiveIntegerField()),
                ("y", models.PositiveIntegerField()),
                ("width", models.PositiveIntegerField(default=0)),
                ("height", models.PositiveIntegerField(default=0)),
                (
                    "added",
                    models.BooleanField(
                        default=False, help_text="Marked by a reader and not found by the model."
                    ),
                ),
                (
                    "retired",
                    models.BooleanField(
                        default=False,
                        help_text="Unreviewed, and no longer found by the model or wanted by a reader.",
                    ),
                ),
                ("row", models.CharField(blank=True, max_length=10)),
                ("abnormal", models.FloatField(default=0)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("unreviewed", "Unreviewed"),
                            ("confirmed", "Confirmed"),
                            ("unsure", "Unsure"),
                            ("disputed", "Disputed"),
                        ],
                        default="unreviewed",
                        max_length=10,
                    ),
                ),
                (
                    "label",
                    models.CharField(blank=True, help_text="The latest opinion that stands.", max_length=40),
                ),
                (
                    "worst_label",
                    models.CharField(blank=True, help_text="The gravest opinion that stands.", max_length=40),
                ),
                ("revision", models.PositiveIntegerField(default=0)),
                (
                    "image",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="cells",
                        to="annotations.image",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="analysis",
            name="image",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="analyses", to="annotations.image"
            ),
        ),
        migrations.CreateModel(
            name="LabLabel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=40)),
                (
                    "abnormal",
                    models.BooleanField(
                        help_text="Whether a cell with this label contradicts a negative report."
                    ),
                ),
            ],
            options={
                "ordering": ("id",),
                "constraints": [
                    models.UniqueConstraint(
                        django.db.models.functions.text.Lower("name"), name="one_label_a_name"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="ModelVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                (
                    "origin",
                    models.CharField(
                        choices=[("starter", "Starter"), ("refit", "Quick refit"), ("full", "Full run")],
                        max_length=10,
                    ),
                ),
                ("feature_space", models.CharField(max_length=100)),
                ("classes", models.JSONField()),
                (
                    "normal_ranges",
                    models.JSONField(help_text="Each measurement's [low, high] among normal cells."),
                ),
                ("card", models.JSONField()),
                ("files", models.JSONField(help_text="Each file's SHA-256, by its path in the folder.")),
                ("live", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "parent",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="annotations.modelversion",
                    ),
                ),
                (
                    "snapshot",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="versions",
                        to="annotations.snapshot",
                    ),
                ),
            ],
            options={
                "ordering": ("-id",),
            },
        ),
        migrations.AddField(
            model_name="analysis",
            name="model",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="analyses",
                to="annotations.modelversion",
            ),
        ),
        migrations.CreateModel(
            name="Prediction",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("microns_per_pixel", models.FloatField()),
                ("label", models.CharField(max_length=40)),
                ("abnormal", models.FloatField()),
                ("uncertain", models.BooleanField()),
                (
                    "row",
                    models.CharField(
                        choices=[
                            ("high", "High grade"),
                            ("low", "Low grade"),
                            ("other", "Other findings"),
                            ("uncertain", "Uncertain"),
                            ("normal", "Normal"),
                        ],
                        max_length=10,
                    ),
                ),
                ("scores", models.JSONField()),
                ("measurements", models.JSONField(help_text="The fields of diagnosis.results.Measurements.")),
                ("nucleus", models.JSONField(help_text="An outline, as [x, y] pairs in the image's pixels.")),
                ("cytoplasm", models.JSONField()),
                (
                    "features",
                    models.BinaryField(help_text="Little-endian float16, in the model's feature space."),
                ),
                (
                    "analysis",
                    models.ForeignKey(
                        blank=True,
                        help_text="Empty where the model was pointed at the cell, and did not find it by itself.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="predictions",
                        to="annotations.analysis",
                    ),
                ),
                (
                    "cell",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="predictions",
                        to="annotations.cell",
                    ),
                ),
                (
                    "model",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="predictions",
                        to="annotations.modelversion",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="cell",
            name="prediction",
            field=models.OneToOneField(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="annotations.prediction",
            ),
        ),
        migrations.CreateModel(
            name="Promotion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("rollback", models.BooleanField(default=False)),
                ("reader", models.PositiveBigIntegerField()),
                ("reason", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "model",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="promotions",
                        to="annotations.modelversion",
                    ),
                ),
                (
                    "replaced",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="annotations.modelversion",
                    ),
                ),
            ],
            options={
                "ordering": ("-id",),
            },
        ),
        migrations.CreateModel(
            name="Region",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("left", models.PositiveIntegerField()),
                ("top", models.PositiveIntegerField()),
                ("width", models.PositiveIntegerField()),
                ("height", models.PositiveIntegerField()),
                (
                    "status",
                    models.CharField(
                        choices=[("queued", "Queued"), ("done", "Done"), ("failed", "Failed")],
                        default="queued",
                        max_length=10,
                    ),
                ),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("leased_until", models.DateTimeField(blank=True, null=True)),
                ("sent_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("seconds", models.FloatField(default=0)),
                ("areas", models.JSONField(default=list)),
                ("spots", models.JSONField(default=list)),
                ("votes", models.JSONField(default=list, help_text="Emptied once the slide is concluded.")),
                ("squamous", models.PositiveIntegerField(default=0)),
                ("misfit", models.FloatField(default=1)),
                (
                    "analysis",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="regions",
                        to="annotations.analysis",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Review",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("reader", models.PositiveBigIntegerField(db_index=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[("opinion", "Opinion"), ("settlement", "Settlement"), ("undo", "Undo")],
                        default="opinion",
                        max_length=10,
                    ),
                ),
                ("label", models.CharField(blank=True, max_length=40)),
                (
                    "action",
                    models.UUIDField(
                        help_text="Chosen by the client, so that sending an action twice does it once."
                    ),
                ),
                ("suggestion_visible", models.BooleanField()),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                (
                    "cell",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="reviews",
                        to="annotations.cell",
                    ),
                ),
                (
                    "prediction",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="reviews",
                        to="annotations.prediction",
                    ),
                ),
                (
                    "undoes",
                    models.OneToOneField(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="undone_by",
                        to="annotations.review",
                    ),
                ),
            ],
            options={
                "ordering": ("id",),
            },
        ),
        migrations.CreateModel(
            name="SnapshotCell",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("x", models.PositiveIntegerField()),
                ("y", models.PositiveIntegerField()),
                ("label", models.CharField(max_length=40)),
                ("subject", models.UUIDField()),
                (
                    "split",
                    models.CharField(
                        choices=[("training", "Training"), ("validation", "Validation")], max_length=10
                    ),
                ),
                ("microns_per_pixel", models.FloatField(null=True)),
                (
                    "complete",
                    models.BooleanField(help_text="Every cell known in its image is in the snapshot."),
                ),
                (
                    "cell",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="annotations.cell"
                    ),
                ),
                (
                    "snapshot",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="cells",
                        to="annotations.snapshot",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="TrainingRun",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(choices=[("refit", "Quick refit"), ("full", "Full run")], max_length=10),
                ),
                (
                    "method",
                    models.CharField(
                        choices=[
                            ("fusion-svm", "fusion-svm"),
                            ("deep-mlp", "deep-mlp"),
                            ("cascade-forest", "cascade-forest"),
                            ("q-fuzzy", "q-fuzzy"),
                        ],
                        default="fusion-svm",
                        max_length=40,
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="queued",
                        max_length=10,
                    ),
                ),
                (
                    "active",
                    models.BooleanField(
                        default=True, help_text="Queued or running. Only one run is, at any time."
                    ),
                ),
                ("stage", models.CharField(blank=True, max_length=200)),
                ("progress", models.FloatField(default=0)),
                ("reason", models.TextField(blank=True)),
                (
                    "comparison",
                    models.JSONField(blank=True, help_text="See annotations.gate.compare.", null=True),
                ),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("leased_until", models.DateTimeField(blank=True, null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                (
                    "baseline",
                    models.ForeignKey(
                        help_text="Live when it began.",
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="annotations.modelversion",
                    ),
                ),
                (
                    "candidate",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to="annotations.modelversion",
                    ),
                ),
                (
                    "snapshot",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="runs",
                        to="annotations.snapshot",
                    ),
                ),
            ],
            options={
                "ordering": ("-id",),
            },
        ),
        migrations.AddIndex(
            model_name="analysis",
            index=models.Index(
                condition=models.Q(("status", "queued")), fields=["sent_at"], name="queued_analyses"
            ),
        ),
        migrations.AddConstraint(
            model_name="analysis",
            constraint=models.CheckConstraint(
                condition=models.Q(("status", "assessed"), ("suggestion", ""), _connector="OR"),
                name="no_suggestion_unless_assessed",
            ),
        ),
        migrations.AddIndex(
            model_name="cell",
            index=models.Index(fields=["image", "y", "x", "id"], name="cells_by_place"),
        ),
        migrations.AddIndex(
            model_name="cell",
            index=models.Index(
                condition=models.Q(("added", False), ("retired", False)),
                fields=["image", "row", "-abnormal", "id"],
                name="cells_by_rank",
            ),
        ),
        migrations.AddIndex(
            model_name="cell",
            index=models.Index(
                condition=models.Q(("revision__gt", 0)), fields=["image"], name="touched_cells"
            ),
        ),
        migrations.AddIndex(
            model_name="cell",
            index=models.Index(
                condition=models.Q(("state", "unreviewed"), _negated=True),
                fields=["state", "id"],
                name="reviewed_cells",
            ),
        ),
        migrations.AddConstraint(
            model_name="cell",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("prediction", None), models.Q(("row", ""), _negated=True), _connector="OR"
                ),
                name="a_predicted_cell_has_a_row",
            ),
        ),
        migrations.AddConstraint(
            model_name="cell",
            constraint=models.UniqueConstraint(
                condition=models.Q(("shape", "image")), fields=("image",), name="one_whole_image_mark"
            ),
        ),
        migrations.AddConstraint(
            model_name="cell",
            constraint=models.CheckConstraint(
                condition=models.Q(("retired", False), ("state", "unreviewed"), _connector="OR"),
                name="reviewed_cells_are_never_dropped",
            ),
        ),
        migrations.AddIndex(
            model_name="region",
            index=models.Index(
                condition=models.Q(("status", "queued")), fields=["id"], name="queued_regions"
            ),
        ),
        migrations.AddConstraint(
            model_name="region",
            constraint=models.UniqueConstraint(fields=("analysis", "top", "left"), name="one_region_a_place"),
        ),
        migrations.AddConstraint(
            model_name="review",
            constraint=models.UniqueConstraint(fields=("action", "cell"), name="an_action_happens_once"),
        ),
        migrations.AddConstraint(
            model_name="review",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("kind", "undo"), ("label", ""), ("undoes__isnull", False)),
                    models.Q(
                        models.Q(("kind", "undo"), _negated=True),
                        ("undoes__isnull", True),
                        models.Q(("label", ""), _negated=True),
                    ),
                    _connector="OR",
                ),
                name="a_review_labels_or_undoes",
            ),
        ),
        migrations.AddConstraint(
            model_name="image",
            constraint=models.UniqueConstraint(fields=("slide", "sha256"), name="same_bytes_same_image"),
        ),
        migrations.AddConstraint(
            model_name="modelversion",
            constraint=models.UniqueConstraint(
                condition=models.Q(("live", True)), fields=("live",), name="one_live_model"
            ),
        ),
        migrations.AddConstraint(
            model_name="snapshotcell",
            constraint=models.UniqueConstraint(fields=("snapshot", "cell"), name="once_in_a_snapshot"),
        ),
        migrations.AddConstraint(
            model_name="trainingrun",
            constraint=models.UniqueConstraint(
                condition=models.Q(("active", True)), fields=("active",), name="one_training_at_a_time"
            ),
        ),
    ]
