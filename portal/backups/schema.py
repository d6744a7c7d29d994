"""The tables as they were at some point in the migrations' history.

A backup names its migrations. Any later release builds those very tables, fills them, and then migrates.
So a released migration is never edited or removed, even after it has been squashed.
"""

from collections.abc import Iterable

from django.apps.registry import Apps
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from annotations.errors import Refused
from portal.backups.tables import tables_of

Migration = tuple[str, str]
# Unique indexes of early tables that each database judges differently, so that one's rows may break
# another's. A later migration drops them anyway.
DIALECT_INDEXES = ("one_patient_per_identifier", "one_case_per_accession")


class Schema:
    def __init__(self, migrations: Iterable[Migration]) -> None:
        self.migrations = sorted(migrations)
        self.executor = MigrationExecutor(connection)
        loader = self.executor.loader
        if unknown := set(self.migrations) - set(loader.disk_migrations):
            raise Refused(
                f"The tables are from a newer Cytodesk ({'.'.join(min(unknown))}). Upgrade, then try again."
            )
        if not set(self.migrations) <= set(loader.graph.nodes):  # Some have been squashed since.
            loader = self.executor.loader = MigrationLoader(connection, replace_migrations=False)
        self.apps: Apps = loader.project_state(self.migrations).apps
        self.tables = tables_of(self.apps)

    @classmethod
    def of_the_database(cls) -> "Schema":
        loader = MigrationExecutor(connection).loader
        squashed = set(loader.disk_migrations) - set(loader.graph.nodes)
        return cls(set(loader.applied_migrations) - squashed)

    def build(self) -> None:
        """In a database that has no tables."""
        loader = self.executor.loader
        loader.applied_migrations = {}
        in_order = dict.fromkeys(
            step for last in self.migrations for step in loader.graph.forwards_plan(last)
        )
        self.executor.migrate(self.migrations, [(loader.disk_migrations[step], False) for step in in_order])

    def drop_dialect_indexes(self) -> None:
        with connection.cursor() as cursor:
            for name in DIALECT_INDEXES:
                cursor.execute(f"DROP INDEX IF EXISTS {name}")

    def drop(self) -> None:
        names = [*(table._meta.db_table for table in self.tables.values()), "django_migrations"]
        cascade = "CASCADE" if connection.vendor == "postgresql" else ""
        with connection.constraint_checks_disabled(), transaction.atomic(), connection.cursor() as cursor:
            for name in names:
                cursor.execute(f"DROP TABLE IF EXISTS {connection.ops.quote_name(name)} {cascade}")
