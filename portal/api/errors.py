"""Every error is {"detail": a sentence, "code": a word}. Bad input adds "fields". A person gets a page."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import ValidationError as ModelValidationError
from django.http import HttpResponse
from django.shortcuts import render
from rest_framework import exceptions, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import exception_handler

from portal.refusals import as_refusal


def handle(error: Exception, context: dict[str, Any]) -> HttpResponse | None:
    response, request = _as_json(error, context), context["request"]
    if response is None or not _is_a_followed_link(request):
        return response
    context = {"refusal": response.data["detail"], "login_ended": response.status_code == 401}
    return render(request, "server/refused.html", context, status=response.status_code)


def _is_a_followed_link(request: Request) -> bool:
    """Pages link to the API's downloads. A program sends a token, or does not ask for a page."""
    wants_page = request.headers.get("Accept", "").startswith("text/html")
    return request.method == "GET" and wants_page and "Authorization" not in request.headers


def _as_json(error: Exception, context: dict[str, Any]) -> Response | None:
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
