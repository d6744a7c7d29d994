"""From a message's bytes to its fields. python-hl7 takes the text apart."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from itertools import takewhile
from typing import Any

import hl7
from django.utils import timezone

from portal.refusals import Refused

UTF_8 = "UNICODE UTF-8"
# MSH-18's names, and Python's.
CHARSETS = {
    UTF_8: "utf-8",
    **{f"8859/{part}": f"iso8859-{part}" for part in (*range(1, 10), 15)},
}
OTHER_NAMES = {"UTF-8": "utf-8", "UTF8": "utf-8", "ISO-8859-1": "iso8859-1", "WINDOWS-1252": "cp1252"}
MOST_DELIMITERS = 50_000
HEADER = re.compile(r"MSH([!-/:-@\[-`{-~])([!-/:-@\[-`{-~]{4})#?\1")
MOMENT = re.compile(r"(19|20)\d{6}(\d\d(\d\d([0-5]\d(\.\d{1,4})?)?)?)?([+-][01]\d[0-5]\d)?", re.ASCII)
FORMATTING = re.compile(r"[HN]|\.(fi|nf|in|ti|sk|sp|br|ce) ?[+-]?\d*")


class Rejected(Refused):
    """The message cannot be read, or is of a kind that Cytodesk does not take. It is answered with AR."""


@dataclass(frozen=True)
class Segment:
    """Fields and components count from 1, as in the standard. One that is absent reads as empty."""

    parts: Any = ("",)
    codec: str = "utf-8"

    @property
    def name(self) -> str:
        return str(self.parts[0])

    def __call__(self, field: int, component: int = 1, sub: int = 1, *, repeat: int = 0) -> str:
        return self._text(self._at(field, repeat, component - 1, sub - 1))

    def whole(self, field: int) -> str:
        """For free text, where a delimiter that the sender forgot to escape must cut nothing off."""
        return "\n".join(self._text(self._at(field, repeat)) for repeat in self.repeats(field)).strip()

    def components(self, field: int, count: int, *, repeat: int = 0) -> list[str]:
        return [self._text(self._at(field, repeat, place)) for place in range(count)]

    @property
    def is_coded(self) -> bool:
        """Of an OBX."""
        return self(2) in ("CE", "CWE", "CNE")

    def value(self) -> str:
        """An OBX's value in words. An attachment has none."""
        if self.is_coded:
            return ", ".join(
                self(5, 2, repeat=repeat) or self(5, repeat=repeat) for repeat in self.repeats(5)
            )
        return "" if self(2) in ("ED", "RP") else self.whole(5)

    def repeats(self, field: int) -> range:
        return range(len(self.parts[field]) if field < len(self.parts) else 0)

    def day(self, field: int) -> date | None:
        """The day as it is written, in whatever time zone."""
        moment = self._moment(field)
        return moment.date() if moment else None

    def day_if_any(self, field: int) -> date | None:
        """For a message that may be broken."""
        try:
            return self.day(field)
        except Refused:
            return None

    def moment(self, field: int) -> datetime | None:
        moment = self._moment(field)
        return moment.astimezone(timezone.get_current_timezone()) if moment else None

    def _moment(self, field: int) -> datetime | None:
        if not (text := self(field)):
            return None
        try:
            if MOMENT.fullmatch(text):
                moment: datetime = hl7.parse_datetime(text)
                return moment if moment.tzinfo else timezone.make_aware(moment)
        except ValueError:
            pass
        raise Refused(f"{self.name}-{field} is not a whole date, such as 20260131: “{text[:40]}”.")

    def _at(self, *path: int) -> str:
        node = self.parts
        for index in path:
            members = [node] if isinstance(node, str) else node
            node = members[index] if index < len(members) else ""
        return str(node)

    def _text(self, raw: str) -> str:
        """python-hl7's own unescaping drops what it does not know, and writes the field to the log."""
        if raw in ("", '""'):
            return ""
        mark = re.escape(self.parts.esc)
        known = rf"{mark}([FRSTE]|X(?:[0-9A-Fa-f]{{2}})+|{FORMATTING.pattern}){mark}"
        return re.sub(known, lambda found: self._unescaped(found[1]), raw).strip()

    def _unescaped(self, code: str) -> str:
        if code in "FRSTE":
            return dict(zip("FRSTE", self.parts.separators[1:] + self.parts.esc, strict=True))[code]
        if code[0] == "X":
            return _decoded(bytes.fromhex(code[1:]), self.codec).replace("\r\n", "\n").replace("\r", "\n")
        return "\n" if code[:3] in (".br", ".sp", ".ce") else " " if code[:3] == ".sk" else ""


ABSENT = Segment()


