"""The pages by which a person gets in."""

from typing import Any

from axes.utils import reset as unlock
from django.contrib import messages
from django.contrib.auth import login, views
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.decorators import method_decorator
from django.views.decorators.http import require_http_methods

from portal.accounts.forms import FirstAccountForm
from portal.accounts.links import create_first_account, first_account_path, opens_first_account
from portal.audit.trail import record
from portal.forms import form_page, posted

BACKEND = "django.contrib.auth.backends.ModelBackend"
GET_OR_POST = ["get", "head", "post"]


class LogIn(views.LoginView):
    template_name = "accounts/login.html"
    http_method_names = GET_OR_POST

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(no_account_yet=first_account_path() is not None, **kwargs)

    def form_valid(self, form: Any) -> HttpResponse:
        record(form.get_user(), "user.logged_in", form.get_user())
        return super().form_valid(form)

    def form_invalid(self, form: Any) -> HttpResponse:
        # The name that was tried is left out: people type their password there by mistake.
        record("unknown", "user.login_failed", address=self.request.META.get("REMOTE_ADDR"))
        return super().form_invalid(form)


@method_decorator(require_http_methods(["GET", "POST"]), name="dispatch")
class SetPassword(views.PasswordResetConfirmView):
    template_name = "accounts/set_password.html"
    post_reset_login = True
    post_reset_login_backend = BACKEND
    success_url = "/"

    def form_valid(self, form: Any) -> HttpResponse:
        unlock(username=form.user.username.lower())
        record(form.user, "user.password_set", form.user)
        return super().form_valid(form)


class ChangePassword(views.PasswordChangeView):
    template_name = "form_page.html"
    http_method_names = GET_OR_POST
    extra_context = {"submit": "Change password", "back": "/"}
    title = "Change your password"
    success_url = "/"

    def form_valid(self, form: Any) -> HttpResponse:
        record(form.user, "user.password_set", form.user)
        messages.success(self.request, "Your password has been changed.")
        return super().form_valid(form)


@login_not_required
@require_http_methods(["GET", "POST"])
def first_account(request: HttpRequest, key: str) -> HttpResponse:
    if not opens_first_account(key):
        return render(request, "accounts/set_password.html", {"validlink": False}, status=404)
    form = FirstAccountForm(posted(request))

    def create() -> HttpResponse:
        login(request, create_first_account(key, form.save(commit=False)), BACKEND)
        return redirect("/")

    intro = "You will be this lab's admin, and can add your colleagues afterwards."
    return form_page(
        request, form, create, title="Create the first account", intro=intro, submit="Create account"
    )
