"""Deleting rows with everything that points at them, found through the models and not from a list."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from django.apps import apps
from django.db import connection
from django.db.models import SET_NULL, Model, QuerySet

from portal.backups.files import FILE_FIELDS
from portal.cases.models import Case
from portal.cases.patients import Patient
from portal.cases.relations import keys_to

Table = type[Model]
IDS_A_QUERY = 900
FILES = {label: field for label, field, _ in FILE_FIELDS} | {"intake.Piece": "file"}


def _batches(ids: Iterable[Any]) -> Iterator[list[Any]]:
    listed = list(ids)
    return (listed[start : start + IDS_A_QUERY] for start in range(0, len(listed), IDS_A_QUERY))


def delete_with_dependants(*starts: QuerySet[Any]) -> set[str]:
    """Returns the names of their files. A row whose key is SET_NULL stays, and loses only the link."""
    doomed, files = _reach(starts), set[str]()
    for table, ids in doomed.items():
        for batch in _batches(ids):
            if field := FILES.get(table._meta.label):
                files.update(table._base_manager.filter(pk__in=batch).values_list(field, flat=True))
            _delete(table, batch)
    return files


def _reach(starts: Iterable[QuerySet[Any]]) -> dict[Table, set[Any]]:
    doomed: dict[Table, set[Any]] = defaultdict(set)
    waiting = [(rows.model, set(rows.values_list("pk", flat=True))) for rows in starts]
    while waiting:
        table, ids = waiting.pop()
        new = ids - doomed[table]
        doomed[table] |= new
        for batch in _batches(new):
            for key in keys_to(table):
                rows = key.model._base_manager.filter(**{f"{key.name}__in": batch}).order_by()
                if key.remote_field.on_delete is SET_NULL:
                    rows.update(**{key.name: None})
                else:
                    waiting.append((key.model, set(rows.values_list("pk", flat=True))))
    hers = doomed[Patient]
    if len(hers) != 1 or Case.objects.filter(pk__in=doomed[Case]).exclude(patient__in=hers).exists():
        raise RuntimeError("The erasure would reach another patient.")
    return doomed


def _delete(table: Table, ids: list[Any]) -> None:
    """Django protects these rows. Both databases check the keys at the commit, so any order will do."""
    key, quote = table._meta.pk, connection.ops.quote_name
    with connection.cursor() as cursor:
        places = ", ".join(["%s"] * len(ids))
        cursor.execute(
            f"DELETE FROM {quote(table._meta.db_table)} WHERE {quote(str(key.column))} IN ({places})",
            [key.get_db_prep_value(pk, connection) for pk in ids],
        )


def unused(files: Iterable[str]) -> set[str]:
    """Files are stored under their hash, so another patient's record may name the same one."""
    left = set(files)
    for label, field in FILES.items():
        for batch in _batches(left):
            named = apps.get_model(label)._base_manager.filter(**{f"{field}__in": batch})
            left -= set(named.values_list(field, flat=True))
    return left
