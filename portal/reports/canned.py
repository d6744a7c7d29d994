"""The lab's canned comments, and their pages."""

from typing import Any

from django.db import transaction
from django.forms import Textarea
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from portal.accounts.models import UserRequest
from portal.accounts.roles import GET_OR_POST, POST, Actor, Role, allow, require
from portal.audit.changes import apply_changes
from portal.audit.trail import record
from portal.forms import EditForm, form_page, posted
from portal.reports.models import CannedComment

EDITORS = (Role.PATHOLOGIST, Role.ADMIN)


@transaction.atomic
def save_comment(actor: Actor, comment: CannedComment, **values: Any) -> None:
    require(actor, *EDITORS)
    if changes := apply_changes(comment, values):
        record(actor, "comment.saved", comment, **changes)


@transaction.atomic
def remove_comment(actor: Actor, comment: CannedComment) -> None:
    require(actor, *EDITORS)
    record(actor, "comment.removed", comment, title=comment.title, text=comment.text)
    comment.delete()


class CommentForm(EditForm):
    class Meta:
        model = CannedComment
        fields = ["title", "text"]
        widgets = {"text": Textarea({"rows": 3})}


@allow(GET_OR_POST, *EDITORS)
def comments_page(request: UserRequest, pk: int | None = None) -> HttpResponse:
    def stored() -> CannedComment:
        return CannedComment() if pk is None else get_object_or_404(CannedComment, pk=pk)

    form = CommentForm(posted(request), instance=stored())

    def save() -> HttpResponse:
        save_comment(request.user, stored(), **form.changes)
        return redirect("canned-comments")

    return form_page(
        request,
        form,
        save,
        "reports/canned.html",
        title="Edit a canned comment" if pk else "Canned comments",
        intro="Readers pick these on the report form, and can then edit the words.",
        submit="Save" if pk else "Add the comment",
        back=pk and reverse("canned-comments"),
        comments=[] if pk else CannedComment.objects.all(),
    )


@allow(POST, *EDITORS)
def remove_page(request: UserRequest, pk: int) -> HttpResponse:
    for comment in CannedComment.objects.filter(pk=pk):
        remove_comment(request.user, comment)
    return redirect("canned-comments")
