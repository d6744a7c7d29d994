"""Readers for the public sets, as their publishers ship them: a zip or a folder."""

from contextlib import suppress
from pathlib import Path

from diagnosis.datasets.cric import read_cric
from diagnosis.datasets.files import UnreadableDataset, list_files
from diagnosis.datasets.herlev import read_herlev
from diagnosis.datasets.sipakmed import read_sipakmed, read_sipakmed_fields
from diagnosis.datasets.specimen import Mark, Specimen

__all__ = [
    "Mark",
    "Specimen",
    "UnreadableDataset",
    "read_cric",
    "read_herlev",
    "read_public_set",
    "read_sipakmed",
]


def read_public_set(path: Path) -> list[Specimen]:
    if any(file.name == "classifications.csv" for _, file in list_files(path)):
        return read_cric(path)
    for read in (read_herlev, read_sipakmed, read_sipakmed_fields):
        with suppress(UnreadableDataset):
            return read(path)
    raise UnreadableDataset(f"{path} is not CRIC, Herlev or SIPaKMeD.")
