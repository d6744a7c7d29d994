from django.db import migrations, models

FIXED = ("id", "at", "actor", "user_id", "device_id", "action", "target_type")
REFUSAL = "'The audit trail is only added to.'"


def is_redaction(same):
    return " AND ".join(
        [
            "EXISTS (SELECT 1 FROM audit_redaction)",
            *(f"NEW.{column} {same} OLD.{column}" for column in FIXED),
            *(
                f"(NEW.{column} IS NULL OR NEW.{column} {same} OLD.{column})"
                for column in ("case_id", "patient_id")
            ),
            "NEW.target_id IN ('', OLD.target_id)",
        ]
    )


TRIGGERS = {
    "sqlite": [
        "DROP TRIGGER IF EXISTS audit_no_update",
        f"CREATE TRIGGER audit_no_update BEFORE UPDATE ON audit_event WHEN NOT ({is_redaction('IS')}) "
        f"BEGIN SELECT RAISE(ABORT, {REFUSAL}); END",
    ],
    "postgresql": [
        "CREATE OR REPLACE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
        f"IF TG_OP = 'UPDATE' AND {is_redaction('IS NOT DISTINCT FROM')} THEN RETURN NEW; END IF; "
        f"RAISE integrity_constraint_violation USING MESSAGE = {REFUSAL}; END $$",
    ],
}


def allow_redactions(apps, schema_editor):
    for statement in TRIGGERS[schema_editor.connection.vendor]:
        schema_editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("audit", "0003_former_identifiers")]
    operations = [
        migrations.CreateModel(
            name="Redaction",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                )
            ],
        ),
        migrations.RunPython(allow_redactions, migrations.RunPython.noop),
    ]
