"""The admin's pages for users, devices and the lab, and everyone's page for their own tokens."""

from django.conf import settings
from django.contrib import messages
from django.db.models import Count, Max, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from portal.accounts.forms import DeviceForm, LabForm, LoginRulesForm, UserForm
from portal.accounts.links import issue_password_link
from portal.accounts.models import Device, Lab, LoginRules, Token, User, UserRequest
from portal.accounts.roles import GET, GET_OR_POST, POST, STAFF, Role, allow
from portal.accounts.second_factor import reset_factor
from portal.accounts.tokens import issue_token, revoke_token
from portal.administration.managing import save_device, save_lab, save_login_rules, save_user
from portal.forms import form_page, posted


@allow(GET, Role.ADMIN)
def users(request: HttpRequest) -> HttpResponse:
    people = User.objects.select_related("second_factor", "identity").order_by("-is_active", "name")
    return render(request, "administration/users.html", {"people": people})


@allow(GET_OR_POST, Role.ADMIN)
def edit_user(request: UserRequest, pk: int | None = None) -> HttpResponse:
    person = get_object_or_404(User, pk=pk) if pk is not None else None
    form = UserForm(posted(request), instance=person)

    def save() -> HttpResponse:
        saved = save_user(request.user, pk, **form.changes)
        if saved.is_active and (pk is None or "is_active" in form.changes) and not hasattr(saved, "identity"):
            return _show_password_link(request, saved)
        messages.success(request, f"{saved} has been saved.")
        return redirect("users" if request.user != saved or saved.has_role(Role.ADMIN) else "/")

    return form_page(request, form, save, title=str(person or "New user"), back=reverse("users"))


@allow(POST, Role.ADMIN)
def reset_link(request: UserRequest, pk: int) -> HttpResponse:
    return _show_password_link(request, get_object_or_404(User, pk=pk))


@allow(POST, Role.ADMIN)
def reset_second_factor(request: UserRequest, pk: int) -> HttpResponse:
    reset_factor(request.user, person := get_object_or_404(User, pk=pk))
    messages.success(request, f"The second factor of {person} has been removed, and their logins have ended.")
    return redirect("users")


@allow(GET_OR_POST, Role.ADMIN)
def login_rules(request: UserRequest) -> HttpResponse:
    form = LoginRulesForm(posted(request), instance=LoginRules.current())

    def save() -> HttpResponse:
        save_login_rules(request.user, **form.changes)
        messages.success(request, "The login rules have been saved.")
        return redirect("login-rules")

    callback = request.build_absolute_uri(reverse("hospital-callback"))
    context = {"title": "Login rules", "issuer": settings.OIDC_ISSUER, "callback": callback}
    return form_page(request, form, save, "administration/login_rules.html", **context)


def _show_password_link(request: UserRequest, person: User) -> HttpResponse:
    context = {
        "title": f"Password link for {person}",
        "intro": f"Give it to {person}, whose username is {person.username}. It works once, for a day. "
        "Any earlier link no longer works.",
        "secret": request.build_absolute_uri(issue_password_link(request.user, person)),
        "back": reverse("users"),
    }
    return render(request, "administration/secret.html", context)


@allow(GET, Role.ADMIN)
def devices(request: HttpRequest) -> HttpResponse:
    rows = Device.objects.annotate(
        live_tokens=Count("tokens", filter=Q(tokens__revoked_at=None)), last_seen=Max("tokens__last_used_at")
    )
    return render(request, "administration/devices.html", {"devices": rows.order_by("-is_active", "name")})


@allow(GET_OR_POST, Role.ADMIN)
def edit_device(request: UserRequest, pk: int | None = None) -> HttpResponse:
    device = get_object_or_404(Device, pk=pk) if pk is not None else None
    form = DeviceForm(posted(request), instance=device)

    def save() -> HttpResponse:
        saved = save_device(request.user, pk, **form.changes)
        if saved.is_active and (pk is None or "is_active" in form.changes):
            return _show_token(request, saved, reverse("device", args=[saved.pk]))
        messages.success(request, f"{saved} has been saved.")
        return redirect("devices")

    title = str(device or "New device")
    return form_page(
        request, form, save, "administration/device.html", title=title, device=device, back=reverse("devices")
    )


@allow(POST, Role.ADMIN)
def new_device_token(request: UserRequest, pk: int) -> HttpResponse:
    return _show_token(request, get_object_or_404(Device, pk=pk), reverse("device", args=[pk]))


@allow(GET_OR_POST, *STAFF)
def own_tokens(request: UserRequest) -> HttpResponse:
    if request.method == "POST":
        return _show_token(request, request.user, reverse("own-tokens"))
    return render(request, "administration/own_tokens.html")


def _show_token(request: UserRequest, owner: Device | User, back: str) -> HttpResponse:
    # Django masks the CSRF token afresh for each page, so only a form that is sent twice repeats it.
    form_key = request.POST.get("csrfmiddlewaretoken")
    request_key = f"{request.session.session_key} {form_key}" if form_key else ""
    context = {
        "title": f"Token for {owner}",
        "intro": "Copy it now: it is not shown again. Send it as “Authorization: Bearer TOKEN”.",
        "secret": issue_token(request.user, owner, request_key=request_key),
        "blind": isinstance(owner, Device) and request.user.is_reader,
        "back": back,
    }
    return render(request, "administration/secret.html", context)


@allow(POST, *STAFF)
def revoke(request: UserRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(Token.objects.visible_to(request.user), pk=pk)
    revoke_token(request.user, token)
    messages.success(request, f"The token {token} no longer works.")
    return redirect("device", token.device_id) if token.device_id else redirect("own-tokens")


@allow(GET_OR_POST, Role.ADMIN)
def lab(request: UserRequest) -> HttpResponse:
    form = LabForm(posted(request), instance=Lab.current())

    def save() -> HttpResponse:
        save_lab(request.user, **form.changes)
        messages.success(request, "The lab's details have been saved.")
        return redirect("lab")

    return form_page(
        request,
        form,
        save,
        title="Lab details",
        intro="The name, address and phone head every report signed from now on.",
    )
