"""The one comparison that says whether something disagrees with a report.

An opinion, a label and a suggestion are each put as findings, and compared with the report's, part by part.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import TextChoices

from annotations.review.labels import spelling_aside
from portal.cases.models import Case
from portal.reports.bethesda import (
    ADENOCARCINOMAS,
    Adequacy,
    Change,
    Glandular,
    Organism,
    Result,
    Specimen,
    Squamous,
)
from portal.reports.findings import ENDOMETRIAL_CELLS, Findings

SQUAMOUS_GRADES = {key: grade for grade, key in enumerate(["", *Squamous.values])}
GLANDULAR_GRADES: dict[str, int] = {
    "": 0,
    **dict.fromkeys((Glandular.ENDOCERVICAL, Glandular.ENDOMETRIAL, Glandular.UNSPECIFIED), 1),
    **dict.fromkeys((Glandular.NEOPLASTIC, Glandular.ENDOCERVICAL_NEOPLASTIC), 2),
    Glandular.IN_SITU: 3,
    **dict.fromkeys(ADENOCARCINOMAS, 4),
}
# A lab's own label says as much as the finding that it is named after.
NAMED_FINDINGS = {
    spelling_aside(name): findings
    for name, findings in (
        *((key, Findings(squamous=key)) for key in Squamous.values),
        *((key, Findings(glandular=key)) for key in Glandular.values),
        *((key, Findings(organisms=[key])) for key in Organism.values),
        (Result.AGC, Findings(glandular=Glandular.UNSPECIFIED)),
    )
}


@dataclass(frozen=True)
class Difference:
    words: str  # what the other says
    graver: bool = False  # whether the report would leave out or understate a finding


@dataclass(frozen=True)
class Ungraded(Findings):
    """Abnormal cells of no stated kind. Any abnormality on a report accounts for them."""

    @property
    def abnormal(self) -> bool:
        return True


def said_by_label(label: str, *, abnormal: bool) -> Findings:
    return NAMED_FINDINGS.get(spelling_aside(label)) or (Ungraded() if abnormal else Findings())


def differences(other: Findings, report: Findings) -> list[Difference]:
    """Where `other` departs from the report. A blank specimen, adequacy or HPV agrees with any."""
    return [*_in_interpretation(other, report), *_in_specimen(other, report)]


def graver(other: Findings, report: Findings) -> list[str]:
    """What `other` found, and the report leaves out or understates."""
    return [difference.words for difference in differences(other, report) if difference.graver]


def in_words(found: list[Difference]) -> str:
    return "; ".join(difference.words for difference in found)


def _in_interpretation(other: Findings, report: Findings) -> Iterator[Difference]:
    if isinstance(other, Ungraded):
        if not report.abnormal:
            yield Difference("abnormal cells", graver=True)
        return
    for kind, choices, grades, said, reported in (
        ("squamous", Squamous, SQUAMOUS_GRADES, other.squamous, report.squamous),
        ("glandular", Glandular, GLANDULAR_GRADES, other.glandular, report.glandular),
    ):
        if said != reported:
            words = _words(choices, said) if said else f"no {kind} abnormality"
            yield Difference(words, grades[said] > grades[reported])
    if other.other_malignancy.casefold().split() != report.other_malignancy.casefold().split():
        words = f"other malignancy: {other.other_malignancy or 'none'}"
        yield Difference(words, graver=not report.other_malignancy)
    if other.endometrial_cells != report.endometrial_cells:
        found = other.endometrial_cells
        yield Difference(_lower(ENDOMETRIAL_CELLS) if found else "no endometrial cells", found)
    for kinds, seen, named in (
        (Organism, other.organisms, report.organisms),
        (Change, other.changes, report.changes),
    ):
        for key in kinds.values:
            if key in seen and key not in named:
                yield Difference(_words(kinds, key), graver=kinds is Organism)
            elif key in named and key not in seen:
                yield Difference(f"no {_words(kinds, key)}")


def _in_specimen(other: Findings, report: Findings) -> Iterator[Difference]:
    if other.specimen and other.specimen != report.specimen:
        yield Difference(_words(Specimen, other.specimen))
    agreeing = {Adequacy.SATISFACTORY, Adequacy.WITH_ZONE}
    if other.adequacy not in ("", report.adequacy) and {other.adequacy, report.adequacy} != agreeing:
        # To call an unreadable specimen negative understates it as much as to miss a lesion.
        yield Difference(_words(Adequacy, other.adequacy), other.inadequate and report.negative)
    if other.hpv and other.hpv != report.hpv:
        yield Difference(f"HPV {_words(Case.Hpv, other.hpv)}", other.hpv == Case.Hpv.POSITIVE)


def _words(choices: type[TextChoices], key: str) -> str:
    if choices is Squamous and key != Squamous.HSIL_INVASION:
        return key
    label = str(choices(key).label)
    return label if key in (Squamous.HSIL_INVASION, Organism.TRICHOMONAS) else _lower(label)


def _lower(words: str) -> str:
    return words[0].lower() + words[1:]
