from typing import Any

from celery import Task

from portal.server.zones import follow_lab_zone


class LabTask(Task):
    """Every task of the workers."""

    def before_start(self, *args: Any) -> None:
        follow_lab_zone()
