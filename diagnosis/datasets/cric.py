"""CRIC: conventional smear fields with marked nuclei (Rezende et al., 2021)."""

from collections import defaultdict
from functools import partial
from pathlib import Path

from diagnosis.datasets.files import UnreadableDataset, list_files, load_pixels, read_rows
from diagnosis.datasets.specimen import FOLDS, Mark, Specimen
from diagnosis.labels import BETHESDA, NORMAL

MICRONS_PER_PIXEL = 0.25  # an estimate; it is within 8% for the publisher's size too
LABELS = {"Negative for intraepithelial lesion": NORMAL} | {label: label for label in BETHESDA}
# Neighbouring ids tend to be one smear, so without a groups.csv they stay together in runs.
IDS_PER_GROUP = 20
TEST_FOLDS = (0, 1)  # in groups.csv, the folds that hold the high-grade cells


def read_cric(path: Path | str) -> list[Specimen]:
    files = {file.name: file for _, file in list_files(path)}
    if "classifications.csv" not in files:
        raise UnreadableDataset(f"{path} is not CRIC: it has no classifications.csv.")
    marks: dict[str, list[Mark]] = defaultdict(list)
    placing: dict[str, tuple[str, int]] = {}
    try:
        for row in read_rows(files["classifications.csv"]):
            name, run = row["image_filename"], int(row["image_id"]) // IDS_PER_GROUP
            label = LABELS[row["bethesda_system"]]
            marks[name].append(Mark(float(row["nucleus_x"]), float(row["nucleus_y"]), label))
            placing[name] = (str(run), run % FOLDS)
        if "groups.csv" in files:
            rows = read_rows(files["groups.csv"])
            placing = {row["image_filename"]: (row["group"], int(row["fold"])) for row in rows}
        return [
            Specimen(
                name=name,
                group=f"cric-{placing[name][0]}",
                source="cric",
                load=partial(load_pixels, files[name]),
                microns_per_pixel=MICRONS_PER_PIXEL,
                marks=marks[name],
                kind="field",
                complete=True,
                fold=placing[name][1],
            )
            for name in marks
        ]
    except (KeyError, ValueError, TypeError) as error:
        raise UnreadableDataset(
            f"{path} is not CRIC as published: a column, label or image is missing or wrong ({error})."
        ) from error