class Segments(list[Segment]):
    """A whole message, or one order's part of it."""

    def all(self, name: str) -> list[Segment]:
        return [segment for segment in self if segment.name == name]

    def first(self, name: str) -> Segment:
        return next(iter(self.all(name)), ABSENT)

    def notes_before_orders(self) -> list[Segment]:
        return Segments(takewhile(lambda segment: segment.name not in ("ORC", "OBR"), self)).all("NTE")

    def orders(self) -> Iterator["Segments"]:
        """Each begins with its ORC, or with an OBR that has no ORC of its own."""
        group = Segments()
        for segment in self:
            if segment.name == "ORC" or (segment.name == "OBR" and group.all("OBR")):
                yield from [group] if group else []
                group = Segments()
            if group or segment.name in ("ORC", "OBR"):
                group.append(segment)
        yield from [group] if group else []


def parse(body: bytes, default_charset: str = UTF_8) -> Segments:
    codec = codec_of(body, default_charset)
    if codec is None:
        raise Rejected("MSH-18 names a character set that Cytodesk does not read. Use UNICODE UTF-8.")
    if codec != "utf-8" and not body.isascii() and body.decode(errors="ignore").encode() == body:
        raise Rejected("The text is in UTF-8, but MSH-18 or this LIS's settings name another character set.")
    lines = _lines(_decoded(body, codec))
    if not all(re.fullmatch("[A-Z][A-Z0-9]{2}", line.partition(lines[0][3])[0]) for line in lines):
        raise Rejected("A line is not a segment. Write a line break within a field as \\.br\\.")
    if any(line.startswith(("MSH", "BHS", "FHS")) for line in lines[1:]):
        raise Rejected("The frame holds more than one message.")
    return _segments(lines, codec)


def skim(body: bytes, default_charset: str = UTF_8) -> Segments:
    """As much as can be read of any message: its header, whose it is, and what it answers."""
    return _skim(body, default_charset, ("PID", "MRG", "MSA", "ERR"), 5)


def skim_whole(body: bytes, default_charset: str = UTF_8) -> Segments:
    """The same, with every patient and every result, unless they are too many to read."""
    try:
        return _skim(body, default_charset, ("PID", "MRG", "ORC", "OBR", "OBX", "SPM"), 1000)
    except Rejected:
        return _skim(body, default_charset, ("PID", "MRG", "OBR"), 20)


def _skim(body: bytes, default_charset: str, names: tuple[str, ...], most: int) -> Segments:
    codec = codec_of(body, default_charset) or "utf-8"
    try:
        header, *lines = _lines(body.decode(codec, "replace").replace("\0", "\ufffd"))
    except Rejected:
        return Segments()
    wanted = [line for line in lines if line.startswith(names)][:most]
    # A hexadecimal escape may be the very fault.
    hexadecimal = re.compile(re.escape(header[6]) + "X")
    return _segments([hexadecimal.sub("?", line[:2000]) for line in (header, *wanted)], codec)


def codec_of(body: bytes, default_charset: str) -> str | None:
    header = re.split(rb"[\r\n]", _trimmed(body)[:2000])[0].decode("latin-1")
    fields = header.split(header[3]) if HEADER.match(header) else []
    named = fields[17].partition(header[5])[0].strip().upper() if len(fields) > 17 else ""
    return (CHARSETS | OTHER_NAMES).get(default_charset if named in ("", "ASCII") else named)


def _trimmed(body: bytes) -> bytes:
    return body.lstrip().removeprefix(b"\xef\xbb\xbf")


def _decoded(body: bytes, codec: str) -> str:
    try:
        text = body.decode(codec)
    except UnicodeDecodeError as error:
        raise Rejected(f"The text is not in {codec}. Name its character set in MSH-18.") from error
    if "\0" in text:
        raise Rejected("The message holds a NUL character.")
    return text


def _lines(text: str) -> list[str]:
    text = text.lstrip().removeprefix("\ufeff")
    header = HEADER.match(text)
    if not header or len(set(header[1] + header[2])) < 5:
        raise Rejected("The message does not begin with an MSH segment, such as MSH|^~\\&|.")
    ends_in_line_feeds = re.match(r"[^\r\n]*\n", text)
    lines = re.split(r"[\r\n]" if ends_in_line_feeds else r"\r\n?", text)
    return [line for line in lines if line.strip()]


def _segments(lines: list[str], codec: str) -> Segments:
    text = "\r".join(lines)
    if len(lines) + sum(map(text.count, lines[0][3:8])) > MOST_DELIMITERS:
        raise Rejected(f"The message has more than {MOST_DELIMITERS:,} parts.")
    return Segments(Segment(parts, codec) for parts in hl7.parse(text))
