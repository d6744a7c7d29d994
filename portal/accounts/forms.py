from typing import Any

from django import forms
from django.contrib.auth.forms import UserCreationForm

from portal.accounts.models import Device, Lab, User
from portal.forms import EditForm

ROLE_HELP = {
    "is_admin": "Manages users, devices, patients and cases. Does not label or sign.",
    "is_cytotechnologist": "Reviews cells, releases plain negatives and refers the rest.",
    "can_rescreen": "As a cytotechnologist, may rescreen a colleague's negatives.",
    "is_pathologist": "Reviews, signs and amends anything, and promotes models.",
    "is_active": "Untick when someone leaves. Their reviews and reports stay. Their unsigned cases become "
    "unassigned, and requests for their second opinion are withdrawn.",
}


class FirstAccountForm(UserCreationForm):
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
    class Meta:
        model = Lab
        fields = ["name", "address", "phone", "model_draw_percent", "hold_for_hpv"]
        widgets = {"address": forms.Textarea({"rows": 4})}
