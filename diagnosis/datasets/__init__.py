"""Readers for the public sets, as their publishers ship them: a zip or a folder."""

from contextlib import suppress
from pathlib import Path

from diagnosis.datasets.cric import read_cric
from diagnosis.datasets.files import UnreadableDataset, list_files
from diagnosis.datasets.herlev import read_herlev
from diagnosis.datasets.mendeley import read_mendeley
from diagnosis.datasets.sipakmed import read_sipakmed, read_sipakmed_fields
from diagnosis.datasets.specimen import Mark, Specimen

__all__ = [
    "Mark",
    "NotAPublicSet",
    "Specimen",
    "UnreadableDataset",
    "read_cric",
    "read_herlev",
    "read_public_set",
    "read_sipakmed",
]


class NotAPublicSet(UnreadableDataset):
    pass


def read_public_set(path: Path) -> list[Specimen]:
    if any(file.name == "classifications.csv" for _, file in list_files(path)):
        return read_cric(path)
    for read in (read_herlev, read_sipakmed, read_sipakmed_fields, read_mendeley):
        with suppress(UnreadableDataset):
            return read(path)
    raise NotAPublicSet(f"{path} is not CRIC, Herlev, SIPaKMeD or Mendeley LBC.")
