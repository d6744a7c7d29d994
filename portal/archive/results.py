"""Reading a result as labs write it."""

import re

from diagnosis.labels import NORMAL, RESULTS, UNSATISFACTORY
from portal.accessioning.case_list.columns import plain
from portal.reports.bethesda import Category, Change, Glandular, Organism, Result, Squamous

SPELLINGS = {
    UNSATISFACTORY: ("unsat", "inadequate", "unsatisfactory for evaluation"),
    NORMAL: (
        *("negative", "neg", "normal", "WNL", "within normal limits", Category.NEGATIVE.label),
        *("negative for intraepithelial lesion", "negative for intraepithelial malignancy"),
    ),
    "ASC-US": ("atypical squamous cells of undetermined significance",),
    "LSIL": (
        "LGSIL",
        "low grade",
        "low grade SIL",
        "low grade squamous intraepithelial lesion",
        "CIN 1",
        "CIN I",
        "mild dyskaryosis",
    ),
    "AGC": (
        "AGUS",
        "AGC-NOS",
        "AGC-FN",
        "atypical glandular cells",
        Glandular.ENDOCERVICAL.label,
        Glandular.ENDOMETRIAL.label,
    ),
    "ASC-H": ("cannot exclude HSIL", "atypical squamous cells cannot exclude HSIL", "LSIL-H"),
    "HSIL": (
        *("HGSIL", "high grade", "high grade SIL", "high grade squamous intraepithelial lesion"),
        *("CIN 2", "CIN 3", "CIN 2/3", "CIN II", "CIN III", Squamous.HSIL_INVASION.label),
        *("moderate dyskaryosis", "severe dyskaryosis"),
    ),
    "AIS": (Glandular.IN_SITU.label,),
    "SCC": (Squamous.SCC.label,),
}
# These may follow a result, and do not change it.
REMARKS = (
    *("reactive", "reactive changes", "inflammation", "HPV effect", "koilocytosis", "Trichomonas", "BV"),
    *("bacterial vaginosis", "satisfactory", "NOS", *Change.labels, *Change.values, *Organism.values),
    *("endometrial cells", "endometrial cells present", "benign endometrial cells"),
)

_KNOWN = {plain(result.label): result.value for result in Result if result in RESULTS}
_KNOWN |= {plain(result): result.value for result in Result if result in RESULTS}
_KNOWN |= {plain(words): result for result, spellings in SPELLINGS.items() for words in spellings}


def read_result(text: str) -> str:
    """Raises ValueError for any word that it does not know, since that word may change the meaning."""
    if "?" not in text:
        text = re.sub(r"(?i)\bcan(?:not| not|['’]t) (?:exclude|rule out)", "cannot exclude", text)
        if whole := _KNOWN.get(plain(text)):
            return whole
        text = re.sub(r"(?<=2)\s*/\s*(?=3)", "", text)  # CIN 2/3 is one word.
        text = re.sub(r"(?i)\b(ASC-?US|LSIL) (?=cannot exclude)", r"\1,", text)
        parts = {
            plain(part) for part in re.split(r"[,;:/()+&\n]| - | with | and ", text, flags=re.IGNORECASE)
        }
        found = {_KNOWN.get(part, "") for part in parts - {"", *map(plain, REMARKS)}}
        if found and "" not in found and (len(found) == 1 or not found & {NORMAL, UNSATISFACTORY}):
            return max(found, key=RESULTS.index)
    raise ValueError(
        f"The result “{text}” is not understood. Write NILM, ASC-US, LSIL, ASC-H, HSIL, SCC, AGC, AIS, "
        "adenocarcinoma or unsatisfactory."
    )
