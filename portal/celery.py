"""The Celery app. The database is the truth about pending work: a message only wakes a worker."""

import logging
import os
import warnings

from celery import Celery, Task
from celery.exceptions import SecurityWarning
from django.db import transaction
from kombu.exceptions import OperationalError

UPLOADS = "uploads"
SLIDES = "slides"
TRAINING = "training"
QUEUES = (UPLOADS, SLIDES, TRAINING)

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
app = Celery("cytodesk", task_cls="portal.server.lab_task:LabTask")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()

# As root, in a container, Celery's paragraph about pickle would bury the first-account link. We send JSON.
warnings.filterwarnings("ignore", "You're running the worker with superuser", SecurityWarning)

log = logging.getLogger(__name__)


def send(task: Task, *ids: int | str) -> None:
    """Wake a worker once the transaction commits. If the broker is down, a sweep sends the task later."""

    def publish() -> None:
        try:
            task.delay(*ids)
        except (OperationalError, OSError):
            log.warning("The broker cannot be reached. %s will be sent again.", task.name)

    transaction.on_commit(publish)
