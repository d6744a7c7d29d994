"""What a reader puts on the Bethesda form, what follows from it, and what cannot be said together."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from portal.reports.bethesda import (
    ADENOCARCINOMAS,
    Adequacy,
    Category,
    Change,
    Glandular,
    Organism,
    Result,
    Squamous,
)

MAX_KEY_CELLS = 8
ENDOMETRIAL_AGE = 45
ENDOMETRIAL_CELLS = f"Endometrial cells, in a patient aged {ENDOMETRIAL_AGE} or over"
FOR_A_PATHOLOGIST = {Change.REACTIVE, Organism.HERPES, Organism.CYTOMEGALOVIRUS}


@dataclass(frozen=True)
class Findings:
    specimen: str = ""
    adequacy: str = ""
    adequacy_reason: str = ""
    negative: bool = False
    changes: Sequence[str] = ()
    organisms: Sequence[str] = ()
    squamous: str = ""
    glandular: str = ""
    endometrial_cells: bool = False
    other_malignancy: str = ""
    hpv: str = ""  # empty takes the case's
    comment: str = ""
    no_recommendation: bool = False
    glass_screened: bool = False
    key_cells: Sequence[int] = ()

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def on_order(self, hpv: str) -> "Findings":
        """With the order's HPV, unless the form gives its own."""
        return replace(self, hpv=self.hpv or hpv)

    def of_specimen(self, ordered: str) -> "Findings":
        return replace(self, specimen=self.specimen or ordered)

    @property
    def satisfactory(self) -> bool:
        return self.adequacy in (Adequacy.SATISFACTORY, Adequacy.WITH_ZONE, Adequacy.WITHOUT_ZONE)

    @property
    def inadequate(self) -> bool:
        return self.adequacy in (Adequacy.UNSATISFACTORY, Adequacy.REJECTED)

    @property
    def abnormal(self) -> bool:
        return bool(self.squamous or self.glandular or self.other_malignancy)

    @property
    def high_grade(self) -> bool:
        return self.squamous not in ("", Squamous.ASC_US, Squamous.LSIL)

    @property
    def category(self) -> str:
        if self.squamous or self.glandular:
            return Category.EPITHELIAL
        if self.other_malignancy or (self.negative and self.endometrial_cells):
            return Category.OTHER
        return Category.NEGATIVE if self.negative else ""

    @property
    def plain_negative(self) -> bool:
        """Whether a cytotechnologist may release it."""
        return self.category == Category.NEGATIVE and FOR_A_PATHOLOGIST.isdisjoint(
            [*self.changes, *self.organisms]
        )

    @property
    def result(self) -> str:
        glandular = Result.ADENOCARCINOMA if self.glandular in ADENOCARCINOMAS else self.glandular
        found = [
            self.adequacy if self.inadequate else "",
            Result.NILM if self.negative else "",
            Result.HSIL if self.squamous == Squamous.HSIL_INVASION else self.squamous,
            glandular and (glandular if glandular in Result.values else Result.AGC),
            self.other_malignancy and Result.OTHER_MALIGNANCY,
        ]
        return str(max(filter(None, found), key=Result.values.index, default=""))

    @property
    def interpretation(self) -> list[tuple[str, str]]:
        """Each finding's key and wording, in the order that a report gives them."""
        lines = [
            *([(Result.NILM.value, Category.NEGATIVE.label)] if self.negative else []),
            *((key, words) for key, words in Squamous.choices if key == self.squamous),
            *((key, words) for key, words in Glandular.choices if key == self.glandular),
        ]
        if self.other_malignancy:
            lines.append(
                (Result.OTHER_MALIGNANCY.value, f"Other malignant neoplasm: {self.other_malignancy}")
            )
        if self.endometrial_cells:
            lines.append(("endometrial_cells", ENDOMETRIAL_CELLS))
        lines += [(key, words) for key, words in Change.choices if key in self.changes]
        lines += [(key, words) for key, words in Organism.choices if key in self.organisms]
        return [(key, str(words)) for key, words in lines]

    @property
    def summary(self) -> str:
        adequacy = [f"{Adequacy(self.adequacy).label}: {self.adequacy_reason}"] if self.inadequate else []
        return "; ".join([*adequacy, *(words for _, words in self.interpretation)])

    def contradictions(self, age: int | None) -> list[str]:
        noted = self.organisms or self.endometrial_cells
        rules = (
            (self.negative and self.abnormal, "A negative report cannot also name an abnormality."),
            (self.inadequate and self.abnormal, "Any abnormal cell makes a specimen satisfactory."),
            (self.inadequate and self.negative, "An unsatisfactory or rejected specimen cannot be negative."),
            (self.adequacy == Adequacy.REJECTED and noted, "A rejected specimen has no findings."),
            (
                self.changes and self.inadequate,
                "Reactive change, atrophy and metaplasia need a satisfactory specimen.",
            ),
            (
                Change.REACTIVE in self.changes and self.abnormal,
                "Reactive changes go with a negative report, not with an abnormality.",
            ),
            (
                self.satisfactory and self.adequacy_reason,
                "A satisfactory specimen has no reason for inadequacy. Use the comment.",
            ),
            (
                self.endometrial_cells and age is not None and age < ENDOMETRIAL_AGE,
                f"Benign endometrial cells are reported from age {ENDOMETRIAL_AGE}. This patient was {age}.",
            ),
        )
        return [sentence for broken, sentence in rules if broken]

    def omissions(self) -> list[str]:
        rules = (
            (not self.specimen, "Choose the specimen type."),
            (not self.adequacy, "Choose the adequacy."),
            (
                self.inadequate and not self.adequacy_reason,
                "Give the reason that the specimen is inadequate.",
            ),
            (not (self.inadequate or self.negative or self.abnormal), "Choose an interpretation."),
            (
                not self.glass_screened and self.adequacy != Adequacy.REJECTED,
                "State that the glass slide was screened: photographed fields cannot show adequacy.",
            ),
        )
        return [sentence for broken, sentence in rules if broken]
