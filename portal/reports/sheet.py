"""An A4 page that prints any script."""

import secrets
from datetime import datetime

from fpdf import FPDF
from fpdf.enums import TextMode

from portal.reports.fonts import BODY, font_for, printable

INK, MUTED, LINE, ALERT = (28, 28, 28), (94, 94, 94), (205, 205, 205), (171, 31, 45)
MARGIN, LABEL_WIDTH = 18, 36
DISCLAIMER = "Cytodesk is not a certified medical device, and claims no regulatory compliance."

Colour = tuple[int, int, int]


def day(moment: str | None) -> str:
    # The month is a word, so that no reader can take it for the day.
    return f"{datetime.fromisoformat(moment):%d %b %Y}" if moment else ""


def day_and_time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment):%d %b %Y, %H:%M %Z}"


class Sheet(FPDF):
    def __init__(self) -> None:
        super().__init__(format="A4")
        self.fallbacks: list[str] = []
        self.add_font("body", fname=BODY)
        self.set_font("body")
        self.set_text_shaping(True)
        self.alias_nb_pages(secrets.token_hex(6))  # a comment could hold the usual "{nb}"
        self.set_margins(MARGIN, 14)
        self.set_auto_page_break(True, 20)
        self.c_margin = 0

    def words(
        self, text: str, size: float = 10, colour: Colour = INK, *, bold: bool = False, width: float = 0
    ) -> None:
        text = printable(text)
        for font in sorted({font for font in map(font_for, set(text)) if font and font != BODY}):
            name = font.stem.lower()
            if name not in self.fallbacks:
                self.add_font(name, fname=font)
                self.fallbacks.append(name)
                self.set_fallback_fonts(self.fallbacks)
        self.set_font("body", size=size)
        self.set_text_color(*colour)
        # Stroking the letters gives a bold face in every script, with no second font to load.
        self.set_draw_color(*colour)
        self.set_line_width(size / 90)
        self.text_mode = TextMode.FILL_STROKE if bold else TextMode.FILL
        self.multi_cell(width, size * 0.5, text, align="L", new_x="LMARGIN", new_y="NEXT")

    def rule(self) -> None:
        self.ln(2.5)
        self.set_draw_color(*LINE)
        self.set_line_width(0.2)
        self.line(MARGIN, self.y, self.w - MARGIN, self.y)
        self.ln(3)

    def keep_together(self, height: float) -> None:
        if self.will_page_break(height):
            self.add_page()

    def row(self, label: str, text: str, size: float = 10, *, bold: bool = False) -> None:
        if text:
            self.keep_together(12)
            top = self.y
            self.set_y(top + size * 0.3 - 2.7)
            self.words(label, 9, MUTED, width=LABEL_WIDTH)
            self.set_xy(MARGIN + LABEL_WIDTH, top)
            self.words(text, size, bold=bold)
            self.ln(1.2)
