"""The quality report as a PDF."""

from django.utils import timezone

from portal import __version__
from portal.accounts.models import Lab
from portal.quality.figures import Figures
from portal.quality.models import SignedQualityReport
from portal.quality.tables import Table, headlines, tables
from portal.reports.sheet import ALERT, DISCLAIMER, INK, MARGIN, MUTED, Colour, Sheet, day_and_time

METHOD = (
    "A case counts once, on the day that it was first signed, under its current result. "
    "Archive cases and imported history are left out."
)
WIDTH = 210 - 2 * MARGIN
SENTENCE_WIDTHS = [22, 34, 52, 66]


class QualitySheet(Sheet):
    def footer(self) -> None:
        self.set_y(-14)
        self.words(f"{self.title}  ·  Page {self.page} of {self.str_alias_nb_pages}", 8, MUTED)

    def cells(
        self, texts: list[str], widths: list[float], colour: Colour = INK, *, bold: bool = False
    ) -> None:
        longest = max(len(text) * 1.7 / width for text, width in zip(texts, widths, strict=True))
        self.keep_together(4.3 * (longest + 2))
        page, top, bottom, left = self.page, self.y, self.y, float(MARGIN)
        for text, width in zip(texts, widths, strict=True):
            self.set_xy(left, top)
            self.words(text, 8.5, colour, bold=bold, width=width - 1.5)
            left, bottom = left + width, max(bottom, self.y) if self.page == page else self.y
        self.set_y(bottom + 0.6)


def render_quality(found: Figures, signed: SignedQualityReport | None = None) -> bytes:
    sheet = QualitySheet()
    sheet.set_title(f"Quality report, {found.period}")
    sheet.set_lang("en")
    sheet.add_page()
    sheet.words(str(Lab.current()), 13, bold=True)
    sheet.words(sheet.title or "", 17, bold=True)
    for shown, caution in (
        (not signed, "Not signed."),
        (found.demo, "These figures are of the demo cases."),
        (found.left_out_as_blind, f"Left out, since they are being read blind: {found.left_out_as_blind}."),
    ):
        if shown:
            sheet.words(caution, 10, ALERT, bold=True)
    sheet.rule()
    for one in headlines(found):
        sheet.cells([one.title, one.value.text, ", ".join(cell.text for cell in one.basis)], [62, 28, 84])
    for table in tables(found):
        _table(sheet, table)
    sheet.rule()
    if signed:
        sheet.row("Comment", signed.comment)
        sheet.keep_together(30)
        when = day_and_time(timezone.localtime(signed.signed_at).isoformat())
        sheet.row("Signed by", f"{signed.signer}, Pathologist, on {when}", bold=True)
    sheet.words(f"{METHOD} Counted by Cytodesk {__version__}. {DISCLAIMER}", 8, MUTED)
    return bytes(sheet.output())


def _table(sheet: QualitySheet, table: Table) -> None:
    widths: list[float] = [*SENTENCE_WIDTHS] if table.words else _widths(table)
    sheet.keep_together(min(40 + 5 * len(table.all_rows), 110))
    sheet.rule()
    sheet.words(table.title, 11, bold=True)
    if table.note:
        sheet.words(table.note, 8, MUTED)
    sheet.ln(1)
    if not table.all_rows:
        sheet.words("None in this period.", 8.5, MUTED)
        return
    sheet.cells(table.columns, widths, MUTED)
    for place, (name, cells) in enumerate(table.all_rows):
        sheet.cells([name, *(cell.text for cell in cells)], widths, bold=place >= len(table.rows))


def _widths(table: Table) -> list[float]:
    """Each column has room for its longest figure, and for its title in two lines."""
    first = 34 if len(table.columns) > 6 else 44 if table.wide else 78
    letters = [
        2 + max(len(title) // 2, *map(len, [*title.split(), *(row[place].text for _, row in table.all_rows)]))
        for place, title in enumerate(table.columns[1:])
    ]
    return [first, *((WIDTH - first) * each / sum(letters) for each in letters)]
