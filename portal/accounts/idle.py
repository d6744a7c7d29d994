"""A login ends after SESSION_COOKIE_AGE without anything that a person did."""

import time

from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.backends.base import UpdateError
from django.contrib.sessions.models import Session
from django.db import transaction
from django.http import HttpRequest
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin

from portal.accounts.models import User
from portal.audit.trail import record

SECONDS_BETWEEN_WRITES = 30
LOGINS_A_SWEEP = 500


class ExtendLoginOnActivity(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> None:
        # A page that polls says so, or an unattended screen would stay logged in for ever.
        if "X-Background" in request.headers or not request.user.is_authenticated:
            return
        if time.time() - request.session.get("active_at", 0) > SECONDS_BETWEEN_WRITES:
            request.session["active_at"] = time.time()
            try:
                request.session.save()
            except UpdateError:  # With a full disk, the pages that only read must still open.
                request.session.modified = False


def sweep(at_start: bool) -> None:
    """Remove the logins that have run out, and note each in the audit trail."""
    for session in Session.objects.filter(expire_date__lt=timezone.now())[:LOGINS_A_SWEEP]:
        user = User.objects.filter(pk=session.get_decoded().get(SESSION_KEY, 0)).first()
        ended = f"{timezone.localtime(session.expire_date):%d %b %Y, %H:%M}"
        with transaction.atomic():
            if session.delete()[0] and user:  # Another machine may be sweeping too.
                record("Cytodesk", "user.logged_out", user, why="idle", ended=ended)
