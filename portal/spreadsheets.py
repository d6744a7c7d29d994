"""What every CSV that a person may open needs."""


def as_text(text: str) -> str:
    """A spreadsheet runs a cell that starts with a sign, so only a letter or a digit may come first."""
    return text if text[:1].isalnum() else f"'{text}"
