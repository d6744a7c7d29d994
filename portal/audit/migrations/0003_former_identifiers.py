from django.db import migrations, models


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
    ]
