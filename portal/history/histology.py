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

_NUMBER = r"(?:iii|ii|i|[123])(?!\w| ?o.?clock)"
_CIN = r"(?:cin|cervical intraepithelial neoplasia) ?(?:grade )?"
_TO = r" ?(?:to|and|or|/)? ?(?:cin ?)?"
_SIL = r"(?: (?:sil|dysplasia|(?:squamous )?(?:intraepithelial )?lesions?))?"
_SCC = r"(?:scc|squamous (?:cell )?carcinoma)"
_KIND = (
    r"(?:(?:(?:micro ?)?invasive|superficially|(?:non ?)?keratini[sz]ing|papillary|basaloid|endocervical"
    r"|endometrial|endometrioid|serous|mucinous|clear cell"
    r"|(?:usual|gastric) type|hpv (?:associated|independent)"
    r"|(?:well|moderately|poorly) differentiated) ){0,4}"
)
_MARGINS = r"(?:(?:resection|surgical|excision|endocervical|ectocervical|deep|all) )?margins?"
_STATE = r"(?:negative|clear|free|uninvolved|not involved|positive|involved)"
# Each phrase stands for a sign, so that the rules below can be short. The first phrase that fits is taken.
PHRASES = (
    # The lesions
    ("A", rf"{_KIND}(?:adenocarcinoma in situ|ais)|in situ adenocarcinoma|high grade cgin"),
    ("H", rf"(?:{_SCC}|carcinoma) in situ|in situ {_SCC}|cis|hg?sil|high grade{_SIL}"),
    ("H", rf"{_CIN}(?:(?:i|1)\b{_TO})?(?!i\b|1){_NUMBER}(?:{_TO}{_NUMBER})?"),
    ("H", r"(?:(?:mild|moderate) (?:to )?)?(?:moderate|severe) (?:squamous )?dysplasia"),
    ("L", rf"{_CIN}(?:i|1)|lg?sil|low grade{_SIL}|mild (?:squamous )?dysplasia"),
    ("L", r"condyloma(?: acuminatum)?|koilocytosis|koilocytic changes?|hpv (?:effect|changes?)"),
    ("S", _KIND + _SCC),
    ("C", _KIND + "adenocarcinoma"),
    ("O", "other malignancy"),
    # What is said only of a lesion. A margin that is free of one does not make the biopsy benign.
    ("rn", rf"{_MARGINS}:? (?:(?:are|is) )?(?:negative for|free of|clear of)"),
    ("r", rf"{_MARGINS}:? (?:(?:are|is) )?{_STATE}|{_STATE} {_MARGINS}|(?:in)?completely excised"),
    (
        "r",
        rf"(?:involving|extending (?:in)?to|extends (?:in)?to) (?:the )?"
        rf"(?:{_MARGINS}|(?:endocervical )?(?:glands|crypts))",
    ),
    ("r", r"(?:endocervical )?(?:gland|glandular|crypt) (?:involvement|extension)|p16 (?:block )?positive"),
    ("r", r"(?:well|moderately|poorly) differentiated|(?:non ?)?keratini[sz]ing"),
    # A denial, what it may deny, and a plain negative
    ("N", r"(?:negative for|no evidence of|no|without|free of)(?: residual)?"),
    ("Z", r"negative|neg|cin ?0"),
    ("d", r"dysplasia|cin|sil|(?:squamous )?(?:intraepithelial )?(?:lesions?|neoplasia)"),
    ("m", r"(?:invasive )?(?:malignancy|carcinoma)|(?:stromal )?invasion"),
    ("w", r"(?:is |are )?(?:seen|identified|present)"),
    (
        "I",
        r"(?:insufficient|inadequate|unsatisfactory)(?: tissue| material| sample)?"
        r"(?: for (?:diagnosis|evaluation|assessment))?",
    ),
    ("I", r"non ?diagnostic"),
    (
        "B",
        r"(?:(?:mild|moderate|severe|marked|acute|chronic|follicular|and) ){0,4}"
        r"(?:(?:endo)?cervicitis|inflammation)",
    ),
    ("B", r"benign|normal|wnl|within normal limits|unremarkable|atrophy|polyps?|nabothian cysts?"),
    ("B", r"(?:(?:im)?mature )?(?:squamous |tubal )?metaplasia|microglandular hyperplasia"),
    (
        "B",
        r"reactive(?: changes?)?",
    ),
    # The place, which starts another part of the report
    ("p", r"(?:uterine )?(?:endo|ecto|exo)?cervi(?:x|cal)|transformation zone|(?:at )?\d\d? ?o.?clock"),
    ("p", r"(?:punch |cone )?biops(?:y|ies)|cone|leep|lletz|ecc|curett(?:age|ings)"),
    ("", r"p16 negative|focal|fragments?|tissue|(?:squamous |glandular )?(?:mucosa|epithelium)|of|showing"),
    (",", r"with"),
    ("a", r"and"),
    ("o", r"or"),
)
_PHRASE = re.compile("|".join(rf"((?:{words})\b)" for _, words in PHRASES))
_PUNCTUATION = {" ": "", **dict.fromkeys(",/&()", ","), **dict.fromkeys(";:.\n", ".")}
_LESIONS = dict(zip("LHASCO", LESIONS, strict=True))
_LESION, _DENIED = "[LHASCO]", "[LHASCOdm]"
_DENIAL = re.compile(rf"[Nn]{_DENIED}(?:(?:,[dm]){{0,5}}(?:,?o{_DENIED})+w?|a[dm](?=\.|$)|w?)")
_NO_BIOPSY = re.compile(
    r"(biopsy|histology|results?)*"
    r"(no|none|nil|na|pending|await(ed|ing)|tofollow|declined|refused|cancell?ed"
    r"|not(yet)?(done|taken|performed|available|applicable|indicated|required|received))"
    r"(biopsy|histology|results?|done|taken|performed|yet)*"
)


