"""A file does not say which older encoding it is in, and a wrong one garbles names. So a person chooses."""

from collections.abc import Iterable

from portal.refusals import Refused

ENCODINGS = {
    "windows-1252": "Western European (Windows-1252)",
    "windows-1250": "Central European (Windows-1250)",
    "mac-roman": "Western European (Mac Roman)",
    "mac-latin2": "Central European (Mac)",
    "iso-8859-2": "Central European (ISO 8859-2)",
    "iso-8859-15": "Western European (ISO 8859-15)",
    "windows-1254": "Turkish (Windows-1254)",
    "windows-1257": "Baltic (Windows-1257)",
    "windows-1258": "Vietnamese (Windows-1258)",
    "windows-1251": "Cyrillic (Windows-1251)",
    "koi8-r": "Cyrillic (KOI8-R)",
    "windows-1253": "Greek (Windows-1253)",
    "windows-1255": "Hebrew (Windows-1255)",
    "windows-1256": "Arabic (Windows-1256)",
    "cp874": "Thai (Windows-874)",
    "cp850": "Western European (DOS 850)",
    "cp852": "Central European (DOS 852)",
    "gb18030": "Simplified Chinese (GB 18030)",
    "cp950": "Traditional Chinese (Big5)",
    "cp932": "Japanese (Shift JIS)",
    "cp949": "Korean (Windows-949)",
    "utf-16-le": "Unicode (UTF-16 LE)",
    "utf-16-be": "Unicode (UTF-16 BE)",
}
MOST_SAMPLES = 8


class EncodingNeeded(Refused):
    def __init__(self, readings: dict[str, list[str]]) -> None:
        """`readings` has the file's values in each encoding that can read it, with the names first."""
        distinct: dict[tuple[str, ...], str] = {}
        for encoding, values in readings.items():
            distinct.setdefault(tuple(values), encoding)
        super().__init__(
            "The file is not in UTF-8, so its names can be read in more than one way. "
            "Say which encoding spells them rightly, or save the list as XLSX or as CSV in UTF-8.",
            code="encoding_needed",
            encodings=[
                {"encoding": encoding, "title": ENCODINGS[encoding], "samples": _samples(values)}
                for values, encoding in distinct.items()
            ],
        )


def decoded(data: bytes, encoding: str) -> str | None:
    """None if the bytes are not in this encoding. UTF-16 read as another has zeros between letters."""
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        return None
    return None if "\0" in text[:2] else text


def _samples(values: Iterable[str]) -> list[str]:
    """Values that each show a further letter, since two encodings may differ in only one."""
    samples: list[str] = []
    seen: set[str] = set()
    for value in values:
        if new := {letter for letter in value if not letter.isascii()} - seen:
            samples.append(value[:80])
            seen |= new
    return samples[:MOST_SAMPLES]
