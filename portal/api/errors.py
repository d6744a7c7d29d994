"""Every error is {"detail": a sentence, "code": a word}. Bad input adds "fields"."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import ValidationError as ModelValidationError
from rest_framework import exceptions, serializers
from rest_framework.response import Response
from rest_framework.views import exception_handler

from portal.refusals import as_refusal


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    if refusal := as_refusal(error):
        return Response(
            {"detail": str(refusal), "code": refusal.code, **refusal.extra}, status=refusal.status
        )
    if isinstance(error, ModelValidationError):
        error = exceptions.ValidationError(serializers.as_serializer_error(error))
    response = exception_handler(error, context)
    if response is None:
        return None
    if isinstance(error, exceptions.ValidationError):
        fields = serializers.as_serializer_error(error)
        response.data = {"detail": " ".join(_sentences(fields)), "code": "invalid", "fields": fields}
    else:
        response.data["code"] = response.data["detail"].code
    return response


def _sentences(problem: Any, field: str = "") -> Iterator[str]:
    if isinstance(problem, dict):
        for name, inner in problem.items():
            yield from _sentences(inner, field if name in ("non_field_errors", "__all__") else str(name))
    elif isinstance(problem, list):
        for inner in problem:
            yield from _sentences(inner, field)
    else:
        yield f"{field}: {problem}" if field else str(problem)
