import errno
import sqlite3

from django.db import InterfaceError, OperationalError

DISK_FULL = "53100"  # PostgreSQL's code. Importing psycopg for its name would slow every command.


class Refused(Exception):
    """Nothing was changed. The message is a sentence for the user."""


class Stale(Refused):
    """Someone else reviewed these cells after the reader last saw them."""

    def __init__(self, cell_ids: list[int]) -> None:
        super().__init__("Someone else has reviewed this in the meantime. Look at their label first.")
        self.cell_ids = cell_ids


class StorageDown(OSError):
    """The S3 server cannot be reached, or says no."""


def is_full_disk(error: BaseException | None) -> bool:
    """The files' disk or the database's."""
    if isinstance(error, OperationalError):
        in_sqlite = _sqlite_code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
        return in_sqlite or getattr(error.__cause__, "sqlstate", None) == DISK_FULL
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_outage(error: BaseException | None) -> bool:
    """Whether the server is at fault, and not the work that it was given."""
    if isinstance(error, OperationalError | InterfaceError):
        return _sqlite_code(error) != sqlite3.SQLITE_ERROR  # which is a fault in the query
    return isinstance(error, StorageDown) or is_full_disk(error)


def _sqlite_code(error: Exception) -> int | None:
    return getattr(error.__cause__, "sqlite_errorcode", None)
