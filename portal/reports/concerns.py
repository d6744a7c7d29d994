"""What stands between a form and a signature.

A problem must be put right. A concern must be reviewed away, or acknowledged by the one who signs.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from django.db.models import QuerySet
from django.utils import timezone

from annotations.counting import Total, up_to
from annotations.gallery import COUNTED, MUST_REVIEW, confirmed_abnormal, gallery, reviewed_cells
from annotations.models import Analysis, Cell, Prediction
from annotations.ranked import Ranking
from annotations.slide_map import is_partly_read, is_scant
from diagnosis.labels import HIGH_GRADE
from diagnosis.slides.concluding import FEWEST_SQUAMOUS
from portal.cases.models import Case
from portal.reports.bethesda import Adequacy
from portal.reports.findings import Findings
from portal.reports.models import LookBack, Opinion

Acknowledged = dict[str, list[int]]

SENTENCES = {
    "abnormal_cells": "{} labelled abnormal by a reader",
    "high_grade_cells": "{} labelled high grade, which the report does not name",
    "unreviewed_cells": "{} flagged or uncertain, and not reviewed",
    "folded_high_grade_cells": "{} further down, suggested high grade and not reviewed",
    "folded_cells": "{} further down, flagged or uncertain and not reviewed",
    "suggested_high_grade_cells": "{} suggested as high grade, and not reviewed",
    "unlabelled_cells": "{} in the gallery without your label",
    "unsure_cells": "{} marked unsure",
    "queued_images": "{} still waiting for the model",
    "failed_images": "{} that the model failed on",
    "not_assessable_images": "{} not assessable",
    "partly_read_images": "{} of a whole slide that was only partly read",
    "scant_images": f"{{}} of a whole slide with fewer than {FEWEST_SQUAMOUS:,} squamous cells counted",
    "held_images": "{} held for an admin",
    "second_opinions": "{} still awaited",
    "abnormal_opinions": "{} that found an abnormality",
    "abnormal_lookbacks": "{} that found abnormal cells",
}
NOUNS = {"cells": "cell", "images": "image", "opinions": "second opinion", "lookbacks": "look-back"}
WORST_NAMED = 24


@dataclass(frozen=True)
class Concern:
    code: str
    ids: list[int]
    covers: list[int]  # what a tick answers for, so that it cannot cover something that came later
    total: Total

    @property
    def token(self) -> str:
        return f"{self.code}:{hashlib.sha256(repr(sorted(self.covers)).encode()).hexdigest()[:12]}"

    @property
    def text(self) -> str:
        noun = NOUNS[self.code.rpartition("_")[2]]
        return SENTENCES[self.code].format(f"{self.total} {noun}{'' if self.total.number == 1 else 's'}")

    def within(self, acknowledged: Acknowledged) -> bool:
        return self.code in acknowledged and set(self.covers) <= set(acknowledged[self.code])


def age_at_collection(case: Case) -> int | None:
    born, day = case.patient.birth_date, case.collected_on or timezone.localdate(case.received_at)
    return day.year - born.year - ((day.month, day.day) < (born.month, born.day)) if born else None


def showable_cells(case: Case) -> QuerySet[Cell]:
    return Cell.objects.filter(image__in=case.images().filter(held=False)).exclude(shape=Cell.Shape.IMAGE)


def contradictions(case: Case, findings: Findings, blind_reader: int | None = None) -> list[str]:
    found = findings.contradictions(age_at_collection(case))
    if findings.adequacy == Adequacy.UNSATISFACTORY and confirmed_abnormal(case.images(), blind_reader):
        found.append("A cell is labelled abnormal, which makes the specimen satisfactory.")
    if showable_cells(case).filter(pk__in=findings.key_cells).count() < len(set(findings.key_cells)):
        found.append("A key cell does not belong to this case. Remove it.")
    return found


def concerns(case: Case, findings: Findings, blind_reader: int | None = None) -> list[Concern]:
    """A blind reader's concerns come only from what they can see."""
    named = [(code, list(ids)) for code, ids in _candidates(case, findings, blind_reader)]
    found = [Concern(code, ids, ids, Total(len(ids))) for code, ids in named if ids]
    if findings.result and not (blind_reader or findings.high_grade):
        found += _passed_over(case, findings, dict(named).get("unreviewed_cells", []))
    return sorted(found, key=lambda concern: list(SENTENCES).index(concern.code))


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
    if not findings.result:
        return
    images = case.images()
    abnormal = confirmed_abnormal(images, blind_reader)
    reviewed = reviewed_cells(images, blind_reader)

    if not findings.abnormal:
        unreviewed = [cell.pk for cell in gallery(images, blind_reader).unreviewed]
        yield "abnormal_cells", (cell.pk for cell in abnormal)
        yield "unlabelled_cells" if blind_reader else "unreviewed_cells", unreviewed
        yield "unsure_cells", (cell.pk for cell in reviewed if cell.state == Cell.State.UNSURE)
    elif not findings.high_grade:
        yield "high_grade_cells", (cell.pk for cell in abnormal if cell.worst_label in HIGH_GRADE)

    if not findings.high_grade:  # an image that nobody has judged could hold something graver
        whole = [cell for cell in reviewed if cell.shape == Cell.Shape.IMAGE]
        judged = [cell.image_id for cell in whole if cell.state == Cell.State.CONFIRMED]
        unjudged = list(images.filter(held=False).exclude(pk__in=judged).select_related("analysis"))
        for status in (Analysis.Status.QUEUED, Analysis.Status.FAILED, Analysis.Status.NOT_ASSESSABLE):
            yield f"{status.value}_images", (image.pk for image in unjudged if image.status == status)
        yield "partly_read_images", (image.pk for image in unjudged if is_partly_read(image))
        if findings.negative:
            yield "scant_images", (image.pk for image in unjudged if is_scant(image))

    yield "held_images", images.filter(held=True).values_list("pk", flat=True)
    if not blind_reader:
        yield "second_opinions", case.second_opinions.filter(answer=None).values_list("pk", flat=True)
    if not (blind_reader or findings.abnormal):
        given = case.opinions.filter(step=Opinion.Step.SECOND_OPINION)
        missed = LookBack.objects.filter(earlier=case, outcome=LookBack.Outcome.ABNORMAL)
        yield "abnormal_opinions", (opinion.pk for opinion in given if opinion.found.abnormal)
        yield "abnormal_lookbacks", missed.values_list("pk", flat=True)
