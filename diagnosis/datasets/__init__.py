"""Readers for the public sets, as their publishers ship them: a zip or a folder."""

from contextlib import suppress
from pathlib import Path

from diagnosis.datasets.cric import read_cric
from diagnosis.datasets.files import UnreadableDataset, list_files
from diagnosis.datasets.herlev import read_herlev
from diagnosis.datasets.mendeley import read_mendeley
from diagnosis.datasets.sipakmed import (
    read_boxed_cells,
    read_boxed_fields,
    read_sipakmed,
    read_sipakmed_fields,
)
from diagnosis.datasets.specimen import Mark, Specimen

__all__ = [
    "Mark",
    "NotAPublicSet",
    "Specimen",
    "UnreadableDataset",
    "find_set",
    "read_cric",
    "read_herlev",
    "read_public_set",
    "read_sipakmed",
    "read_training_sets",
]
TRAINING_SETS = {
    "cric": read_cric,
    "herlev": read_herlev,
    "sipakmed": read_boxed_cells,
    "sipakmed-marked-fields": read_boxed_fields,
}


class NotAPublicSet(UnreadableDataset):
    pass


def read_public_set(path: Path) -> list[Specimen]:
    if any(file.name == "classifications.csv" for _, file in list_files(path)):
        return read_cric(path)
    for read in (read_herlev, read_sipakmed, read_sipakmed_fields, read_mendeley):
        with suppress(UnreadableDataset):
            return read(path)
    raise NotAPublicSet(f"{path} is not CRIC, Herlev, SIPaKMeD or Mendeley LBC.")


def find_set(folder: Path, name: str) -> Path | None:
    return next((path for path in (folder / name, folder / f"{name}.zip") if path.exists()), None)


def read_training_sets(folder: Path) -> list[Specimen]:
    """All in a folder of public sets that the starter learns from."""
    if missing := [name for name in ("cric", "herlev") if not find_set(folder, name)]:
        raise UnreadableDataset(f"{folder} lacks {' and '.join(missing)}, as a folder or a zip.")
    paths = {read: find_set(folder, name) for name, read in TRAINING_SETS.items()}
    return [specimen for read, path in paths.items() if path for specimen in read(path)]
