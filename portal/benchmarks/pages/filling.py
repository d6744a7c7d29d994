"""Filling PostgreSQL's tables in bulk, without the ORM."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.apps import apps
from django.core.management.color import no_style
from django.db import connection
from django.db.models import Model


def run(statement: str, *values: Any) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else []


def insert(model: type[Model], source: str, /, **columns: object) -> None:
    """One row for each of `source`. Columns are SQL expressions; the others take the model's defaults."""
    blank, defaults = model(), []
    for field in model._meta.fields:
        if not (field.name in columns or field.null or field.primary_key or field.has_db_default()):
            columns[field.name] = "%s"
            defaults.append(field.get_db_prep_save(field.pre_save(blank, add=True), connection))
    names = {field.name: f'"{field.column}"' for field in model._meta.fields}
    target = f"{model._meta.db_table} ({', '.join(names[name] for name in columns)})"
    run(f"INSERT INTO {target} SELECT {', '.join(map(str, columns.values()))} FROM {source}", *defaults)


@contextmanager
def unindexed(*models: type[Model]) -> Iterator[None]:
    """Building an index once is many times faster than keeping it up, and so is checking a foreign key."""
    tables = [model._meta.db_table for model in models]
    keys = run(
        "SELECT conrelid::regclass, conname, pg_get_constraintdef(oid) FROM pg_constraint "
        "WHERE contype = 'f' AND conrelid = ANY(%s::regclass[])",
        tables,
    )
    indexes = run(
        "SELECT indexrelid::regclass, pg_get_indexdef(indexrelid) FROM pg_index "
        "WHERE NOT indisunique AND indrelid = ANY(%s::regclass[])",
        tables,
    )
    run("SET CONSTRAINTS ALL IMMEDIATE")
    for table, name, _ in keys:
        run(f"ALTER TABLE {table} DROP CONSTRAINT {name}")
    for name, _ in indexes:
        run(f"DROP INDEX {name}")
    yield
    run("SET LOCAL maintenance_work_mem = '512MB'")
    for _, definition in indexes:
        run(definition)
    for table, name, definition in keys:
        run(f"ALTER TABLE {table} ADD CONSTRAINT {name} {definition} NOT VALID")
    run("SET CONSTRAINTS ALL DEFERRED")


def continue_ids() -> None:
    """After rows were given their ids by hand."""
    for statement in connection.ops.sequence_reset_sql(no_style(), list(apps.get_models())):
        run(statement)
