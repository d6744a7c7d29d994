from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("annotations", "0002_cells_at_scale")]

    operations = [
        migrations.AddField(
            model_name="trainingrun",
            name="method",
            field=models.CharField(
                choices=[(name, name) for name in ("fusion-svm", "deep-mlp", "cascade-forest", "q-fuzzy")],
                default="fusion-svm",
                max_length=40,
            ),
        ),
    ]
