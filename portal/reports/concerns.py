"""What stands between a form and a signature.

A problem must be put right. A concern must be reviewed away, or acknowledged by the one who signs.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from annotations.analysis.slide_map import fewest_squamous, is_partly_read, is_scant
from annotations.models import Analysis, Cell, Prediction, Review
from annotations.review.counting import Total, up_to
from annotations.review.gallery import (
    COUNTED,
    MUST_REVIEW,
    as_seen_by,
    confirmed_abnormal,
    gallery,
    reviewed_cells,
)
from annotations.review.labels import abnormal_labels, title
from annotations.review.ranked import Ranking
from diagnosis.labels import HIGH_GRADE, NOT_A_CELL
from portal.cases.models import Case
from portal.cases.unfiled_hpv import unfiled_hpv
from portal.reports.bethesda import Adequacy, Specimen
from portal.reports.comparison import Ungraded, graver, said_by_label
from portal.reports.findings import ENDOMETRIAL_AGE, Findings
from portal.reports.labelled import graver_labels
from portal.reports.late_facts import contradicts_order
from portal.reports.models import ADVISING, LookBack
from portal.reports.wording import key_cells

Acknowledged = dict[str, list[int]]

SENTENCES = {
    "abnormal_cells": "{} labelled abnormal by a reader",
    "high_grade_cells": "{} labelled {detail}, graver than the report",
    "graver_cells": "{} labelled {detail}, which the report does not name",
    "unreviewed_cells": "{} flagged or uncertain, and not reviewed{detail}",
    "folded_high_grade_cells": "{} further down, suggested high grade and not reviewed",
    "folded_cells": "{} further down, flagged or uncertain and not reviewed",
    "suggested_high_grade_cells": "{} suggested as high grade, and not reviewed",
    "unlabelled_cells": "{} in the gallery without your label",
    "unsure_cells": "{} marked unsure",
    "queued_images": "{} still waiting for the model",
    "failed_images": "{} that the model failed on",
    "not_assessable_images": "{} not assessable",
    "partly_read_images": "{} of a whole slide that was only partly read",
    "scant_images": "{} of a whole slide with fewer than {detail} squamous cells counted",
    "held_images": "{} held for an admin",
    "refused_files": "{} sent for this case and refused, so a field may be missing",
    "second_opinions": "{} still awaited",
    "abnormal_opinions": "{} that found more than the report: {detail}",
    "abnormal_lookbacks": "{} that found abnormal cells",
    "specimen": "{detail}",
    "hpv": "{detail}",
    "unfiled_hpv": "An HPV result came and is not filed. {detail} Tick if the report must go without it",
    "hpv_pending": "{detail}. Tick if this one must not wait",
    "rescreen": "It was drawn for rescreening, and no colleague has done that. Tick if you rescreened it",
    "edited_form": "The form differs from the report in: {detail}. Tick to discard these changes",
}
NOUNS = {
    "cells": "cell",
    "images": "image",
    "files": "file",
    "second_opinions": "second opinion",
    "opinions": "opinion",
    "lookbacks": "look-back",
}
WORST_NAMED = 24
# These continue the line on unreviewed cells, in fewer words.
CONTINUED = {
    "folded_high_grade_cells": "{} more high grade further down",
    "folded_cells": "{} more flagged further down",
}
# Each of these is a decision, and not just something to have seen.
TICKED_APART = {"abnormal_cells", "hpv", "unfiled_hpv", "hpv_pending", "rescreen", "edited_form"}


@dataclass(frozen=True)
class Concern:
    code: str
    ids: list[int]
    covers: list[int]  # what a tick answers for, so that it cannot cover something that came later
    total: Total
    detail: str = ""  # a tick answers for this too

    @classmethod
    def about(cls, code: str, ids: list[int], detail: str = "") -> "Concern":
        return cls(code, ids, ids, Total(len(ids)), detail)

    @property
    def token(self) -> str:
        covered = f"{sorted(self.covers)}{self.detail}"
        return f"{self.code}:{hashlib.sha256(covered.encode()).hexdigest()[:12]}"

    @property
    def text(self) -> str:
        noun = NOUNS.get(self.code) or NOUNS.get(self.code.rpartition("_")[2])
        counted = f"{self.total} {noun}{'' if self.total.number == 1 else 's'}"
        return SENTENCES[self.code].format(counted, detail=self.detail)

    @property
    def topic(self) -> str:
        return "unreviewed_cells" if self.code in CONTINUED else self.code

    @property
    def brief(self) -> str:
        return CONTINUED[self.code].format(self.total) if self.code in CONTINUED else self.text

    @property
    def apart(self) -> bool:
        return self.code in TICKED_APART

    def as_json(self) -> dict[str, object]:
        return {
            name: getattr(self, name) for name in ("code", "text", "token", "ids", "topic", "brief", "apart")
        }

    def within(self, acknowledged: Acknowledged) -> bool:
        return self.code in acknowledged and set(self.covers) <= set(acknowledged[self.code])


def contradictions(case: Case, findings: Findings, blind_reader: int | None = None) -> list[str]:
    found = findings.contradictions(case.age)
    if findings.adequacy == Adequacy.UNSATISFACTORY and confirmed_abnormal(case.images(), blind_reader):
        found.append("A cell is labelled abnormal, which makes the specimen satisfactory.")
    if len(key_cells(case, findings)) < len(set(findings.key_cells)):
        found.append("A key cell does not belong to this case. Remove it.")
    return found


def unprintable(case: Case, findings: Findings, blind_reader: int | None = None) -> list[str]:
    """What a reader may say in an opinion, but a new report may not."""
    found, cells, abnormal = [], key_cells(case, findings), abnormal_labels()
    if findings.endometrial_cells and not (blind_reader or case.patient.birth_date):
        found.append(
            f"Benign endometrial cells are reported from age {ENDOMETRIAL_AGE}, and the patient has no "
            "date of birth. Have it added, or use the comment."
        )
    for place, cell in enumerate(as_seen_by(cells, blind_reader) if blind_reader else cells, 1):
        said = said_by_label(cell.label, abnormal=cell.label in abnormal)
        if cell.state == Cell.State.UNREVIEWED:
            found.append(f"Key cell {place} has not been reviewed. Label it, or remove it.")
        elif cell.state != Cell.State.CONFIRMED or cell.label == NOT_A_CELL:
            why = "disputed" if cell.state == Cell.State.DISPUTED else f"marked “{title(cell.label)}”"
            found.append(f"Key cell {place} is {why}. Settle its label, or remove it.")
        elif findings.result and graver(said, findings):
            found.append(
                f"Key cell {place} is labelled {title(cell.label)}, which is more than the report says. "
                "Relabel it, or remove it."
            )
    return found


def concerns(case: Case, findings: Findings, blind_reader: int | None = None) -> list[Concern]:
    """A blind reader's concerns come only from what they can see."""
    if not findings.result:
        return []
    named = {code: list(ids) for code, ids in _candidates(case, findings, blind_reader)}
    details = {"scant_images": f"{fewest_squamous(findings.specimen == Specimen.CONVENTIONAL):,}"}
    unreviewed = Cell.objects.filter(pk__in=named.get("unreviewed_cells", []))
    if high := unreviewed.filter(prediction__label__in=HIGH_GRADE).count():
        details["unreviewed_cells"] = f", with {high} suggested as high grade"
    found = [Concern.about(code, ids, details.get(code, "")) for code, ids in named.items() if ids]
    found += label_concerns(graver_labels(case, findings, blind_reader), findings)
    if contradicts_order(findings.hpv, case):
        said, ordered = Case.Hpv(findings.hpv).label, case.get_hpv_display()
        found.append(Concern.about("hpv", [case.pk], f"HPV is {said} here, but {ordered} on the order"))
    if unfiled := unfiled_hpv(case):
        reasons = " ".join(dict.fromkeys(row.reason for row in unfiled))
        found.append(Concern.about("unfiled_hpv", [row.message for row in unfiled], reasons))
    if case.specimen and findings.specimen not in ("", case.specimen):
        said, ordered = Specimen(findings.specimen).label, case.get_specimen_display()
        detail = f"The specimen is “{said}” here, but “{ordered}” on the order"
        found.append(Concern.about("specimen", [case.pk], detail))
    if not blind_reader:
        found += _colleagues(case, findings)
        if not findings.high_grade:
            found += _passed_over(case, findings, named.get("unreviewed_cells", []))
    return sorted(found, key=lambda concern: list(SENTENCES).index(concern.code))


