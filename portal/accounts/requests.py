"""Typed access to whoever made a request that has passed its role check."""

from typing import cast

from django.http import HttpRequest

from portal.accounts.models import Device, User


class UserRequest(HttpRequest):
    user: User


def actor_of(request: HttpRequest) -> User | Device:
    return cast(User | Device, request.user)


def user_of(request: HttpRequest) -> User:
    return cast(User, request.user)
