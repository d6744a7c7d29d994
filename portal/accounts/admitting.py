"""The one place where a login begins, whether by password, by link or through the hospital.

Someone who owes a code is not logged in at all until she has given it, so no page or API can forget to ask.
"""

import time
from typing import NamedTuple

from django.contrib.auth import login
from django.http import HttpRequest, HttpResponseRedirect
from django.urls import reverse
from django.utils.crypto import constant_time_compare

from portal.accounts.models import User
from portal.accounts.second_factor import has_factor, must_set_up
from portal.audit.trail import record

BACKEND = "django.contrib.auth.backends.ModelBackend"
WAITING, NEW_SECRET = "awaiting_code", "new_secret"
SECONDS_FOR_THE_CODE = 10 * 60


class Waiting(NamedTuple):
    user: User
    destination: str
    by: str


def admit(request: HttpRequest, user: User, destination: str = "/", *, by: str) -> HttpResponseRedirect:
    """Call it once the user has proved who she is `by` one means. `destination` must be on this site."""
    if not (has_factor(user) or must_set_up(user)):
        begin_login(request, user, by)
        return HttpResponseRedirect(destination)
    request.session.cycle_key()
    request.session.pop(NEW_SECRET, None)
    until = time.time() + SECONDS_FOR_THE_CODE
    request.session[WAITING] = [user.pk, user.get_session_auth_hash(), until, destination, by]
    return HttpResponseRedirect(reverse("login-code"))


def waiting(request: HttpRequest) -> Waiting | None:
    """Whatever would end her logins ends this wait too."""
    if WAITING not in request.session:
        return None
    pk, signature, until, destination, by = request.session[WAITING]
    user = User.objects.filter(pk=pk, is_active=True).first()
    if user and time.time() < until and constant_time_compare(signature, user.get_session_auth_hash()):
        return Waiting(user, destination, by)
    return None


def begin_login(request: HttpRequest, user: User, by: str) -> None:
    if request.user.is_authenticated and request.user != user:
        record(request.user, "user.logged_out", request.user, why=f"{user} logged in in the same browser")
    for key in (WAITING, NEW_SECRET):
        request.session.pop(key, None)
    record(user, "user.logged_in", user, by=by)
    login(request, user, BACKEND)
