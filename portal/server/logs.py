"""Log lines that hold no patient identity."""

import logging
import re
import traceback
from typing import Any

# A URL's query, and the web server's quotation from a request that it could not parse.
QUOTED = re.compile(r"\?\w+=.*|(?<=Invalid request) from ip=.*")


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
        return QUOTED.sub("", super().format(copy))

    def formatException(self, ei: Any) -> str:
        kind, _, trace = ei
        return "".join(traceback.format_tb(trace)) + getattr(kind, "__name__", "")
