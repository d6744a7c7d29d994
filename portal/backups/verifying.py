"""Checking files against their hashes, in the lab or in a backup."""

from collections.abc import Iterator

from django.apps import apps

from annotations import storage
from portal.accounts.roles import CONSOLE
from portal.audit.trail import record
from portal.backups.files import Fault, fault_in, stored_files, with_progress
from portal.backups.folder import Backup
from portal.backups.restoring import put_back

MENDED = "mended"


def verify_lab(mend_from: Backup | None = None) -> Iterator[Fault | None]:
    """One answer for each file."""
    files = faults = 0
    for file in with_progress(stored_files(apps), "Checking"):
        fault = fault_in(file, storage.read(file.name))
        if fault and mend_from and not put_back(file, mend_from):
            fault = fault._replace(kind=MENDED)
        files += 1
        faults += bool(fault and fault.kind != MENDED)
        yield fault
    record(CONSOLE, "files.verified", files=files, faults=faults)


def verify_backup(backup: Backup) -> Iterator[Fault | None]:
    for file in with_progress(backup.files(), "Checking"):
        copy = backup.copy_of(file)
        yield fault_in(file._replace(name=str(copy)), storage.read_path(copy))
