"""Herlev: single cells with masks (Jantzen et al., 2005)."""

from contextlib import suppress
from functools import partial
from importlib.resources.abc import Traversable
from pathlib import Path

import numpy as np

from diagnosis.cells.masks import CYTOPLASM, NUCLEUS
from diagnosis.datasets.files import UnreadableDataset, is_image, list_files, load_pixels
from diagnosis.datasets.specimen import FOLDS, Mark, Specimen
from diagnosis.imaging.reading import RefusedImage
from diagnosis.labels import NORMAL
from diagnosis.results import Pixels

MICRONS_PER_PIXEL = 0.201
LABELS = {
    "normal_superficiel": NORMAL,
    "normal_intermediate": NORMAL,
    "normal_columnar": NORMAL,
    "light_dysplastic": "LSIL",
    "moderate_dysplastic": "HSIL",
    "severe_dysplastic": "HSIL",
    "carcinoma_in_situ": "HSIL",
}
# A name starts with a running number; a jump in it marks another sitting, and so another smear.
GAP_BETWEEN_SMEARS = 5000


def read_herlev(path: Path | str) -> list[Specimen]:
    files = {
        (folder, Path(file.name).stem): file
        for folder, file in list_files(path)
        if folder in LABELS and is_image(file)
    }
    cells = [(folder, stem) for folder, stem in files if (folder, f"{stem}-d") in files]
    if not cells:
        raise UnreadableDataset(f"{path} is not Herlev: it has no class folders of cells with masks.")
    numbers = np.unique([_number(stem) for _, stem in cells])
    smears = np.cumsum(np.diff(numbers, prepend=numbers[0]) > GAP_BETWEEN_SMEARS)
    smear_of = dict(zip(numbers.tolist(), smears.tolist(), strict=True))
    specimens = []
    for folder, stem in cells:
        load_mask = partial(_load_mask, files[folder, f"{stem}-d"])
        y = x = 0
        with suppress(RefusedImage):  # Whoever loads a damaged mask is told.
            y, x = np.argwhere(load_mask() == NUCLEUS).mean(axis=0)
        smear = smear_of[_number(stem)]
        specimens.append(
            Specimen(
                name=f"{folder}/{stem}",
                group=f"herlev-{smear}",
                source="herlev",
                load=partial(load_pixels, files[folder, stem]),
                microns_per_pixel=MICRONS_PER_PIXEL,
                marks=[Mark(float(x), float(y), LABELS[folder])],
                kind="cell",
                complete=False,
                fold=smear % FOLDS,
                load_mask=load_mask,
                published=folder,
            )
        )
    return specimens


def _number(stem: str) -> int:
    return int(stem.split("-")[0])


def _load_mask(file: Traversable) -> Pixels:
    colours = load_pixels(file)
    parts = [(colours == colour).all(axis=2) for colour in ((0, 0, 255), (0, 0, 128))]
    return np.select(parts, [NUCLEUS, CYTOPLASM]).astype(np.uint8)
