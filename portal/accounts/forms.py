from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth.forms import UserCreationForm

from portal.accounts.models import Device, Lab, LoginRules, User
from portal.forms import EditForm
from portal.server.zones import zone_names

ROLE_HELP = {
    "is_admin": "Manages users, devices, patients and cases. Does not label or sign.",
    "is_cytotechnologist": "Reviews cells, releases plain negatives and refers the rest.",
    "can_rescreen": "As a cytotechnologist, may rescreen a colleague's negatives.",
    "is_pathologist": "Reviews, signs and amends anything, and promotes models.",
    "is_active": "Untick when someone leaves. Their reviews and reports stay. Their unsigned cases become "
    "unassigned, and requests for their second opinion are withdrawn.",
}


def _zones() -> list[tuple[str, str]]:
    servers = ("", f"The server's setting ({settings.TIME_ZONE})")
    return [servers, *((name, name.replace("_", " ")) for name in zone_names())]


def zone_field() -> forms.ChoiceField:
    help_text = Lab._meta.get_field("time_zone").help_text
    return forms.ChoiceField(choices=_zones, required=False, help_text=help_text)


class FirstAccountForm(UserCreationForm):
    lab_name = forms.CharField(label="The lab's name", max_length=200, required=False)
    lab_address = forms.CharField(
        label="Address",
        max_length=500,
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="The name and address head every report.",
    )
    lab_time_zone = zone_field()
    is_pathologist = forms.BooleanField(
        label="I am also a pathologist",
        required=False,
        initial=True,
        help_text="An admin alone cannot label cells or sign reports.",
    )

    class Meta:
        model = User
        fields = ["name", "username", "password1", "password2", "is_pathologist"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["username"].widget.attrs.pop("autofocus", None)
        self.fields["password1"].help_text = "At least 8 characters, and not a common password."
        self.fields["password2"].help_text = ""
        self.fields["lab_time_zone"].label = "Time zone"

    @property
    def lab(self) -> dict[str, str]:
        given = self.cleaned_data.items()
        return {
            name.removeprefix("lab_"): value for name, value in given if name.startswith("lab_") and value
        }


class CodeForm(forms.Form):
    code = forms.CharField(
        max_length=40,
        widget=forms.TextInput({"autocomplete": "one-time-code", "autofocus": True, "spellcheck": "false"}),
    )


class PasswordForm(forms.Form):
    password = forms.CharField(
        label="Your Cytodesk password",
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "current-password"}),
    )

    def __init__(self, user: User, *args: Any) -> None:
        super().__init__(*args)
        self.user = user

    def clean_password(self) -> None:
        if not self.user.check_password(self.cleaned_data["password"]):
            raise forms.ValidationError("That is not your password.")


class CodeAndPasswordForm(PasswordForm, CodeForm):
    pass


class LoginRulesForm(EditForm):
    class Meta:
        model = LoginRules
        fields = [
            *("admins_need_code", "cytotechnologists_need_code", "pathologists_need_code"),
            *("hospital_is_enough", *LoginRules.GROUPS.values()),
        ]
        widgets = dict.fromkeys(LoginRules.GROUPS.values(), forms.Textarea({"rows": 2}))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not settings.OIDC_ISSUER:
            self.fields = {name: field for name, field in self.fields.items() if name.endswith("_need_code")}


class UserForm(EditForm):
    class Meta:
        model = User
        fields = ["name", "username", *ROLE_HELP]
        help_texts = ROLE_HELP


class DeviceForm(EditForm):
    class Meta:
        model = Device
        fields = ["name", "scope", "issuer", "microns_per_pixel", "is_active"]
        help_texts = {"is_active": "Unticking this revokes its tokens for good."}


class LabForm(EditForm):
    time_zone = zone_field()

    class Meta:
        model = Lab
        fields = ["name", "address", "phone", "time_zone", "model_draw_percent", "hold_for_hpv"]
        widgets = {"address": forms.Textarea({"rows": 4})}
