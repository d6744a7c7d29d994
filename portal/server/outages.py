"""What to tell a user when the server itself is in trouble."""

from typing import NamedTuple

from annotations.errors import StorageDown, is_full_disk, is_outage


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
    while error and not is_outage(error):
        error = error.__cause__ or error.__context__
    if isinstance(error, StorageDown):
        return NO_STORAGE
    if is_full_disk(error):
        return DISK_FULL
    return NO_DATABASE if error else UNKNOWN