def label_concerns(reviews: list[Review], findings: Findings) -> Iterator[Concern]:
    """`reviews` are those that say more than the findings."""
    abnormal = abnormal_labels()
    kinds: dict[str, list[Review]] = {"abnormal_cells": [], "high_grade_cells": [], "graver_cells": []}
    for review in reviews:
        if review.label in abnormal and not findings.abnormal:
            kinds["abnormal_cells"].append(review)
        else:
            kinds["high_grade_cells" if review.label in HIGH_GRADE else "graver_cells"].append(review)
    for code, some in kinds.items():
        if some:
            labels = " or ".join(sorted({title(review.label) for review in some}))
            yield Concern.about(code, sorted({review.cell_id for review in some}), labels)


def _colleagues(case: Case, findings: Findings) -> Iterator[Concern]:
    """Every referral, rescreen, second opinion and look-back that found more."""
    report, advice = findings.on_order(case.hpv), case.opinions.filter(step__in=ADVISING)
    if more := {opinion.pk: said for opinion in advice if (said := graver(opinion.found, report))}:
        words = dict.fromkeys(words for said in more.values() for words in said)
        yield Concern.about("abnormal_opinions", list(more), "; ".join(words))
    missed = LookBack.objects.filter(earlier=case, outcome=LookBack.Outcome.ABNORMAL)
    if graver(Ungraded(), report) and (ids := list(missed.values_list("pk", flat=True))):
        yield Concern.about("abnormal_lookbacks", ids)


