"""The Noto fonts that a report needs. Only those that its text calls for are opened."""

import unicodedata
from functools import cache
from pathlib import Path

from fontTools.ttLib import TTFont

NOTO = Path(__file__).with_name("noto")  # NOTICES.md says where they are from, and how to check them.
BODY = NOTO / "NotoSans-Regular.ttf"
FONTS = (BODY, *sorted(NOTO.glob("NotoSans[A-Z]*.ttf")), NOTO / "NotoSansCJK-Regular.ttc")


@cache
def _characters(font: Path) -> frozenset[int]:
    with TTFont(font, lazy=True, fontNumber=0) as opened:
        return frozenset(opened.getBestCmap())


def font_for(character: str) -> Path | None:
    return next((font for font in FONTS if ord(character) in _characters(font)), None)


def printable(text: str) -> str:
    """A character that no font has is spelt as its code, since a silent gap could change a name."""

    def shown(character: str) -> str:
        if character == "\n":
            return character
        if character.isspace() or unicodedata.category(character) == "Cc":
            return " "
        return character if font_for(character) else f"[U+{ord(character):04X}]"

    return "".join(map(shown, unicodedata.normalize("NFC", text.replace("\r\n", "\n"))))
