"""Who may do what. A function that acts for someone starts with `require`."""

from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from typing import Any, Protocol

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.views.decorators.http import require_http_methods

GET, POST, GET_OR_POST = ["GET", "HEAD"], ["POST"], ["GET", "POST"]


class Role(StrEnum):
    ADMIN = "admin"
    CYTOTECHNOLOGIST = "cytotechnologist"
    RESCREENER = "rescreener"
    PATHOLOGIST = "pathologist"
    CAMERA = "camera"
    LIS = "lis"


TITLES = {
    Role.ADMIN: "lab admin",
    Role.RESCREENER: "cytotechnologist who is qualified to rescreen",
    Role.LIS: "laboratory information system",
}
READERS = (Role.CYTOTECHNOLOGIST, Role.PATHOLOGIST)
STAFF = (Role.ADMIN, *READERS)
TRAINERS = (Role.PATHOLOGIST, Role.ADMIN)
DEVICES = (Role.CAMERA, Role.LIS)
EVERYONE = (*STAFF, *DEVICES)


class Actor(Protocol):
    """A user, a device or the console."""

    @property
    def roles(self) -> frozenset[Role]: ...


class Console:
    """Whoever runs a command on the server. They can read the data folder, so no role limits them."""

    roles = frozenset(Role)

    def __str__(self) -> str:
        return "command line"


CONSOLE = Console()


def has_role(actor: object, *roles: Role) -> bool:
    return not getattr(actor, "roles", frozenset()).isdisjoint(roles)


def require(actor: object, *roles: Role) -> None:
    """Raise unless the actor holds at least one of the roles."""
    if not has_role(actor, *roles):
        titles = " or a ".join(TITLES.get(role, role) for role in roles)
        raise PermissionDenied(f"Only a {titles} may do this.")


def allow(methods: list[str], *roles: Role) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Open a page only to these HTTP methods, and to these roles."""

    def decorate(view: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(view)
        def checked(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            require(request.user, *roles)
            return view(request, *args, **kwargs)

        return require_http_methods(methods)(checked)

    return decorate
