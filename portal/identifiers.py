"""What an identifier may hold, and when two spellings are one. No database's own rules take part."""

import re
import unicodedata

from django.core.exceptions import ValidationError

JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in Persian and in Indian scripts


def validate_one_line(text: str) -> None:
    if any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in text):
        raise ValidationError("This must not hold a line break or a control character.", code="control")


def validate_identifier(text: str) -> None:
    validate_one_line(text)
    if any(unicodedata.category(letter) == "Cf" and letter not in JOINERS for letter in text):
        raise ValidationError("This holds an invisible control character. Type it again.", code="control")


def check_identifiers(**fields: str) -> None:
    """Call it before looking anything up, so that a bad value neither reaches the database nor matches."""
    problems = {}
    for name, text in fields.items():
        try:
            validate_identifier(text)
        except ValidationError as error:
            problems[name] = error
    if problems:
        raise ValidationError(problems)


def fold(text: str) -> str:
    """The same for spellings that differ in letter case, Unicode form, spacing or invisible characters.

    Accents count. Its results are stored, so a change to it needs a migration.
    """
    if text.isascii():  # The same answer, and much sooner for a long list.
        return " ".join(text.lower().split())
    visible = "".join(letter for letter in text if unicodedata.category(letter) != "Cf")
    # Going through capitals, and dropping the dot that İ leaves, makes one letter of Turkish ı, I, i and İ.
    small = unicodedata.normalize("NFKD", visible).upper().casefold().replace("i\u0307", "i")
    return " ".join(unicodedata.normalize("NFKC", small).split())


def loosely(patient_id: str) -> str:
    """What is left of an ID without what spreadsheets and typists drop: leading zeros and punctuation.

    It finds IDs that may be one, and never decides that they are. Its results are stored too.
    """
    return re.sub(r"[\W_]+|(?<!\d)0+(?=\d)", "", fold(patient_id))


def unicode_forms(text: str) -> set[str]:
    """The ways in which computers encode one and the same text, such as é as one character or two."""
    return {text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)}
