"""A signed validation study as a PDF."""

from typing import Any

from django.utils import timezone

from diagnosis.evaluation.validation import NO_SUGGESTION
from portal import __version__
from portal.accounts.models import Lab
from portal.learning.histology import CAUTION, against_histology, histology_lines
from portal.learning.models import Approval
from portal.learning.study_words import headlines, result_title
from portal.reports.sheet import DISCLAIMER, MARGIN, MUTED, Sheet, day_and_time

METHOD = (
    "The model has learnt nothing from these patients. Each case's known result is the reference. "
    "A miss is an abnormal case that the model calls NILM. High grade includes ASC-H and AGC. "
    "Intervals are 95%: the wider of an exact interval over cases and a bootstrap over patients."
)


def render_study(approval: Approval, misses: list[dict[str, Any]]) -> bytes:
    study, figures, sheet = approval.study, approval.study.figures, Sheet()
    sheet.set_title("Validation study")
    sheet.add_page()
    sheet.words(str(Lab.current()), 13, bold=True)
    sheet.words("Validation study of a screening model", 17, bold=True)
    sheet.rule()
    sheet.row("Model", f"{study.model.name}, in Cytodesk {__version__}")
    sheet.row(
        "Cases",
        f"{figures['cases']}, from {figures['patients']} patients (snapshot {study.snapshot.sha256[:12]})",
    )
    sheet.row("Miss rate", figures["in_words"], bold=True)
    if rate := figures["miss_rate"]:
        sheet.row("Threshold", f"Set on other cases, for a miss rate of {rate:.0%}")
    sheet.rule()
    for title, value in headlines(figures):
        _line(sheet, [title, value], 92, 82)
    sheet.rule()
    table = figures["confusion"]
    columns = ["None" if name == NO_SUGGESTION else name for name in table["columns"]]
    _line(sheet, ["Result, and suggestion", *columns], 48, 18, bold=True)
    for row in table["rows"]:
        _line(sheet, [result_title(row["label"]), *map(str, row["counts"])], 48, 18)
    sheet.rule()
    if histology := against_histology(figures["rows"]):
        titles = ["With histology as the truth", f"Cases with a graded biopsy: {histology['cases']}"]
        _line(sheet, titles, 92, 82, bold=True)
        for title, value in histology_lines(histology):
            _line(sheet, [title, value], 92, 82)
        sheet.words(f"These intervals are exact, over cases. {CAUTION}", 8, MUTED)
        sheet.rule()
    missed = [f"{row['accession']}: {result_title(row['result'])}" for row in misses]
    missed += ["A case of a patient who has since been erased"] * figures.get("erased_misses", 0)
    sheet.row("Called NILM", "\n".join(missed) or "No abnormal or unsatisfactory case")
    sheet.row("Comment", approval.comment)
    sheet.keep_together(45)
    sheet.row(
        "Signed by",
        f"{approval.signer}, on {day_and_time(timezone.localtime(approval.signed_at).isoformat())}",
        bold=True,
    )
    sheet.ln(2)
    sheet.words(f"{METHOD} {DISCLAIMER}", 8, MUTED)
    return bytes(sheet.output())


def _line(sheet: Sheet, cells: list[str], first: float, rest: float, bold: bool = False) -> None:
    sheet.keep_together(8)
    top = sheet.y
    for place, text in enumerate(cells):
        sheet.set_xy(MARGIN + (first + (place - 1) * rest if place else 0), top)
        sheet.words(text, 9.5, bold=bold, width=rest if place else first)
    sheet.ln(1)
