import sys
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from annotations.storage.cache import locked
from portal.server.data_folder import save_secret_key
from portal.server.models import SecretKey

SCHEMA_LOCK = (0x4379, 0x746F)


def ensure_database() -> None:
    """Create or upgrade the tables, so that any command can be the first one that a user runs."""
    with changing_tables():
        if not up_to_date():
            print("Preparing the database.", file=sys.stderr)
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        key, _ = SecretKey.objects.get_or_create(pk=1, defaults={"value": settings.SECRET_KEY})
        if key.value != settings.SECRET_KEY:  # This machine is joining a lab, or the lab was restored.
            save_secret_key(settings.DATA_DIR, key.value)
            settings.SECRET_KEY = key.value


def up_to_date() -> bool:
    executor = MigrationExecutor(connection)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())


def connect() -> None:
    try:
        connection.ensure_connection()
    except OperationalError as error:
        raise CommandError(f"The database cannot be reached: {error}") from error


@contextmanager
def changing_tables() -> Iterator[None]:
    """One process at a time, on whichever machine."""
    connect()
    if connection.vendor == "sqlite":
        with locked(settings.DATA_DIR):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s, %s)", SCHEMA_LOCK)
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s, %s)", SCHEMA_LOCK)
