"""A report's PDF, drawn from its frozen content alone."""

import io
from datetime import datetime
from typing import Any

from fpdf import FPDF
from fpdf.enums import TextMode

from portal.reports.fonts import BODY, font_for, printable

INK, MUTED, LINE, ALERT = (28, 28, 28), (94, 94, 94), (205, 205, 205), (171, 31, 45)
MARGIN, LABEL_WIDTH, TILE, GAP = 18, 36, 40.5, 4
DISCLAIMER = "Cytodesk is not a certified medical device, and claims no regulatory compliance."

Colour = tuple[int, int, int]
Content = dict[str, Any]


def day(moment: str | None) -> str:
    # The month is a word, so that no reader can take it for the day.
    return f"{datetime.fromisoformat(moment):%d %b %Y}" if moment else ""


def day_and_time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment):%d %b %Y, %H:%M %Z}"


class Sheet(FPDF):
    def __init__(self, content: Content) -> None:
        super().__init__(format="A4")
        self.report = content
        self.fallbacks: list[str] = []
        self.add_font("body", fname=BODY)
        self.set_font("body")
        self.set_text_shaping(True)
        self.alias_nb_pages(content["uuid"][-12:])  # a comment could hold the usual "{nb}"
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

    def header(self) -> None:
        report, patient = self.report, self.report["patient"]
        issuer = f" ({patient['issuer']})" if patient["issuer"] else ""
        if self.page == 1:
            lab = report["lab"]
            self.words(_for_header(lab["name"]), 13, bold=True)
            if contact := "  ·  ".join(filter(None, [*lab["address"].splitlines(), lab["phone"]])):
                self.words(_for_header(contact, 800), 8.5, MUTED)
            self.ln(5)
            self.words(_title(report), 17, bold=True)
            self.rule()
        top, bottom, left = self.y, self.y, float(MARGIN)
        for label, value, width in (
            ("Patient", patient["name"] or "Name not given", 56),
            ("Patient ID", patient["identifier"] + issuer, 48),
            ("Date of birth", day(patient["birth_date"]) or "Not given", 30),
            ("Accession", report["accession"], 40),
        ):
            self.set_xy(left, top)
            self.words(label, 8, MUTED, width=width - 3)
            self.set_x(left)
            self.words(_for_header(value), 10.5, bold=True, width=width - 3)
            left, bottom = left + width, max(bottom, self.y)
        self.set_y(bottom)
        self.rule()

    def footer(self) -> None:
        self.set_y(-14)
        pages = f"Page {self.page} of {self.str_alias_nb_pages}"
        self.words(f"{_title(self.report)}, version {self.report['version']}  ·  {pages}", 8, MUTED)


def _for_header(text: str, longest: int = 210) -> str:
    """A header must leave room on its page, whatever line breaks or spelt-out characters a name holds."""
    line = " ".join(printable(text).split())
    return line if len(line) <= longest else f"{line[:longest]}…"


def _title(content: Content) -> str:
    return "Amended cervical cytology report" if content["amendment"] else "Cervical cytology report"


def render_pdf(content: Content, tiles: list[bytes]) -> bytes:
    sheet = Sheet(content)
    sheet.set_title(_title(content))
    sheet.set_lang("en")
    sheet.set_creation_date(datetime.fromisoformat(content["signed_at"]))
    sheet.add_page()
    if content["is_demo"]:
        sheet.words("Demonstration only. This is not a patient's report.", 10, ALERT, bold=True)
        sheet.rule()
    if amendment := content["amendment"]:
        replaced = day_and_time(amendment["replaces_signed_at"])
        sheet.words(
            f"This replaces version {content['version'] - 1}, signed {replaced}.", 10, ALERT, bold=True
        )
        sheet.ln(2)
        sheet.row("Reason", amendment["reason"])
        sheet.row("Earlier result", amendment["replaces_result"])
        sheet.rule()

    sheet.row("Requester", content["requester"])
    sheet.row("Collected", day(content["collected_on"]))
    sheet.row("Received", day(content["received_at"]))
    sheet.row("Last period", day(content["last_period"]))
    sheet.row("Clinical history", content["history"])
    sheet.rule()
    sheet.row("Specimen", content["specimen"])
    adequacy = ": ".join(filter(None, (content["adequacy"], content["adequacy_reason"])))
    sheet.row("Adequacy", adequacy, bold=bool(content["adequacy_reason"]))
    sheet.row("General category", content["category"])
    sheet.row("Interpretation", "\n".join(content["interpretation"]), 11.5, bold=True)
    sheet.row("High-risk HPV", content["hpv"])
    sheet.row("Comment", content["comment"])
    sheet.rule()
    if tiles:
        _key_cells(sheet, content["key_cells"], tiles)

    sheet.keep_together(45)
    sheet.row("Screened by", content["screened_by"])
    signed = f"{content['signed_by']}, {content['signed_as']}, on {day_and_time(content['signed_at'])}"
    sheet.row("Rescreened by" if content["rescreened"] else "Signed by", signed, bold=True)
    sheet.ln(2)
    sheet.words(f"{content['method']} {DISCLAIMER}", 8, MUTED)
    sheet.ln(2)
    sheet.words("End of report", 8, MUTED)
    return bytes(sheet.output())


def _key_cells(sheet: Sheet, cells: list[Content], tiles: list[bytes]) -> None:
    sheet.keep_together(TILE + 20)
    sheet.words("Key cells, chosen by the reader and shown at one scale", 9, MUTED)
    for first in range(0, len(tiles), 4):
        sheet.keep_together(TILE + 12)
        top = bottom = sheet.y + 1.5
        for place, (cell, tile) in enumerate(zip(cells[first : first + 4], tiles[first:], strict=False)):
            left = MARGIN + place * (TILE + GAP)
            sheet.image(io.BytesIO(tile), left, top, TILE, TILE, alt_text=f"Key cell {cell['label']}")
            sheet.set_xy(left, top + TILE + 1)
            sheet.words(cell["label"], 8.5, width=TILE)
            bottom = max(bottom, sheet.y)
        sheet.set_y(bottom)
    sheet.rule()
