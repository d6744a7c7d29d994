"""A lab as release 1b6d600 stored it: `data/`, `backup/`, and what must be found in them."""

import json
import shutil
import subprocess
import tarfile

from diagnosis.model.folder import ARRAYS, MANIFEST, MEMORY, NETWORK_FILES
from tests.needs import CHECKOUT, REAL_DATA, need

RELEASE = "1b6d600"
ARCHIVE = REAL_DATA.parent / "released" / f"lab-{RELEASE}.tar.xz"


def unpack(folder):
    """Gives expected.json. The archive leaves out the files that equal that release's starter model."""
    need(ARCHIVE.exists(), f"the released lab, at {ARCHIVE}")
    with tarfile.open(ARCHIVE) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # Python 3.11.4 brought it.
        archive.extractall(folder)
    expected = json.loads((folder / "expected.json").read_text())
    for name, source in expected["from_starter"].items():
        _from_starter(source, folder / name)
    return expected


def released_starter(folder):
    """It is of format 1, and has never seen SIPaKMeD."""
    for name in (MANIFEST, ARRAYS, MEMORY, *NETWORK_FILES):
        _from_starter(name, folder / name)
    return folder


def _from_starter(name, path):
    git = ["git", "-C", CHECKOUT, "cat-file"]
    known = shutil.which("git") and not subprocess.run([*git, "-e", RELEASE], capture_output=True).returncode
    need(known, f"git, and a checkout whose history has {RELEASE}")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        subprocess.run([*git, "blob", f"{RELEASE}:diagnosis/starter/{name}"], stdout=file, check=True)
