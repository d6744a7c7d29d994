"""What to tell a user when the server itself is in trouble."""

import sqlite3
from typing import NamedTuple

import psycopg
from django.db import InterfaceError, OperationalError

from annotations.errors import StorageDown, is_full_disk


class Outage(NamedTuple):
    status: int
    code: str
    detail: str


DISK_FULL = Outage(
    507, "disk_full", "The server's disk is full, so this was not saved. Tell a lab admin, then try again."
)
NO_DATABASE = Outage(503, "database_down", "The database cannot be reached. Try again in a moment.")
NO_STORAGE = Outage(503, "storage_down", "The file storage cannot be reached. Try again in a moment.")
UNKNOWN = Outage(500, "server_error", "The server failed. Its log has the cause.")


def outage_behind(error: BaseException | None) -> Outage:
    if isinstance(error, StorageDown):
        return NO_STORAGE
    if is_full_disk(error):
        return DISK_FULL
    if isinstance(error, OperationalError | InterfaceError):
        cause = error.__cause__
        in_sqlite = getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        return DISK_FULL if in_sqlite or isinstance(cause, psycopg.errors.DiskFull) else NO_DATABASE
    return UNKNOWN
