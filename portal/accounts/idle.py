"""A login ends after SESSION_COOKIE_AGE without anything that a person did."""

import time

from django.http import HttpRequest
from django.utils.deprecation import MiddlewareMixin

SECONDS_BETWEEN_WRITES = 30


class ExtendLoginOnActivity(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> None:
        # A page that polls says so, or an unattended screen would stay logged in for ever.
        if "X-Background" in request.headers or not request.user.is_authenticated:
            return
        if time.time() - request.session.get("active_at", 0) > SECONDS_BETWEEN_WRITES:
            request.session["active_at"] = time.time()
