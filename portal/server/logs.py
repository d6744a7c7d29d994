"""Log lines that hold no patient identity."""

import logging
import re
import traceback
from typing import Any

QUERY = re.compile(r"\?\w+=.*")  # to the line's end, since a badly made URL has spaces


class WithoutIdentity(logging.Formatter):
    """Gives an exception's type and place but not its text, which may quote a database row or a form.

    It cuts off a URL's query, where a search puts a patient's name.
    """

    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        copy = logging.makeLogRecord({**vars(record), "exc_text": None})
        if record.name.startswith("celery") and isinstance(record.args, dict) and "exc" in record.args:
            copy.args = {**record.args, "exc": "see below"}
        return QUERY.sub("", super().format(copy))

    def formatException(self, ei: Any) -> str:
        kind, _, trace = ei
        return "".join(traceback.format_tb(trace)) + getattr(kind, "__name__", "")
