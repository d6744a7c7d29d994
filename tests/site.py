"""Starts the product as a user does. With DATABASE_URL and REDIS_URL, it gets its own database on each."""

import os
import sys
from contextlib import ExitStack, contextmanager

import requests

from portal.benchmarks.scratch import ScratchLab, spare_database, spare_redis
from tests.needs import CHECKOUT

MANAGE = [sys.executable, str(CHECKOUT / "manage.py")]


class Site(ScratchLab):
    def submit(self, token, file, accession, wait=120):
        response = requests.post(
            f"{self.url}/api/v1/images/?wait={wait}",
            headers={"Authorization": f"Bearer {token}"},
            files={"file": (file.name, file.read_bytes())},
            data={"accession": accession, "patient_id": f"patient of {accession}"},
            timeout=wait + 60,
        )
        assert response.ok, response.text
        return response.json()

    def add_cast(self):
        self.python("import tests.cast\nfor name in tests.cast.USERS: tests.cast.make_user(name)")


@contextmanager
def running_site(folder, *options, program=MANAGE, embedded=False, **variables):
    """`variables` are set as they are given, so a test can name servers of its own."""
    with ExitStack() as stack:
        for name, spare in (("DATABASE_URL", spare_database), ("REDIS_URL", spare_redis)):
            if (url := os.environ.get(name)) and not embedded and name not in variables:
                variables[name] = stack.enter_context(spare(url))
        site = Site(folder, variables, program)
        stack.callback(site.stop)
        site.start(*options)
        yield site
