"""Reading an HPV result from its OBX segments. A wording that is not listed here is left for a person."""

import re
from dataclasses import dataclass, field
from typing import Any

from portal.accessioning.spellings import GENOTYPE_OF_TYPE, HPV_REASONS, NOT_16_OR_18, genotype_in
from portal.cases.hpv import GENOTYPES, genotype_of
from portal.cases.models import Case
from portal.hl7.hpv_notes import ASSAYS, CONTROL, control_holds, is_harmless
from portal.hl7.reading import Segment, Segments
from portal.refusals import Conflict, Refused

ANY, GENOTYPE_LIST, ASSAY, SOME_OTHERS = "any", "genotype list", "assay", "some others"
EITHER, EITHER_FOUND = "16 or 18", "type 16 or 18 detected"
LOINC = {
    **dict.fromkeys(("82675-0", "30167-1", "59420-0", "69002-4", "21440-3", "77379-6"), ANY),
    **dict.fromkeys(("59263-4", "61372-9", "77399-4"), "16"),
    **dict.fromkeys(("59264-2", "61373-7", "77400-0", "75694-0"), "18/45"),
    "71431-1": "other",
    "82354-2": GENOTYPE_LIST,
}
SNOMED = {"10828004": True, "260373001": True, "260385009": False, "260415000": False}
WORDS = {
    "positive": True,
    "pos": True,
    "detected": True,
    "negative": False,
    "neg": False,
    "not detected": False,
}
NAMES_HPV = re.compile(r"hpv|papilloma", re.IGNORECASE)
NAMES_CYTOLOGY = re.compile(r"\bpap\b|papanicolaou|cyto|smear|\blbc\b|co-?test", re.IGNORECASE)
# Words of an observation's name that do not change what it says.
NEUTRAL = {
    *("hpv", "hrhpv", "human", "papilloma", "papillomavirus", "virus", "high", "risk", "hr", "highrisk"),
    *("dna", "rna", "mrna", "pcr", "naa", "naat", "probe", "detection", "with", "by", "in", "and", "or"),
    *("cervix", "cervical", "presence", "result", "test", "screen", "screening", "interpretation", "overall"),
    *("type", "types", "genotype", "genotypes", "genotyping"),
}
SOURCE = re.compile(r"(specimen )?(source|type)|specimen", re.IGNORECASE)
NOTE = re.compile(r"\b(comments?|notes?|remarks?|8251-1|48767-8)\b", re.IGNORECASE)
MISLABELLED = re.compile(r"(wrong|another|different) patient|mislabel", re.IGNORECASE)
A_WHOLE_PANEL = 10  # types


def is_hpv_test(obr: Segment) -> bool:
    """Whether OBR-4 names HPV alone, and not a Pap that comes with it."""
    name = " ".join(obr.components(4, 5))
    return not NAMES_CYTOLOGY.search(name) and names_hpv(obr, 4)


def names_hpv(segment: Segment, field: int) -> bool:
    parts = segment.components(field, 5)
    return any(part in LOINC or NAMES_HPV.search(part) for part in parts)


def is_remark(obx: Segment) -> bool:
    """A comment or a control, which may bear on a result without naming HPV."""
    return bool(NOTE.search(obx.whole(3)) or CONTROL.search(obx.whole(3)))


def reason_in(obr: Segment) -> str:
    given = {part.casefold() for part in obr.components(31, 2)}
    return next((reason.value for reason, words in HPV_REASONS.items() if given & set(words)), "")


