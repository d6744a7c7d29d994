"""The pages that ask for a code, and that set a second factor up."""

from collections.abc import Callable

import pyotp
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from portal.accounts import second_factor
from portal.accounts.admitting import NEW_SECRET, begin_login, waiting
from portal.accounts.forms import CodeAndPasswordForm, CodeForm
from portal.accounts.models import LoginRules, SecondFactor, User, UserRequest
from portal.accounts.roles import GET_OR_POST, STAFF, allow
from portal.forms import form_page, posted


@login_not_required
@require_http_methods(GET_OR_POST)
def login_code(request: HttpRequest) -> HttpResponse:
    if not (wait := waiting(request)):
        return redirect("login")
    user, destination, by = wait
    form = CodeForm(posted(request))
    if not second_factor.has_factor(user):
        return _set_up(request, user, form, destination, lambda: begin_login(request, user, f"{by} and code"))

    def check() -> HttpResponse:
        left = second_factor.check_code(user, form.cleaned_data["code"])
        begin_login(request, user, f"{by} and code")
        if left is not None:
            messages.warning(request, f"Recovery codes left: {left}. Get new ones under Second factor.")
        return HttpResponseRedirect(destination)

    return form_page(request, form, check, "accounts/code.html", person=user)


@allow(GET_OR_POST, *STAFF)
def own_factor(request: UserRequest) -> HttpResponse:
    user, form = request.user, CodeForm(posted(request))
    if not (factor := SecondFactor.objects.filter(user=user).first()):
        if user.has_usable_password():  # An unattended screen must not let a stranger add his own phone.
            form = CodeAndPasswordForm(user, posted(request))
        return _set_up(request, user, form, "/", lambda: update_session_auth_hash(request, user))

    def change() -> HttpResponse:
        if "remove" not in request.POST:
            return _show_codes(
                request, second_factor.renew_recovery_codes(user, form.cleaned_data["code"]), "/"
            )
        second_factor.remove_own(user, form.cleaned_data["code"])
        messages.success(request, "Your second factor has been removed.")
        return redirect("/")

    context = {"left": len(factor.recovery_digests), "required": LoginRules.current().require_code_of(user)}
    return form_page(request, form, change, "accounts/second_factor.html", **context)


def _set_up(
    request: HttpRequest, user: User, form: CodeForm, destination: str, then: Callable[[], None]
) -> HttpResponse:
    import segno  # Few requests draw a QR code.

    owner, secret = request.session.get(NEW_SECRET, (None, ""))
    if owner != user.pk:
        owner, secret = request.session[NEW_SECRET] = (user.pk, pyotp.random_base32())

    def save() -> HttpResponse:
        codes = second_factor.set_up(user, secret, form.cleaned_data["code"])
        del request.session[NEW_SECRET]
        then()
        return _show_codes(request, codes, destination)

    picture = segno.make_qr(second_factor.address_for_the_app(user, secret)).png_data_uri(scale=4)
    key = " ".join(secret[start : start + 4] for start in range(0, len(secret), 4))
    context = {"person": user, "picture": picture, "key": key, "required": second_factor.must_set_up(user)}
    return form_page(request, form, save, "accounts/set_up_code.html", **context)


def _show_codes(request: HttpRequest, codes: list[str], destination: str) -> HttpResponse:
    return render(request, "accounts/recovery_codes.html", {"codes": codes, "destination": destination})
