"""The admin's pages for images that are held, have failed or are misfiled."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from annotations.models import Image
from portal.accounts.requests import UserRequest
from portal.accounts.roles import Role, allow
from portal.cases import moving
from portal.cases.forms import reason_field
from portal.cases.models import Case
from portal.cases.orders import case_numbered
from portal.forms import form_page, posted
from portal.intake import corrections
from portal.paging import page_of


class MoveForm(forms.Form):
    accession = forms.CharField(max_length=100, help_text="Of the case that it belongs to.")
    reason = reason_field()


class SetAsideForm(forms.Form):
    reason = reason_field()


def _image(pk: int) -> Image:
    return get_object_or_404(Image, pk=pk, slide__case_link__isnull=False)


@require_safe
@allow(Role.ADMIN)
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


@require_POST
@allow(Role.ADMIN)
def release(request: UserRequest, pk: int) -> HttpResponse:
    corrections.release_image(request.user, _image(pk))
    messages.success(request, "The image has been released, and is being analysed.")
    return redirect("stuck-images")


@require_POST
@allow(Role.ADMIN)
def retry(request: UserRequest, pk: int) -> HttpResponse:
    corrections.retry(request.user, _image(pk))
    messages.success(request, "The image is being analysed again.")
    return redirect("stuck-images")


@require_http_methods(["GET", "POST"])
@allow(Role.ADMIN)
def move(request: UserRequest, pk: int) -> HttpResponse:
    image, form = _image(pk), MoveForm(posted(request))
    case = image.slide.case_link.case

    def refile() -> HttpResponse:
        target = case_numbered(form.cleaned_data["accession"])
        moving.move_image(request.user, image, to=target, reason=form.cleaned_data["reason"])
        messages.success(request, f"The image is now in case {target}, of {target.patient}.")
        return redirect(target)

    intro = f"{image.name or image} is in case {case}, of {case.patient}. Its reviews move with it."
    back = case.get_absolute_url()
    return form_page(
        request, form, refile, title="Move an image", intro=intro, submit="Move the image", back=back
    )


@require_http_methods(["GET", "POST"])
@allow(Role.ADMIN)
def set_aside(request: UserRequest, pk: int) -> HttpResponse:
    image, form = _image(pk), SetAsideForm(posted(request))
    case = image.slide.case_link.case

    def remove() -> HttpResponse:
        moving.set_aside(request.user, image, **form.cleaned_data)
        messages.success(request, "The image has been set aside.")
        return redirect(case)

    intro = f"{image.name or image} leaves case {case}, of {case.patient}, and is never shown or learnt from."
    back = case.get_absolute_url()
    return form_page(
        request, form, remove, title="Set an image aside", intro=intro, submit="Set aside", back=back
    )
