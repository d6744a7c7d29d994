"""A report's PDF, drawn from its frozen content alone."""

import io
from datetime import datetime
from typing import Any

from portal.reports.fonts import printable
from portal.reports.sheet import ALERT, DISCLAIMER, MARGIN, MUTED, Sheet, day, day_and_time
from portal.reports.wording import hpv_in_full

TILE, GAP = 40.5, 4

Content = dict[str, Any]


class ReportSheet(Sheet):
    def __init__(self, content: Content) -> None:
        super().__init__()
        self.report = content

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
    sheet = ReportSheet(content)
    sheet.set_title(_title(content))
    sheet.set_lang("en")
    sheet.set_creation_date(datetime.fromisoformat(content["signed_at"]))
    sheet.add_page()
    if content["is_demo"]:
        sheet.words("Demonstration only. This is not a patient's report.", 10, ALERT, bold=True)
        sheet.rule()
    sheet.row("Interpretation", "\n".join(content["interpretation"]), 13, bold=True)
    inadequate = bool(content["adequacy_reason"])
    adequacy = ": ".join(filter(None, (content["adequacy"], content["adequacy_reason"])))
    sheet.row("Adequacy", adequacy, 13 if inadequate else 10, bold=inadequate)
    sheet.row("General category", content["category"])
    sheet.row("High-risk HPV", hpv_in_full(content))
    sheet.row("Comment", content["comment"])
    sheet.row("Recommendation", content.get("recommendation", ""))
    sheet.rule()
    if amendment := content["amendment"]:
        replaced = day_and_time(amendment["replaces_signed_at"])
        sheet.words(
            f"This replaces version {content['version'] - 1}, signed {replaced}.", 10, ALERT, bold=True
        )
        sheet.ln(2)
        sheet.row("Reason", amendment["reason"])
        sheet.row("Earlier result", amendment["replaces_result"])
        sheet.row("Also corrected", "\n".join(amendment.get("corrected", ())))
        sheet.rule()

    sheet.row("Specimen", content["specimen"])
    sheet.row("Requester", content["requester"])
    sheet.row("Order number", content.get("order_number", ""))
    sheet.row("Collected", day(content["collected_on"]))
    sheet.row("Received", day(content["received_at"]))
    sheet.row("Last period", day(content["last_period"]))
    sheet.row("Clinical history", content["history"])
    sheet.rule()
    if tiles:
        _key_cells(sheet, content["key_cells"], tiles)

    sheet.keep_together(45)
    sheet.row("Screened by", content["screened_by"])
    signed = f"{content['signed_by']}, {content['signed_as']}, on {day_and_time(content['signed_at'])}"
    sheet.row("Rescreened by" if content["rescreened"] else "Signed by", signed, bold=True)
    sheet.ln(2)
    sheet.words(content["method"], 7.5, MUTED)
    sheet.ln(2)
    sheet.words(f"End of report. {DISCLAIMER}", 7.5, MUTED)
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
