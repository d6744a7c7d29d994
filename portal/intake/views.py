"""The admin's pages for images that are held, have failed or are misfiled."""

from collections.abc import Callable

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from annotations.models import Image
from portal.accessioning import aside, moving
from portal.accessioning.forms import reason_field
from portal.accessioning.likeness import described
from portal.accessioning.orders import case_numbered
from portal.accounts.models import UserRequest
from portal.accounts.roles import GET, GET_OR_POST, POST, Role, allow
from portal.audit.trail import record
from portal.cases.models import Case
from portal.forms import confirmed, form_page, posted
from portal.intake import corrections
from portal.paging import page_of


class MoveForm(forms.Form):
    accession = forms.CharField(max_length=100, help_text="Of the case that it belongs to.")
    reason = reason_field()


class SetAsideForm(forms.Form):
    reason = reason_field()


def _image(pk: int) -> Image:
    return get_object_or_404(Image, pk=pk, slide__case_link__isnull=False)


@allow(GET, Role.ADMIN)
def stuck(request: UserRequest) -> HttpResponse:
    page = page_of(
        request, corrections.stuck_images().select_related("analysis", "slide__case_link__case__patient")
    )
    copies = Image.objects.filter(sha256__in=[image.sha256 for image in page if image.held])
    found = copies.filter(slide__case_link__case__is_demo=False).select_related(
        "slide__case_link__case__patient"
    )
    cases: dict[str, list[Case]] = {}
    for copy in found:
        cases.setdefault(copy.sha256, []).append(copy.slide.case_link.case)
    rows = [
        (image, case, [other for other in cases.get(image.sha256, []) if other != case])
        for image in page
        for case in [image.slide.case_link.case]
    ]
    return render(request, "intake/stuck.html", {"page_obj": page, "rows": rows})


@allow(POST, Role.ADMIN)
def release(request: UserRequest, pk: int) -> HttpResponse:
    corrections.release_image(request.user, _image(pk))
    messages.success(request, "The image has been released, and is being analysed.")
    return redirect("stuck-images")


@allow(POST, Role.ADMIN)
def retry(request: UserRequest, pk: int) -> HttpResponse:
    corrections.retry(request.user, _image(pk))
    messages.success(request, "The image is being analysed again.")
    return redirect("stuck-images")


def _refile(request: UserRequest, image: Image, form: MoveForm, act: Callable[..., None]) -> HttpResponse:
    def file() -> Case:
        target = case_numbered(form.cleaned_data["accession"])
        act(request.user, image, to=target, reason=form.cleaned_data["reason"])
        return target

    case = confirmed(request, file, lambda to: f"The image will go to case {to}, of {described(to.patient)}.")
    messages.success(request, f"The image is now in case {case}, of {case.patient}.")
    return redirect(case)


@allow(GET_OR_POST, Role.ADMIN)
def move(request: UserRequest, pk: int) -> HttpResponse:
    image, form = _image(pk), MoveForm(posted(request))
    case = image.slide.case_link.case
    return form_page(
        request,
        form,
        lambda: _refile(request, image, form, moving.move_image),
        title="Move an image",
        intro=f"{image.name or image} is in case {case}, of {case.patient}. Its reviews move with it.",
        submit="Show the patient",
        confirm="Move the image",
        back=case.get_absolute_url(),
    )


@allow(GET_OR_POST, Role.ADMIN)
def set_aside(request: UserRequest, pk: int) -> HttpResponse:
    image, form = _image(pk), SetAsideForm(posted(request))
    case = image.slide.case_link.case

    def remove() -> HttpResponse:
        aside.set_aside(request.user, image, **form.cleaned_data)
        messages.success(request, "The image has been set aside.")
        return redirect(case)

    intro = (
        f"{image.name or image} leaves case {case}, of {case.patient}, and is not shown or learnt from. "
        "You can bring it back from Images set aside."
    )
    back = case.get_absolute_url()
    return form_page(
        request, form, remove, title="Set an image aside", intro=intro, submit="Set aside", back=back
    )


@allow(GET, Role.ADMIN)
def images_aside(request: UserRequest) -> HttpResponse:
    page = page_of(request, aside.images_aside())
    record(request.user, "images_aside.listed")
    return render(request, "intake/aside.html", {"page_obj": page, "rows": aside.origins(page)})


@allow(GET_OR_POST, Role.ADMIN)
def bring_back(request: UserRequest, pk: int) -> HttpResponse:
    image = get_object_or_404(aside.images_aside(), pk=pk)
    [origin] = aside.origins([image])
    form = MoveForm(posted(request), initial={"accession": origin.case.accession})
    return form_page(
        request,
        form,
        lambda: _refile(request, image, form, aside.bring_back),
        title="Bring an image back",
        intro=f"{image.name or image} was set aside from case {origin.case}: {origin.reason}",
        submit="Show the patient",
        confirm="Bring it back",
        back=reverse("images-aside"),
    )
