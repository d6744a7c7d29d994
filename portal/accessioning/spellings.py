"""How case lists and HL7 messages spell an order's choices. A wording that is not here is never guessed."""

import re

from portal.cases.hpv import HpvReason, genotype_of
from portal.cases.specimens import Specimen

SPECIMENS = {
    Specimen.LIQUID_BASED: r"liquid[ _-]?based|lbc|lbp|thin ?prep|sure ?path|preservcyt",
    Specimen.CONVENTIONAL: r"conventional",
}
HPV_REASONS = {
    HpvReason.PRIMARY: ("primary screening", "primary"),
    HpvReason.CO_TEST: ("co-test", "cotest", "co test", "co_test", "co-testing"),
    HpvReason.REFLEX: ("reflex", "reflex test", "triage"),
    HpvReason.FOLLOW_UP: ("follow-up", "follow up", "follow_up", "surveillance"),
    HpvReason.TEST_OF_CURE: ("test of cure", "test_of_cure", "toc"),
    HpvReason.OTHER: ("other", "other reason"),
}
OTHER_HIGH_RISK = {"31", "33", "35", "39", "51", "52", "56", "58", "59", "66", "68", "other", "others"}
GENOTYPE_OF_TYPE = {"16": "16", "18": "18/45", "45": "18/45"} | dict.fromkeys(OTHER_HIGH_RISK, "other")
FILLER = {"hpv", "hr", "hrhpv", "high", "risk", "type", "types", "genotype", "genotypes", "and"}
NOT_16_OR_18 = re.compile(r"\b(non|other than|excluding)[ -]*(hpv[ -]*)?16 ?(/|,|&|and|or) ?18( ?/ ?45)?\b")


def specimen_in(text: str) -> Specimen | None:
    words = " ".join(text.casefold().split())
    if words in (Specimen.OTHER.value, Specimen.OTHER.label.casefold()):
        return Specimen.OTHER
    named = [specimen for specimen, pattern in SPECIMENS.items() if re.search(rf"\b({pattern})\b", words)]
    return named[0] if len(named) == 1 and not re.search(r"\b(not?|non)\b", words) else None


def genotype_in(text: str) -> str | None:
    """Reads a plain list, such as "HPV-16, 45". Any other word, such as "not", makes it unreadable."""
    unhyphenated = re.sub(r"(?<=[a-z])-(?=\w)", " ", NOT_16_OR_18.sub("other", text.casefold()))
    words = re.findall(r"\d+|[^\W\d]+|[^\w\s,;/&+()]", unhyphenated)
    types = [word for word in words if word not in FILLER]
    if not types or any(word not in GENOTYPE_OF_TYPE for word in types):
        return None
    return genotype_of({GENOTYPE_OF_TYPE[word] for word in types})
