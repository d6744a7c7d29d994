"""Written by hand, since only PostgreSQL has trigram indexes. SQLite reads the table instead."""

from django.db import migrations

TABLES = ("cases_case", "cases_patient")


def add(apps, editor):
    if editor.connection.vendor == "postgresql":
        editor.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
        for table in TABLES:
            # A pending list would make every search read the latest additions one by one.
            editor.execute(
                f"CREATE INDEX IF NOT EXISTS {table}_words ON {table} USING gin (search_text gin_trgm_ops) WITH (fastupdate = off)"
            )


def drop(apps, editor):
    for table in TABLES:
        editor.execute(f"DROP INDEX IF EXISTS {table}_words")


class Migration(migrations.Migration):
    dependencies = [("cases", "0001_initial")]
    operations = [migrations.RunPython(add, drop)]
