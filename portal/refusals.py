"""How a function says no. The text is a sentence for the user, on a page and in the API alike."""

from typing import Any

from annotations import errors


class Refused(errors.Refused):
    """Bad input. The extra keywords are handed to an API client beside the sentence."""

    status = 400

    def __init__(self, message: str, *, code: str = "refused", **extra: Any) -> None:
        super().__init__(message)
        self.code = code
        self.extra = extra


class Conflict(Refused):
    """The request is well formed, but disagrees with what is already on record."""

    status = 409

    def __init__(self, message: str, *, code: str = "conflict", **extra: Any) -> None:
        super().__init__(message, code=code, **extra)


class TooLarge(Refused):
    status = 413

    def __init__(self, message: str) -> None:
        super().__init__(message, code="too_large")


def as_refusal(error: Exception) -> Refused | None:
    """Give the lower layer's refusals a status and a code as well."""
    if isinstance(error, Refused):
        return error
    if isinstance(error, errors.Stale):
        return Conflict(str(error), code="stale", cell_ids=error.cell_ids)
    return Refused(str(error)) if isinstance(error, errors.Refused) else None


def require_reason(reason: str) -> None:
    if not reason.strip():
        raise Refused("Give the reason. It goes into the audit trail.")
