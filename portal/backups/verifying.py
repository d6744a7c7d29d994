"""Checking files against their hashes, in the lab or in a backup."""

from collections.abc import Iterator

from django.apps import apps

from annotations import storage
from portal.accounts.roles import CONSOLE
from portal.audit.trail import record
from portal.backups.files import MENDED, Fault, fault_in, files_in, stored_files, with_progress
from portal.backups.folder import Backup
from portal.backups.restoring import put_back


def verify_lab(mend_from: Backup | None = None) -> Iterator[Fault]:
    faults = []
    for file in with_progress(stored_files(apps), "Checking"):
        if fault := fault_in(file, storage.read(file.name)):
            faults.append(
                fault._replace(kind=MENDED) if mend_from and not put_back(file, mend_from) else fault
            )
            yield faults[-1]
    record(CONSOLE, "files.verified", faults=files_in(faults))


def verify_backup(backup: Backup) -> Iterator[Fault]:
    for file in with_progress(backup.files(), "Checking"):
        copy = backup.copy_of(file)
        if fault := fault_in(file._replace(name=str(copy)), storage.read_path(copy)):
            yield fault