def names_no_biopsy(text: str) -> bool:
    """Words such as "not done" or "pending"."""
    return bool(_NO_BIOPSY.fullmatch(re.sub(r"[\W_]+", "", fold(text))))


def read_histology(text: str) -> str:
    """Empty if any word is unknown or could be read in two ways. A pathologist then grades it."""
    signs = _signs(text)
    if signs is None:
        return ""
    # Z denies any lesion, and y or z only some: "no invasion" leaves room for CIN 3.
    signs = _DENIAL.sub(lambda said: _denial(said[0]), signs)
    # In "no dysplasia and carcinoma in situ", the lesion may be one that was not found.
    if re.search("[Nndmo]", signs) or any(re.search(f"[Zyz].*{_LESION}", one) for one in signs.split(".")):
        return ""
    if found := [grade for sign, grade in _LESIONS.items() if sign in signs]:
        # One part may be negative and another not, but no part can be both.
        both = any("Z" in part and re.search(_LESION, part) for part in re.split("[.,a]p", signs))
        return "" if both or ("y" in signs and re.search("[SCO]", signs)) else found[-1]
    if "r" in signs or ("I" in signs and "B" in signs):
        return ""
    if "I" in signs:
        return Histology.INADEQUATE.value
    return Histology.BENIGN.value if re.search("[BZ]", signs) else ""


def _denial(signs: str) -> str:
    if signs[0] == "N" and "d" in signs:
        return "Z"
    return "y" if signs[0] == "N" and "m" in signs else "z"


def _signs(text: str) -> str | None:
    lines = (" ".join(re.sub(r"[-_\u2010-\u2015]", " ", fold(line)).split()) for line in text.splitlines())
    text = re.sub(
        r"(?m)(?:^|(?<= ))[a-h][.)](?= )|^\d[.)](?= )", ". biopsy", "\n".join(lines)
    )  # A part's letter
    signs, at = [], 0
    while at < len(text):
        if text[at] in _PUNCTUATION:
            sign, at = _PUNCTUATION[text[at]], at + 1
        elif phrase := _PHRASE.match(text, at):
            sign, at = PHRASES[(phrase.lastindex or 0) - 1][0], phrase.end()
        else:
            return None
        signs.append(sign)
    return "".join(signs)