def _passed_over(case: Case, findings: Findings, opening: list[int]) -> Iterator[Concern]:
    """A slide can flag thousands of cells. These concerns name the worst, and a tick covers the analyses."""
    high, *lower = MUST_REVIEW
    kinds: dict[str, list[Prediction.Row]] = {"suggested_high_grade_cells": [high]}
    if not findings.abnormal:
        kinds = {"folded_high_grade_cells": [high], "folded_cells": lower}
    ranking, most = Ranking(case.images()), COUNTED + len(opening) + 1
    assessed = case.images().filter(held=False, analysis__status=Analysis.Status.ASSESSED)
    for code, rows in kinds.items():
        waiting = (pk for row in rows for pk in ranking.worst(row, most, state=Cell.State.UNREVIEWED))
        if ids := [pk for pk in waiting if pk not in opening]:
            analyses = list(assessed.values_list("analysis", flat=True))
            yield Concern(code, ids[:WORST_NAMED], analyses, up_to(COUNTED, len(ids)))


def _candidates(
    case: Case, findings: Findings, blind_reader: int | None
) -> Iterator[tuple[str, Iterable[int]]]:
    images = case.images()
    reviewed = reviewed_cells(images, blind_reader)

    if not findings.abnormal:
        unreviewed = [cell.pk for cell in gallery(images, blind_reader).unreviewed]
        yield "unlabelled_cells" if blind_reader else "unreviewed_cells", unreviewed
        yield "unsure_cells", (cell.pk for cell in reviewed if cell.state == Cell.State.UNSURE)

    if not findings.high_grade:  # an image that nobody has judged could hold something graver
        whole = [cell for cell in reviewed if cell.shape == Cell.Shape.IMAGE]
        judged = [cell.image_id for cell in whole if cell.state == Cell.State.CONFIRMED]
        unjudged = list(images.filter(held=False).exclude(pk__in=judged).select_related("analysis"))
        for status in (Analysis.Status.QUEUED, Analysis.Status.FAILED, Analysis.Status.NOT_ASSESSABLE):
            yield f"{status.value}_images", (image.pk for image in unjudged if image.status == status)
        yield "partly_read_images", (image.pk for image in unjudged if is_partly_read(image))
        if findings.negative:
            conventional = findings.specimen == Specimen.CONVENTIONAL
            yield "scant_images", (image.pk for image in unjudged if is_scant(image, conventional))

    yield "held_images", images.filter(held=True).values_list("pk", flat=True)
    yield "refused_files", case.refused_files.values_list("pk", flat=True)
    if not blind_reader:
        yield "second_opinions", case.second_opinions.filter(answer=None).values_list("pk", flat=True)