@dataclass
class HpvResult:
    found: set[str] = field(default_factory=set)  # ANY, and genotypes
    ruled_out: set[str] = field(default_factory=set)
    details: dict[str, Any] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)  # They stop a negative, and not a clear positive.

    def add(self, obx: Segment, group: Segments) -> None:
        name = obx(3, 2) or obx(3)
        if obx(2) in ("ED", "RP") or SOURCE.fullmatch(name):
            return
        if NOTE.search(obx.whole(3)):
            self.add_note(obx.value())
        elif CONTROL.search(name):
            if not control_holds(name, obx.value()):
                self.doubts.append(f"The control “{name[:80]}” is “{obx.value()[:80]}”.")
        else:
            try:
                self._read(obx, group.first("OBR"))
            except Refused as doubt:
                self.doubts.append(str(doubt))

    def add_note(self, note: str) -> None:
        if MISLABELLED.search(note):
            raise Refused(f"A note doubts whose specimen it is: “{note[:200]}”.")
        if not is_harmless(note):
            self.doubts.append(f"A person must read this note on the result: “{note[:200]}”.")

    def _read(self, obx: Segment, obr: Segment) -> None:
        subject = _subject(obx)
        if subject == ASSAY and names_hpv(obx, 3) and obx.value().casefold() in WORDS:
            subject = ANY  # as in "Aptima HPV assay: Positive"
        if subject == ASSAY:
            self.details["hpv_assay"] = obx.value()
        elif subject == GENOTYPE_LIST:
            self.found |= _genotypes(obx)
        elif _is_positive(obx):
            self.found.add("other" if subject == SOME_OTHERS else subject)
        else:
            self.ruled_out |= {"16", "18/45", EITHER} if subject == EITHER else {subject}
        given = {
            "hpv_assay": obx(17, 2) or obx(17),
            "hpv_tested_on": obx.day(19) or obr.day(22) or obx.day(14) or obr.day(7),
            "hpv_reason": reason_in(obr),
        }
        self.details = {name: value for name, value in given.items() if value} | self.details

    def changes_to(self, case: Case, *, corrected: bool) -> dict[str, Any]:
        """Only a correction takes back a positive. A new positive is always filed."""
        if self.doubts and not self.found:
            raise Refused(self.doubts[0])
        if self.found & self.ruled_out or (self.found and ANY in self.ruled_out):
            raise Refused("The HPV observations contradict each other.")
        was_positive, on_record = case.hpv == Case.Hpv.POSITIVE, set(case.hpv_genotype.split(","))
        assay = case.hpv_assay.removesuffix(EITHER_FOUND).rstrip(", ")
        if case.hpv_assay.endswith(EITHER_FOUND):
            self.details.setdefault("hpv_assay", assay)
            on_record.add(EITHER)
        negative = not self.found and (ANY in self.ruled_out or self.ruled_out >= set(GENOTYPES))
        if was_positive and not corrected and (negative or on_record & self.ruled_out):
            raise Conflict(f"Case {case} has a positive HPV result, which only a correction (C) takes back.")
        if negative:
            return self.details | {"hpv": Case.Hpv.NEGATIVE, "hpv_genotype": ""}
        if not self.found and (not was_positive or not self.ruled_out or on_record & self.ruled_out):
            raise Refused("The observations do not give a result for all the high-risk types.")
        replaced = corrected and self.found - {ANY}
        genotypes = self.found | (set() if replaced else on_record - self.ruled_out)
        changes = self.details | {"hpv": Case.Hpv.POSITIVE, "hpv_genotype": genotype_of(genotypes)}
        if EITHER in genotypes and genotypes.isdisjoint({"16", "18/45"}):
            # No genotype says this, and "other" alone would pass for "not 16 or 18".
            assay = self.details.get("hpv_assay", assay)[:150]
            changes |= {"hpv_genotype": "", "hpv_assay": f"{assay}, {EITHER_FOUND}".lstrip(", ")}
        return changes


def _subject(obx: Segment) -> str:
    """What was tested for. If the code and the name both give a genotype, they must agree."""
    coded, named = LOINC.get(obx(3)) or LOINC.get(obx(3, 4)), _named(obx(3, 2) or obx(3))
    if coded in GENOTYPES and named in GENOTYPES and coded != named:
        raise Refused(f"The code and the name of the observation “{obx.whole(3)[:80]}” disagree.")
    if coded in GENOTYPES and named == EITHER:
        return EITHER
    if not (subject := (named if coded == ANY else coded) or named or coded):
        raise Refused(f"Cytodesk does not know the HPV observation “{obx.whole(3)[:80]}”.")
    return subject


def _named(name: str) -> str | None:
    plain = NOT_16_OR_18.sub("other", ASSAYS.sub(" ", name.casefold()))
    words = set(re.findall(r"\d+|[^\W\d_]+", re.sub(r"\be[67]\b", "", plain)))
    types = words - NEUTRAL
    if types in ({"assay"}, {"method"}):
        return ASSAY
    if not words or not types <= GENOTYPE_OF_TYPE.keys():
        return None
    genotypes = {GENOTYPE_OF_TYPE[word] for word in types}
    if not types:
        listing = words & {"type", "types", "genotype", "genotypes", "genotyping"} and "risk" not in words
        return GENOTYPE_LIST if listing else ANY if NAMES_HPV.search(name) else None
    if len(types) >= A_WHOLE_PANEL:
        return ANY if "16" in types else "other"
    if genotypes == {"other"} and types.isdisjoint({"other", "others"}):
        return SOME_OTHERS
    if genotypes == {"16", "18/45"}:
        return EITHER
    return genotypes.pop() if len(genotypes) == 1 else None


def _is_positive(obx: Segment) -> bool:
    coded = obx.is_coded and len(obx.repeats(5)) == 1
    code, text = obx.components(5, 2) if coded else ("", obx.whole(5))
    by_code, by_text = (
        SNOMED.get(code, WORDS.get(code.casefold())),
        WORDS.get(" ".join(text.casefold().split())),
    )
    said = {by_code, by_text} - {None}
    # Beside a local code, unknown words may say anything. SNOMED's codes stand by themselves.
    if len(said) != 1 or (text and by_text is None and code not in SNOMED):
        raise Refused(f"Cytodesk does not know the HPV result “{obx.whole(5)[:80]}”.")
    if said == {False} and obx(8) in ("A", "AA", "POS", "DET"):
        raise Refused("An HPV result is negative, but OBX-8 flags it as abnormal.")
    return said == {True}


def _genotypes(obx: Segment) -> set[str]:
    if WORDS.get(obx.value().casefold()) is False:
        return set()
    if not (genotype := genotype_in(obx.value())):
        raise Refused(f"Cytodesk does not know the HPV genotype “{obx.whole(5)[:80]}”.")
    return set(genotype.split(","))
