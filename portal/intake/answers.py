"""What the API's two ways in share: the limit on a request, and an image's result."""

import threading
import time
from typing import Any

from django.shortcuts import get_object_or_404
from django.urls import reverse
from rest_framework.request import Request

from annotations.analysis.results import result_of
from annotations.models import Analysis, Image
from diagnosis.imaging.reading import MAX_BYTES
from portal.intake import serializers as shapes
from portal.refusals import Refused, TooLarge
from portal.reports.blinding import is_blind
from portal.server.seats import THREADS, seat_released

ROOM_FOR_FIELDS = 100_000
BLIND: dict[str, Any] = {
    "suggestion": None,
    "abnormal": None,
    "cells": [],
    "reason": "You are reading this case blind.",
}

_waiting = threading.BoundedSemaphore(THREADS * 3 // 4)


def check_length(request: Request) -> None:
    """Call before authentication, whose CSRF check would read the whole body."""
    if int(request.META.get("CONTENT_LENGTH") or 0) > MAX_BYTES + ROOM_FOR_FIELDS:
        raise TooLarge(
            f"The file is larger than the limit of {MAX_BYTES // 1_000_000} MB. "
            "Send a larger whole slide in pieces, to /api/v1/uploads/."
        )
    if "Transfer-Encoding" in request.headers:  # Django would see an empty body, and miss the file.
        raise Refused("Send the request with a Content-Length, not in chunks.", code="length_required")


def reads_blind(request: Request, image: Image) -> bool:
    return is_blind(request.user, image.slide.case_link.case)


def _wait_for(image: Image, seconds: float) -> None:
    """When too many are waiting already, the caller is told `queued` at once, and asks again."""
    if not (seconds and _waiting.acquire(blocking=False)):
        return
    queued = Image.objects.filter(pk=image.pk, analysis__status=Analysis.Status.QUEUED)
    started = time.monotonic()
    try:
        while (waited := time.monotonic() - started) < seconds and queued.exists():
            with seat_released():  # It looks less often the longer it has waited.
                time.sleep(min(0.05 + waited / 20, 1, seconds - waited))
    finally:
        _waiting.release()


def result_for(request: Request, image: Image, wait: float = 0) -> dict[str, Any]:
    _wait_for(image, min(wait, shapes.MAX_WAIT_SECONDS))
    filed = Image.objects.filter(slide__case_link__isnull=False)
    image = get_object_or_404(filed.select_related("analysis__model", "slide__case_link__case"), pk=image.pk)
    answer = {**shapes.ImageRowSerializer(image).data, **result_of(image)}
    answer["cells_url"] = request.build_absolute_uri(reverse("api-images-scored-cells", args=[image.pk]))
    if image.status == Analysis.Status.ASSESSED and reads_blind(request, image):
        answer |= BLIND
    return answer
