"""Who is calling, and whether they may."""

from typing import TYPE_CHECKING, Any

from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request

from portal.accounts.roles import require
from portal.accounts.tokens import owner_of

if TYPE_CHECKING:
    from rest_framework.views import APIView


class BearerToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, None] | None:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        owner = owner_of(secret.strip())
        if owner is None:
            raise AuthenticationFailed("This token is unknown or has been revoked.")
        return owner, None

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class HasRole(BasePermission):
    """Admits a view's `roles`, or its `write_roles` for a change. A view that names none admits nobody."""

    def has_permission(self, request: Request, view: "APIView") -> bool:
        roles = getattr(view, "roles", ())
        if request.method not in SAFE_METHODS:
            roles = getattr(view, "write_roles", roles)
        if not roles or not request.user.is_authenticated:
            return False
        require(request.user, *roles)
        return True
