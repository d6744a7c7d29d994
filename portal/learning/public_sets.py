"""A folder of public sets, each as a sub-folder or a zip: `cric`, `herlev`, `sipakmed`."""

from pathlib import Path

from annotations.errors import Refused
from diagnosis.datasets import Specimen, find_set, read_cric, read_herlev, read_sipakmed

READERS = {"cric": read_cric, "herlev": read_herlev, "sipakmed": read_sipakmed}


def read_set(folder: Path, name: str) -> list[Specimen]:
    """Empty if the folder lacks that set."""
    return READERS[name](path) if (path := find_set(folder, name)) else []


def public_specimens(folder: Path | str | None) -> list[Specimen]:
    """What a full run mixes in: the sets whose marks are on the nuclei."""
    if not folder:
        return []
    if not (specimens := read_set(Path(folder), "cric") + read_set(Path(folder), "herlev")):
        raise Refused(f"{folder} holds neither cric nor herlev, as a folder or a zip.")
    return specimens
