"""The HL7 pages, which are the admin's."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from portal.accounts.models import UserRequest
from portal.accounts.roles import GET, GET_OR_POST, POST, Role, allow
from portal.audit.trail import record
from portal.forms import form_page, posted
from portal.hl7 import handling
from portal.hl7.forms import FileOnCaseForm, MessageFilter, PeerForm, SetAsideForm
from portal.hl7.models import LOOPBACK, Message, Peer
from portal.hl7.peers import save_peer
from portal.hl7.reading import codec_of
from portal.paging import page_of

LONGEST_LINE = 4000


@allow(GET, Role.ADMIN)
def overview(request: UserRequest) -> HttpResponse:
    readable = handling.readable_messages(request.user)
    found = MessageFilter(request.GET, readable.select_related("peer__device", "case", "report"))
    record(request.user, "hl7.listed")
    context = {
        "listen": settings.HL7_LISTEN,
        "tls": bool(settings.HL7_CERT),
        "peers": Peer.objects.select_related("device"),
        "problems": handling.problems(),
        "filters": found.form,
        "page_obj": page_of(request, found.qs.defer("body", "answer", "report__fhir", "report__content")),
    }
    return render(request, "hl7/overview.html", context)


@allow(GET_OR_POST, Role.ADMIN)
def message(request: UserRequest, pk: int) -> HttpResponse:
    shown = get_object_or_404(handling.readable_messages(request.user), pk=pk)
    cases, filing = handling.cases_to_file_on(shown), "onto-case" in request.POST
    aside = SetAsideForm(None if filing else posted(request))
    onto = FileOnCaseForm(request.POST if filing else None, cases)
    record(request.user, "hl7.viewed", shown)

    def act() -> HttpResponse:
        if filing:
            return redirect(handling.file_on_case(request.user, shown, **onto.cleaned_data))
        return redirect(handling.set_aside(request.user, shown, **aside.cleaned_data))

    return form_page(
        request,
        onto if filing else aside,
        act,
        "hl7/message.html",
        aside=aside,
        onto=onto if filing or cases else None,
        hl7=shown,
        body=_lines(shown, bytes(shown.body)),
        answer=_lines(shown, bytes(shown.answer)),
        unsettled=shown.status in handling.UNSETTLED,
        why_not_resend=handling.why_not_resend(shown),
    )


def _lines(message: Message, data: bytes) -> list[str]:
    text = data.decode(codec_of(data, message.peer.charset) or "utf-8", "replace").replace("\0", "\ufffd")
    lines = [line for line in text.replace("\n", "\r").split("\r") if line]
    return [line if len(line) <= LONGEST_LINE else f"{line[:LONGEST_LINE]}…" for line in lines]


@allow(POST, Role.ADMIN)
def resend(request: UserRequest, pk: int) -> HttpResponse:
    sent = handling.resend(request.user, get_object_or_404(handling.readable_messages(request.user), pk=pk))
    if sent.status in (Message.Status.REFUSED, Message.Status.WAITING):
        messages.warning(request, "It still cannot be filed.")
    else:
        messages.success(request, "It will be sent again in a moment." if sent.outgoing else sent.outcome)
    return redirect(sent)


@allow(GET_OR_POST, Role.ADMIN)
def peer(request: UserRequest, pk: int | None = None) -> HttpResponse:
    edited = get_object_or_404(Peer, pk=pk) if pk is not None else None
    first = {} if Peer.objects.exists() else {"addresses": LOOPBACK}
    title = f"Edit {edited}" if edited else "Add a LIS"
    form = PeerForm(posted(request), instance=edited, initial=first)

    def save() -> HttpResponse:
        save_peer(request.user, pk, **form.changes)
        return redirect("hl7")

    return form_page(request, form, save, "hl7/peer.html", title=title, back=reverse("hl7"))
