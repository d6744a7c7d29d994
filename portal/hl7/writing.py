"""From fields to a message's text. Every value is escaped here, so none can become a field or a segment."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from django.utils import timezone

# A field is a text, or a list of components, each of which is a text or a list of subcomponents.
Field = str | Sequence[str | Sequence[str]]

VERSION = "2.5.1"
APPLICATION = "Cytodesk"
ESCAPES = {
    **dict.fromkeys(map(chr, (*range(32), 127)), " "),  # MLLP's own bytes are among these.
    **{letter: f"\\{code}\\" for letter, code in zip("|^&~\\", "FSTRE", strict=True)},
    **dict.fromkeys("\r\n", "\\.br\\"),
}
_TABLE = str.maketrans(ESCAPES)


def segment(name: str, fields: Mapping[int, Field]) -> str:
    first, start = (3, "MSH|^~\\&") if name == "MSH" else (1, name)
    values = [_joined(fields.get(number, ""), "^&") for number in range(first, max(fields) + 1)]
    return "|".join([start, *values]).rstrip("|") + "\r"


def _joined(value: Field, delimiters: str) -> str:
    if isinstance(value, str):
        return value.replace("\r\n", "\n").translate(_TABLE)
    return delimiters[0].join(_joined(part, delimiters[1:]) for part in value).rstrip(delimiters[0])


def timestamp(iso: str | None) -> str:
    """HL7's form of an ISO date, or of an ISO time with its offset."""
    if iso and "T" in iso:
        return f"{datetime.fromisoformat(iso):%Y%m%d%H%M%S%z}"
    return (iso or "").replace("-", "")


def now() -> str:
    return timestamp(timezone.localtime().isoformat())
