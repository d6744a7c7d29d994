"""The `cytodesk` command, which is also `manage.py`."""

import atexit
import gc
import os
import sys

from django.core.management import execute_from_command_line


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
    # Imports make many objects and little garbage, and collecting would take a tenth of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    execute_from_command_line(sys.argv)
