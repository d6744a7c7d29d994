"""SIPaKMeD: cell crops and the fields they were cut from (Plissiti et al., 2018)."""

from pathlib import Path

from diagnosis.datasets.files import UnreadableDataset, is_image, list_files, whole_picture
from diagnosis.datasets.specimen import Specimen
from diagnosis.labels import NORMAL, UNGRADED
from diagnosis.results import Kind

LABELS = {
    "Superficial-Intermediate": NORMAL,
    "Parabasal": NORMAL,
    "Metaplastic": NORMAL,
    "Koilocytotic": "LSIL",
    "Dyskeratotic": UNGRADED,
}


def read_sipakmed(path: Path | str) -> list[Specimen]:
    """The cell crops. A crop's mark is its middle, which need not be its nucleus."""
    return _read(path, "cell")


def read_sipakmed_fields(path: Path | str) -> list[Specimen]:
    """The whole fields, each with one mark in its middle that carries the field's class."""
    return _read(path, "field")


def _read(path: Path | str, kind: Kind) -> list[Specimen]:
    specimens = []
    for folder, file in list_files(path):
        published = next((name for name in LABELS if name in str(file).removeprefix(str(path))), None)
        if is_image(file) and not published and kind == "field":  # a lab's folders may share a class name
            raise UnreadableDataset(f"{path} is not SIPaKMeD: {file.name} is in none of its classes.")
        if published and is_image(file) and (folder == "CROPPED") == (kind == "cell"):
            field = Path(file.name).stem.removeprefix(f"{published}_").split("_")[0]
            group, label = f"{published}-{field}", LABELS[published]
            specimens.append(whole_picture(file, "sipakmed", group, kind, published, label))
    if not specimens:
        raise UnreadableDataset(f"{path} holds no SIPaKMeD {kind}s.")
    return specimens
