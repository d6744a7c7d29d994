"""A deleted row stays in the database's files until they are written afresh."""

from django.db import OperationalError, connection

# Rewriting a table stops everything that uses it, so a larger one is left for a quiet hour.
LARGEST_REWRITTEN = 200 * 10**6
TABLES = """
    SELECT oid::regclass::text, pg_total_relation_size(oid) FROM pg_class
    WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace ORDER BY 1
"""
# ANALYZE leaves an emptied table's old samples. Giving a column its own type again removes them.
STALE_SAMPLES = """
    SELECT c.oid::regclass::text, quote_ident(a.attname), format_type(atttypid, atttypmod)
    FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
    JOIN pg_stats s ON (s.schemaname, s.tablename, s.attname) = (current_schema(), c.relname, a.attname)
    WHERE c.relkind = 'r' AND c.relnamespace = current_schema()::regnamespace AND c.reltuples = 0
    AND atttypid::regtype::text NOT IN ('bigint', 'integer', 'smallint', 'boolean')
"""


def compact() -> list[str]:
    """Returns the tables that were too large. Raises OperationalError if the database is too busy."""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA busy_timeout = 5000")  # Writers wait for as long as the checkpoint does.
            try:
                if cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    raise OperationalError("A reader still needs the write-ahead log.")
            finally:
                connection.close()
            return []
        cursor.execute(TABLES)
        sizes = dict(cursor.fetchall())
        cursor.execute("SET lock_timeout = '5s'")  # Every other query queues behind one that waits.
        try:
            # The planner's statistics hold samples of the values.
            for table, size in sizes.items():
                cursor.execute(f"VACUUM ({'FULL, ' * (size <= LARGEST_REWRITTEN)}ANALYZE) {table}")
            cursor.execute(STALE_SAMPLES)
            for table, column, kind in cursor.fetchall():
                cursor.execute(f"ALTER TABLE {table} ALTER {column} TYPE {kind}")
            cursor.execute("VACUUM FULL pg_statistic")
        finally:
            cursor.execute("RESET lock_timeout")
    return [table for table, size in sizes.items() if size > LARGEST_REWRITTEN]
