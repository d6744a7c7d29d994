"""Mendeley LBC: liquid-based fields, each with one class (Hussain et al., 2020)."""

from functools import partial
from importlib.resources.abc import Traversable
from pathlib import Path

from diagnosis.datasets.files import UnreadableDataset, is_image, list_files, load_pixels, middle_of
from diagnosis.datasets.specimen import Mark, Specimen
from diagnosis.labels import NORMAL

LABELS = {
    "negative for intraepithelial malignancy": NORMAL,
    "low squamous intra-epithelial lesion": "LSIL",
    "high squamous intra-epithelial lesion": "HSIL",
    "squamous cell carcinoma": "SCC",
}


def read_mendeley(path: Path | str) -> list[Specimen]:
    """Each field has one mark, in its middle, that carries its class."""
    specimens = [
        _specimen(file, LABELS[folder.casefold()])
        for folder, file in list_files(path)
        if folder.casefold() in LABELS and is_image(file)
    ]
    if not any(specimen.published == NORMAL for specimen in specimens):
        raise UnreadableDataset(f"{path} is not Mendeley LBC: it lacks the publisher's class folders.")
    return specimens


def _specimen(file: Traversable, label: str) -> Specimen:
    stem = Path(file.name).stem
    return Specimen(
        name=f"{label}/{stem}",
        group=f"mendeley-{stem.split('(')[0].strip().lower()}",  # the slide
        source="mendeley",
        load=partial(load_pixels, file),
        microns_per_pixel=None,
        marks=[Mark(*middle_of(file), label)],
        kind="field",
        complete=False,
        published=label,
    )
