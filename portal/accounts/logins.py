"""The pages by which a person gets in."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import views
from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.decorators import method_decorator
from django.views.decorators.http import require_http_methods, require_safe

from portal.accounts.addresses import client_address
from portal.accounts.admitting import admit
from portal.accounts.forms import FirstAccountForm
from portal.accounts.links import (
    create_first_account,
    first_account_path,
    opens_first_account,
    password_links,
)
from portal.accounts.lockout import account_named
from portal.accounts.models import Lab, User
from portal.accounts.passwords import note_new_password
from portal.audit.trail import record
from portal.forms import form_page, posted
from portal.refusals import Refused

GET_OR_POST = ["get", "head", "post"]


class LogIn(views.LoginView):
    template_name = "accounts/login.html"
    http_method_names = GET_OR_POST

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        more = {"no_account_yet": first_account_path() is not None, "hospital": bool(settings.OIDC_ISSUER)}
        return super().get_context_data(**more, **kwargs)

    def form_valid(self, form: Any) -> HttpResponse:
        return admit(self.request, form.get_user(), self.get_success_url(), by="password")

    def form_invalid(self, form: Any) -> HttpResponse:
        # Only an account is named, never what was typed: people type their password there by mistake.
        account = account_named(form.cleaned_data.get("username", ""))
        details = {"username": account and account.username, "address": client_address(self.request)}
        locked = getattr(self.request, "axes_locked_out", False)
        counted = getattr(self.request, "axes_failures_since_start", None)  # Axes counts none while locked.
        why = "locked out" if locked and not counted else _why_refused(account)
        record("unknown", "user.login_failed", account, why=why, **details)
        if locked and counted:
            record("Cytodesk", "user.locked_out", account, failures=counted, **details)
        return super().form_invalid(form)


def _why_refused(account: User | None) -> str:
    if account is None:
        return "no such account"
    return "wrong password" if account.is_active else "deactivated"


@require_safe
def logged_in(request: HttpRequest) -> HttpResponse:
    """Where a login in a second tab ends. A page also asks for it, to learn whether its login has ended."""
    return render(request, "accounts/logged_in.html")


class LogOut(views.LogoutView):
    def post(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        user = request.user
        response = super().post(request, *args, **kwargs)
        record(user, "user.logged_out", user)
        return response


def _say_tokens_ended(request: HttpRequest, count: int) -> None:
    if count:
        messages.warning(request, "Your API tokens have been revoked. Issue new ones for your scripts.")


@method_decorator(require_http_methods(["GET", "POST"]), name="dispatch")
class SetPassword(views.PasswordResetConfirmView):
    template_name = "accounts/set_password.html"
    token_generator = password_links
    success_url = "/"

    @transaction.atomic
    def form_valid(self, form: Any) -> HttpResponse:
        super().form_valid(form)
        _say_tokens_ended(self.request, note_new_password(form.user, form.user))
        return admit(self.request, form.user, by="reset link")


class ChangePassword(views.PasswordChangeView):
    template_name = "accounts/change_password.html"
    http_method_names = GET_OR_POST
    extra_context = {"submit": "Change password", "back": "/"}
    title = "Change your password"
    success_url = "/"

    def get(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        if not request.user.has_usable_password():
            raise Refused("You come in through the hospital's login, so your password is changed there.")
        return self.render_to_response(self.get_context_data(hospital=bool(settings.OIDC_ISSUER)))

    @transaction.atomic
    def form_valid(self, form: Any) -> HttpResponse:
        response = super().form_valid(form)
        messages.success(self.request, "Your password has been changed.")
        _say_tokens_ended(self.request, note_new_password(form.user, form.user))
        return response


@login_not_required
@require_http_methods(["GET", "POST"])
def first_account(request: HttpRequest, key: str) -> HttpResponse:
    if not opens_first_account(key):
        return render(request, "accounts/set_password.html", {"validlink": False}, status=404)
    form = FirstAccountForm(posted(request))

    def create() -> HttpResponse:
        user = create_first_account(key, form.save(commit=False), **form.lab)
        return admit(request, user, by="first-account link")

    # A zone that the server was given is kept. Otherwise the browser proposes its own.
    propose = settings.TIME_ZONE == "UTC" and not (form.is_bound or Lab.current().time_zone)
    return form_page(request, form, create, "accounts/first_account.html", propose_zone=propose)
