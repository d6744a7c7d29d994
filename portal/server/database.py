import sys

from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from portal.server.data_folder import exclusively


def ensure_database() -> None:
    """Create or upgrade the tables, so that any command can be the first one that a user runs."""
    try:
        connection.ensure_connection()
    except OperationalError as error:
        raise CommandError(f"The database cannot be reached: {error}") from error
    with exclusively(settings.DATA_DIR):
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            print("Preparing the database.", file=sys.stderr)
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
