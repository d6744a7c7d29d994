"""How a history spells its tests and HPV results. A word that is not here is never guessed."""

import re

from portal.accessioning.case_list.values import read_cell
from portal.accessioning.spellings import FILLER, genotype_in
from portal.cases.models import Case
from portal.refusals import Refused

TESTS = {
    **dict.fromkeys(("cytology", "pap", "papsmear", "smear", "lbc", "thinprep", "surepath"), "cytology"),
    **dict.fromkeys(("hpv", "hrhpv"), "hpv"),
    **dict.fromkeys(("histology", "biopsy", "histopathology", "cone", "leep", "lletz", "ecc"), "histology"),
}
BESIDE_A_TEST = {
    *(
        "cervical",
        "cervix",
        "endocervical",
        "test",
        "testing",
        "screening",
        "liquid",
        "based",
        "conventional",
    ),
    *("high", "risk", "hr", "dna", "rna", "mrna", "pcr", "genotyping", "punch", "colposcopic", "excision"),
}
NEGATIVE = re.compile(r"\b(?:negative|neg|not detected)\b|-ve\b|\(-\)|-$")
POSITIVE = re.compile(r"\b(?:positive|pos|(?<!not )detected)\b|\+(?:ve\b)?")
FAILED = re.compile(r"invalid|inconclusive|indeterminate|insufficient|inadequate|unsatisfactory|failed")
OF_A_RESULT = re.compile(
    r"hpv|genotyp|biops|\bbx|histo(?!ry)|(?:cyt|path)olog(?!ist)|\bpap|smear|result|diagnos|interpret|finding"
    r"|outcome|bethesda|grade|\b(?:cin|leep|lletz|ecc|cone|hr|16|18)\b"
)
ABOUT_A_RESULT = re.compile(r"\b(?:date|time|on|by|id|number|accession|assay|reason|lab|site|vaccin\w*)\b")


def column_of_test(text: str) -> str | None:
    named = {TESTS.get(word) for word in re.findall(r"\w+", text.casefold()) if word not in BESIDE_A_TEST}
    return named.pop() if len(named) == 1 else None


def looks_like_a_result(header: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z\d])|_", " ", header).casefold()
    return bool(OF_A_RESULT.search(words)) and not ABOUT_A_RESULT.search(words)


def read_hpv(text: str) -> tuple[str, str]:
    """The result, and any genotypes. A test that failed counts as not done."""
    words = " ".join(text.casefold().split())
    if FAILED.fullmatch(words):
        return Case.Hpv.NOT_DONE.value, ""
    mixed = NEGATIVE.search(words) and POSITIVE.search(words)
    said = [_clause(clause.strip()) for clause in (re.split("[,;]", words) if mixed else [words])]
    if found := [one for one in said if one] if all(said) else []:
        if types := [genotype for result, genotype in found if result == Case.Hpv.POSITIVE]:
            return Case.Hpv.POSITIVE.value, genotype_in(",".join(types)) or ""
        if found[0][1]:
            raise Refused("says nothing of the other high-risk types. Write positive or negative.")
        return found[0]
    return str(read_cell("hpv", text, None)), ""


def _clause(words: str) -> tuple[str, str] | None:
    negative, positive = NEGATIVE.search(words), POSITIVE.search(words)
    if bool(negative) == bool(positive):
        return None
    rest = re.sub(r"[():]|\b(?:for|dna|m?rna)\b", " ", (NEGATIVE if negative else POSITIVE).sub(" ", words))
    genotype = "" if set(re.findall(r"[^\s,-]+", rest)) <= FILLER else genotype_in(rest)
    result = Case.Hpv.NEGATIVE if negative else Case.Hpv.POSITIVE
    return None if genotype is None else (result.value, genotype)
