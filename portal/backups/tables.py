"""A table's rows as plain JSON values, which read the same into SQLite and PostgreSQL."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.apps.registry import Apps
from django.db import connection, models, transaction
from django.db.models.functions import Cast
from django.utils.duration import duration_iso_string

Table = type[models.Model]
AS_THEY_ARE = (models.JSONField, models.IntegerField, models.FloatField, models.CharField, models.TextField)


def tables_of(apps: Apps) -> dict[str, Table]:
    every = apps.get_models(include_auto_created=True)
    return {
        table._meta.label_lower: table for table in every if table._meta.managed and not table._meta.proxy
    }


def fields_of(table: Table) -> dict[str, Any]:
    return {field.attname: field for field in table._meta.concrete_fields if not field.generated}


@contextmanager
def one_moment() -> Iterator[None]:
    """Every query inside sees the database as the first one did, and no writer waits."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("BEGIN DEFERRED")  # Django's own transactions take the write lock.
            try:
                yield
            finally:
                connection.rollback()
        return
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield


def rows_of(table: Table) -> Iterator[tuple[Any, ...]]:
    # A JSON column travels as text, which is faster and keeps NULL apart from null.
    columns = [
        Cast(name, models.TextField()) if isinstance(field, models.JSONField) else name
        for name, field in fields_of(table).items()
    ]
    return table._base_manager.order_by("pk").values_list(*columns).iterator()


def as_text(value: object) -> str:
    """What JSON has no type for, in the form that the field's `to_python` reads."""
    if isinstance(value, bytes | memoryview):
        return b64encode(value).decode()
    return duration_iso_string(value) if isinstance(value, timedelta) else str(value)


def insert(table: Table, columns: list[str], rows: Iterable[list[Any]]) -> None:
    fields = [fields_of(table)[name] for name in columns]
    readers = [(place, reader) for place, field in enumerate(fields) if (reader := _reader(field))]

    def prepared(row: list[Any]) -> list[Any]:
        for place, reader in readers:
            if row[place] is not None:
                row[place] = reader(row[place])
        return row

    quote = connection.ops.quote_name
    target = f"{quote(table._meta.db_table)} ({', '.join(quote(field.column) for field in fields)})"
    with connection.cursor() as cursor, connection.wrap_database_errors:
        cursor.execute(f"DELETE FROM {quote(table._meta.db_table)}")  # rows that a migration added
        if connection.vendor == "sqlite":
            places = ", ".join(["%s"] * len(fields))
            streamed: Any = map(prepared, rows)  # The stubs ask for a list, but sqlite3 does not.
            cursor.executemany(f"INSERT INTO {target} VALUES ({places})", streamed)
            return
        with cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(prepared(row))


def _reader(field: Any) -> Callable[[Any], Any] | None:
    if isinstance(field.target_field if field.is_relation else field, AS_THEY_ARE):
        return None
    if isinstance(field, models.BinaryField):
        return lambda text: bytes(field.to_python(text))
    return lambda value: field.get_db_prep_save(field.to_python(value), connection)


def last_id(table: Table) -> int:
    """The highest id ever given out. The audit trail may name a row that is gone, so none is used twice."""
    if not (key := table._meta.auto_field):
        return 0
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [table._meta.db_table])
        else:
            query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))"
            cursor.execute(query, [table._meta.db_table, key.column])
        return max(cursor.fetchone()[0] or 0, table._base_manager.aggregate(top=models.Max("pk"))["top"] or 0)


def set_last_id(table: Table, last: int) -> None:
    if not (last and (key := table._meta.auto_field)):
        return
    name = table._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [name])
            cursor.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", [name, last])
        else:
            cursor.execute("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", [name, key.column, last])
