"""Mendeley LBC: liquid-based fields, each with one class (Hussain et al., 2020)."""

from pathlib import Path

from diagnosis.datasets.files import UnreadableDataset, is_image, list_files, whole_picture
from diagnosis.datasets.specimen import Specimen
from diagnosis.labels import NORMAL

LABELS = {
    "negative for intraepithelial malignancy": NORMAL,
    "low squamous intra-epithelial lesion": "LSIL",
    "high squamous intra-epithelial lesion": "HSIL",
    "squamous cell carcinoma": "SCC",
}


def read_mendeley(path: Path | str) -> list[Specimen]:
    specimens = [
        whole_picture(file, "mendeley", slide, "field", label, label)
        for folder, file in list_files(path)
        if (label := LABELS.get(folder.casefold())) and is_image(file)
        for slide in [Path(file.name).stem.split("(")[0].strip().lower()]
    ]
    if not any(specimen.published == NORMAL for specimen in specimens):
        raise UnreadableDataset(f"{path} is not Mendeley LBC: it lacks the publisher's class folders.")
    return specimens
