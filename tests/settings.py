"""The product's settings, on a throwaway data folder, with tasks run in the test's own process."""

import atexit
import os
import shutil
import tempfile

os.environ["CYTODESK_DATA"] = tempfile.mkdtemp(prefix="cytodesk-test-")
os.environ.pop("CYTODESK_URL", None)
atexit.register(shutil.rmtree, os.environ["CYTODESK_DATA"], ignore_errors=True)

from portal.settings import *  # noqa: E402, F403
from portal.settings import DATA_DIR, DATABASE_URL, DATABASES  # noqa: E402

if not DATABASE_URL:
    # On a file, as in the product: SQLite in memory locks differently between threads.
    DATABASES["default"]["TEST"] = {"NAME": DATA_DIR / "test.sqlite3"}
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
DATABASES["default"]["CONN_MAX_AGE"] = 0
CELERY_TASK_ALWAYS_EAGER = CELERY_TASK_EAGER_PROPAGATES = True
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True
