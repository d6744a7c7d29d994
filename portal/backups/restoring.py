"""Filling an empty lab from a backup. If that is cut short, the lab stays empty and it can be run again."""

from functools import partial

from django.db import connection, transaction

from annotations import storage
from annotations.errors import Refused
from portal.accounts.roles import CONSOLE
from portal.audit.trail import record
from portal.backups.files import Fault, StoredFile, fault_in, files_in, with_progress
from portal.backups.folder import Backup
from portal.backups.making import PASSING
from portal.backups.schema import Schema
from portal.backups.tables import insert, set_last_id
from portal.server.database import changing_tables, ensure_database
from portal.status.models import Heartbeat

# What a lab has merely for having been started.
FROM_STARTING = {"contenttypes.contenttype", "auth.permission", "server.secretkey", *PASSING}


class BadFiles(Refused):
    def __init__(self, faults: list[Fault]) -> None:
        super().__init__(
            f"The backup lacks a sound copy of {files_in(faults)} of its files, so the lab was not restored. "
            "Use another backup, or add --without-bad-files."
        )
        self.faults = faults


def restore(backup: Backup, *, without_bad_files: bool = False) -> list[Fault]:
    with changing_tables():
        wanted = Schema(map(tuple, backup.manifest["migrations"]))
        present = Schema.of_the_database()
        _require_empty(present)
        files = with_progress(backup.files(), "Copying")
        faults = [fault for file in files if _is_bad(file) and (fault := put_back(file, backup))]
        if faults and not without_bad_files:
            raise BadFiles(faults)
        _require_empty(present)  # Copying may have taken days.
        present.drop()
        wanted.build()
        wanted.drop_dialect_indexes()
        _fill(wanted, backup)
    ensure_database()
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("ANALYZE")
    record(CONSOLE, "backup.restored", folder=str(backup.path), faults=files_in(faults))
    return faults


def put_back(file: StoredFile, backup: Backup) -> Fault | None:
    return fault_in(file, storage.read_path(backup.copy_of(file)), partial(storage.put, file.name))


def _is_bad(file: StoredFile) -> bool:
    return not storage.backend().exists(file.name) or bool(fault_in(file, storage.read(file.name)))


def _require_empty(schema: Schema) -> None:
    for name, table in schema.tables.items():
        if name not in FROM_STARTING and table._base_manager.exists():
            raise Refused(
                f"This lab is not empty: it has {table._meta.verbose_name_plural}. "
                "Restore into a new data folder or database."
            )
    if "status.heartbeat" in schema.tables and Heartbeat.objects.alive().exists():
        raise Refused("This lab is running. Stop `serve` on every machine first.")


def _fill(schema: Schema, backup: Backup) -> None:
    with connection.constraint_checks_disabled(), transaction.atomic():
        for name, table in schema.tables.items():
            facts = backup.manifest["tables"][name]
            insert(table, facts["columns"], backup.rows(name))
            set_last_id(table, facts["last_id"])
        connection.check_constraints()
