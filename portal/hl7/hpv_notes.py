"""Whether a note or a control lets a negative HPV result stand. Any word that is not known casts doubt."""

import re

CONTROL = re.compile(r"control|globin|\bq?ic\b|\bqc\b|adequacy", re.IGNORECASE)
ASSAYS = re.compile(
    r"\b(aptima|cobas( ?[4568]800)?|onclarity|alinity( m)?|(gene)?xpert|hc2|hybrid capture( 2)?|panther"
    r"|roche|hologic|abbott|bd|cepheid|qiagen)\b"
)
VALID = r"valid|pass(ed)?|ok|acceptable|adequate|satisfactory"
STOCK_PHRASES = re.compile(
    rf"\b((internal )?controls?|specimen|sample|run):?( is| was| are| were)? ({VALID})\b"
    r"|\ba negative result does not (exclude|rule out|preclude)( the possibility of)?( future| an)?"
    r"( hpv)? (infection|disease|dysplasia)\b|\bwithout differentiation\b"
)
TYPES = r"(hpv|types?|and|or|[\d ,/-])+"
HARMLESS = {
    *(
        "a",
        "an",
        "the",
        "this",
        "of",
        "for",
        "on",
        "by",
        "with",
        "using",
        "in",
        "at",
        "and",
        "or",
        "is",
        "was",
    ),
    *("were", "are", "has", "been", "from", "performed", "tested", "run", "analysed", "analyzed", "test"),
    *(
        "testing",
        "assay",
        "method",
        "methodology",
        "system",
        "platform",
        "result",
        "final",
        "verified",
        "fda",
    ),
    *(
        "approved",
        "cleared",
        "validated",
        "laboratory",
        "lab",
        "pcr",
        "real",
        "time",
        "tma",
        "nucleic",
        "acid",
    ),
    *(
        "amplification",
        "qualitative",
        "dna",
        "rna",
        "mrna",
        "e",
        "hpv",
        "hrhpv",
        "hr",
        "human",
        "high",
        "risk",
    ),
    *(
        "papillomavirus",
        "type",
        "types",
        "genotypes",
        "other",
        "detects",
        "detection",
        "negative",
        "fourteen",
    ),
    *("thirteen", "specimen", "sample", "source", "cervix", "cervical", "vial", "thinprep", "surepath"),
    *("preservcyt", "routine", "screening", "recall", "recommended", "years"),
}


def is_harmless(note: str) -> bool:
    text = STOCK_PHRASES.sub(" ", ASSAYS.sub(" ", " ".join(note.casefold().split())))
    for sentence in re.split(r"[.;]", text.replace("not detected", "negative")):
        words = set(re.findall(r"[^\W\d]+|[^\w\s,:/()®™-]", sentence))
        # "HPV 16" is a finding, unless the sentence only lists what the test looks for or did not find.
        listing = "detects" in words or re.fullmatch(
            rf" ?negative for {TYPES}|{TYPES}:? negative ?", sentence
        )
        finding = re.search(r"(?<!\d)\d\d(?!\d)|other", sentence) and not listing
        if finding or not words <= HARMLESS:
            return False
    return True


def control_holds(name: str, value: str) -> bool:
    """A negative control must find nothing, and any other must find what it looks for."""
    expected = "negative|neg|not detected" if "neg" in name.casefold() else "positive|pos|detected|present"
    return bool(re.fullmatch(f"{VALID}|{expected}", value.casefold()))
