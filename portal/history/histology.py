"""A biopsy's grade, read from the words that labs write."""

import re

from django.db.models import TextChoices

from portal.identifiers import fold


class Histology(TextChoices):
    """Mildest first."""

    INADEQUATE = "inadequate", "Inadequate"
    BENIGN = "benign", "Benign"
    LSIL = "LSIL", "LSIL (CIN 1)"
    HSIL = "HSIL", "HSIL (CIN 2 or 3)"
    AIS = "AIS", "Adenocarcinoma in situ"
    SCC = "SCC", "Squamous carcinoma"
    ADENOCARCINOMA = "adenocarcinoma", "Adenocarcinoma"
    OTHER_MALIGNANCY = "other_malignancy", "Other malignancy"


LESIONS = Histology.values[Histology.values.index(Histology.LSIL) :]
HIGH_GRADE = Histology.values[Histology.values.index(Histology.HSIL) :]
# What a grade stands for where histology is the truth. An inadequate biopsy stands for nothing.
AS_A_RESULT = {Histology.BENIGN.value: "NILM"} | {grade: grade for grade in LESIONS}

DENIALS = (
    *("negative", "neg", "no dysplasia", "negative for dysplasia", "no CIN", "CIN 0", "no lesion"),
    *("negative for dysplasia or malignancy", "no dysplasia or malignancy", "negative for malignancy"),
    *("negative for intraepithelial lesion or malignancy", "no evidence of dysplasia"),
)
SPELLINGS = {
    Histology.INADEQUATE: ("insufficient", "insufficient tissue", "unsatisfactory", "non-diagnostic"),
    Histology.BENIGN: (
        *("normal", "cervicitis", "chronic cervicitis", "acute cervicitis", "inflammation", "atrophy"),
        *("metaplasia", "squamous metaplasia", "reactive", "reactive changes", "polyp", "endocervical polyp"),
        *DENIALS,
    ),
    Histology.LSIL: (
        *("CIN 1", "CIN I", "LGSIL", "low grade", "low grade SIL", "mild dysplasia", "condyloma"),
        *("koilocytosis", "HPV effect", "low grade squamous intraepithelial lesion"),
        "cervical intraepithelial neoplasia grade 1",
    ),
    Histology.HSIL: (
        *("CIN 2", "CIN 3", "CIN II", "CIN III", "CIN 2-3", "CIN II-III", "CIN 1-2", "HGSIL", "high grade"),
        *("high grade SIL", "high grade squamous intraepithelial lesion", "moderate dysplasia"),
        *("severe dysplasia", "CIS", "carcinoma in situ", "squamous cell carcinoma in situ"),
        *("cervical intraepithelial neoplasia grade 2", "cervical intraepithelial neoplasia grade 3"),
    ),
    Histology.AIS: ("endocervical adenocarcinoma in situ", "high grade CGIN"),
    Histology.SCC: (
        *("squamous cell carcinoma", "invasive squamous cell carcinoma", "invasive squamous carcinoma"),
        "microinvasive squamous cell carcinoma",
    ),
    Histology.ADENOCARCINOMA: (
        *("invasive adenocarcinoma", "endocervical adenocarcinoma", "endometrial adenocarcinoma"),
    ),
}
# These may stand beside a diagnosis, and do not change it.
REMARKS = (
    *("cervix", "uterine cervix", "biopsy", "cervical biopsy", "punch biopsy", "cone", "cone biopsy", "LEEP"),
    *("LLETZ", "ECC", "endocervix", "curettage", "p16 positive", "p16 negative", "no invasion"),
)


def _plain(text: str) -> str:
    return re.sub(r"[\W_]+", "", fold(text))


_KNOWN = {
    _plain(words): grade.value
    for grade in Histology
    for words in (grade, grade.label, *SPELLINGS.get(grade, ()))
}
_DENIALS, _REMARKS = set(map(_plain, DENIALS)), {"", *map(_plain, REMARKS)}


def read_histology(text: str) -> str:
    """Empty if any word is unknown, since that word may change the meaning. A pathologist then grades it."""
    if re.search("[?<>≤≥]", text):
        return ""
    if whole := _KNOWN.get(_plain(text)):
        return whole
    text = re.sub(r"(?<=[12I])\s*[/-]\s*(?=[23I])", "", text)  # CIN 2/3 is one word.
    parts = {_plain(part) for part in re.split(r"[,;:./()+&\n]| - | with | and ", text, flags=re.IGNORECASE)}
    found = {_KNOWN.get(part, "") for part in parts - _REMARKS}
    # In "negative for dysplasia and carcinoma in situ", the lesion is one that was not found.
    if "" in found or (parts & _DENIALS and found & set(LESIONS)):
        return ""
    return max(found, key=Histology.values.index, default="")
