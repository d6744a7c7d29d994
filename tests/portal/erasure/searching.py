"""Looking for texts everywhere that a lab keeps anything, without the product's own idea of where."""

import json
from pathlib import Path

from django.conf import settings
from django.db import connection

from tests.portal.reports.bench import pages_of

PAGES_OF_POSTGRES = """
    SELECT relname, pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class
    WHERE relkind IN ('r', 'i', 't') AND (oid >= 16384 OR relname = 'pg_statistic')
"""


def tables():
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            values = [value for row in cursor.fetchall() for value in row]
            yield table, b" ".join(v if isinstance(v, bytes) else str(v).encode() for v in values)


def files():
    """The data folder's, and the database's own: SQLite's with its log, or PostgreSQL's pages."""
    connection.close()  # Closing any other handle on SQLite's files would drop this process's locks.
    for path in Path(settings.DATA_DIR).rglob("*"):
        if path.is_file():
            data = path.read_bytes()
            printed = " ".join(pages_of(data)) if data.startswith(b"%PDF") else ""
            words = f"{printed} {''.join(printed.split())}".encode()  # Kerning may read as a space.
            yield f"file {path.relative_to(settings.DATA_DIR)}", b" ".join([path.name.encode(), data, words])
    if connection.vendor == "sqlite":
        database = Path(connection.settings_dict["NAME"])
        yield from ((path.name, path.read_bytes()) for path in database.parent.glob(f"{database.name}*"))
    else:
        with connection.cursor() as cursor:
            cursor.execute("CHECKPOINT")
            cursor.execute(PAGES_OF_POSTGRES)
            yield from ((f"pages of {name}", bytes(data)) for name, data in cursor.fetchall())


def places_with(texts):
    forms = {text: {text.lower().encode(), json.dumps(text)[1:-1].lower().encode()} for text in texts}
    found = {}
    for place, data in (*tables(), *files()):
        lowered = data.lower()
        if hits := [text for text in texts if any(form in lowered for form in forms[text])]:
            found[place] = hits
    return found
