"""What the admin's form pages share."""

from collections.abc import Callable
from typing import Any, TypeVar

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from annotations.errors import Refused

T = TypeVar("T")


class DatePicker(forms.DateInput):
    input_type = "date"

    def __init__(self) -> None:
        super().__init__(format="%Y-%m-%d")


class EditForm(forms.ModelForm):
    """Remembers what it showed, so that a stale tab saves only what was typed into it."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for field in self.fields.values():
            field.show_hidden_initial = not self.adds

    @property
    def adds(self) -> bool:
        return self.instance._state.adding

    @property
    def changes(self) -> dict[str, Any]:
        if self.adds:
            return self.cleaned_data
        return {name: self.cleaned_data[name] for name in self.changed_data}


def posted(request: HttpRequest) -> Any:
    return request.POST if request.method == "POST" else None


class Unconfirmed(Exception):
    """Its text says what would happen."""


def confirmed(request: HttpRequest, act: Callable[[], T], outcome: Callable[[T], str]) -> T:
    """Act only if the user has been shown this very outcome. Otherwise undo it, and `form_page` shows it."""
    with transaction.atomic():
        result = act()
        if (sentence := outcome(result)).split() != request.POST.get("outcome", "").split():
            raise Unconfirmed(sentence)
    return result


def form_page(
    request: HttpRequest,
    form: forms.BaseForm,
    act: Callable[[], HttpResponse],
    template: str = "form_page.html",
    **context: Any,
) -> HttpResponse:
    """Show the form, or act on it once it is valid. A refusal is shown above what was typed."""
    if form.is_valid():
        try:
            return act()
        except Unconfirmed as outcome:
            context["outcome"] = str(outcome)
        except Refused as refusal:
            form.add_error(None, str(refusal))
        except ValidationError as error:
            for name, problems in error.update_error_dict({}).items():
                form.add_error(name if name in form.fields else NON_FIELD_ERRORS, ValidationError(problems))
    return render(request, template, {"form": form, **context})
