from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_GET

from portal.accounts.addresses import client_address
from portal.accounts.admitting import admit
from portal.accounts.forms import PasswordForm
from portal.accounts.models import UserRequest, user_of
from portal.accounts.roles import GET_OR_POST, STAFF, allow
from portal.audit.trail import record
from portal.forms import form_page, posted
from portal.oidc import identities, provider
from portal.refusals import Refused

ERRANDS = "hospital_errands"
MOST_TABS = 5


def _set_out(request: HttpRequest, destination: str, linking: int | None = None) -> str:
    """Each tab's errand is kept under its own state."""
    url, state = provider.start(request)
    earlier = list(request.session.get(ERRANDS, {}).items())[1 - MOST_TABS :]
    request.session[ERRANDS] = dict([*earlier, (state, [destination, linking])])
    return url


def _turned_away(request: HttpRequest, refusal: Refused) -> HttpResponse:
    return render(request, "accounts/turned_away.html", {"refusal": refusal}, status=refusal.status)


@login_not_required
@require_GET
def start(request: HttpRequest) -> HttpResponse:
    destination = request.GET.get("next", "")
    on_this_site = destination.startswith("/") and url_has_allowed_host_and_scheme(destination, None)
    try:
        return HttpResponseRedirect(_set_out(request, destination if on_this_site else "/"))
    except Refused as refusal:
        return _turned_away(request, refusal)


@login_not_required
@require_GET
def callback(request: HttpRequest) -> HttpResponse:
    errands = request.session.get(ERRANDS, {})
    if not (errand := errands.pop(request.GET.get("state"), None)):
        return _turned_away(
            request, Refused("This login was not started in this browser, or is over. Start again.")
        )
    request.session[ERRANDS] = errands
    (destination, linking), claims = errand, None
    try:
        claims = provider.finish(request)
        if linking is None:
            user = identities.account_for(claims)
        elif linking == request.user.pk:
            user = identities.link(user_of(request), claims)
        else:
            raise Refused("Your login here ended meanwhile. Log in with your password, and start again.")
    except Refused as refusal:
        details = {"known_there_as": claims and claims.username, "address": client_address(request)}
        record("unknown", "hospital_login.refused", why=str(refusal), **details)
        return _turned_away(request, refusal)
    response = admit(request, user, destination, by="the hospital's login")
    if linking:
        messages.success(request, "From now on, come in through the hospital's login.")
    return response


@allow(GET_OR_POST, *STAFF)
def link(request: UserRequest) -> HttpResponse:
    form = PasswordForm(request.user, posted(request))
    context = {
        "title": "Use the hospital's login",
        "intro": "It replaces your password here, and your groups there then give your roles.",
        "back": "/",
    }

    def go_on() -> HttpResponse:
        # A link, since the content security policy lets no form lead to another site.
        return render(
            request, "accounts/link.html", {**context, "url": _set_out(request, "/", request.user.pk)}
        )

    return form_page(request, form, go_on, submit="Continue", **context)
