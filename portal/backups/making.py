"""Making a backup while the site runs."""

import logging
import shutil
import time
from functools import partial
from pathlib import Path

from django.conf import settings
from django.db import DatabaseError, connection
from django.utils import timezone

from annotations import storage
from annotations.errors import Refused
from annotations.storage.cache import locked
from annotations.storage.disk import move_into_place
from portal import __version__
from portal.accounts.roles import CONSOLE
from portal.audit.trail import record
from portal.backups.files import Fault, fault_in, files_in, stored_files, with_progress
from portal.backups.folder import FILES, NAME_FORMAT, Backup
from portal.backups.schema import Schema
from portal.backups.tables import fields_of, last_id, one_moment, rows_of
from portal.server.database import up_to_date

# Logins, signs of life, and uploads that have not ended. None would be true after a restore.
PASSING = {
    "learning.storedoverview",
    "sessions.session",
    "review.presence",
    "status.heartbeat",
    "intake.upload",
    "intake.piece",
}

log = logging.getLogger(__name__)


def make_backup(folder: Path) -> tuple[Path, list[Fault]]:
    """Also gives the files that it lacks, since the lab's own copy was bad. It never migrates."""
    if not Schema.of_the_database().migrations:
        where = "the database that DATABASE_URL names" if settings.DATABASE_URL else settings.DATA_DIR
        raise Refused(f"There is no lab in {where}.")
    with locked(folder):
        draft = Backup(folder / "unfinished")
        shutil.rmtree(draft.path, ignore_errors=True)
        (folder / FILES).mkdir(mode=0o700, exist_ok=True)
        while (path := folder / timezone.now().strftime(NAME_FORMAT)).exists():
            time.sleep(0.2)
        _add_tables(draft)
        connection.close()  # The files may take days.
        faults = _add_files(draft)
        move_into_place(draft.path, path)
    try:
        if up_to_date():
            record(CONSOLE, "backup.made", folder=str(path), faults=files_in(faults))
    except DatabaseError:  # as when the lab's disk is full, which is a good time for a backup
        log.warning("The backup is whole, but could not be noted in the audit trail.")
    return path, faults


def _add_tables(backup: Backup) -> None:
    with one_moment():
        schema, tables = Schema.of_the_database(), {}
        for name, table in schema.tables.items():
            backup.add_rows(name, () if name in PASSING else rows_of(table))
            tables[name] = {"columns": list(fields_of(table)), "last_id": last_id(table)}
        backup.add_rows(FILES, stored_files(schema.apps))
    backup.add_manifest(version=__version__, migrations=schema.migrations, tables=tables)


def _add_files(backup: Backup) -> list[Fault]:
    """A file is stored before its row and is never changed, so it can be copied after the tables."""
    new = (file for file in with_progress(backup.files(), "Copying") if not backup.copy_of(file).exists())
    copied = (fault_in(file, storage.read(file.name), partial(backup.add_copy, file)) for file in new)
    return list(filter(None, copied))
