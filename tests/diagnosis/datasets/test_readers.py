import zipfile
from collections import Counter

import pytest

from diagnosis.datasets import UnreadableDataset, read_cric, read_public_set


def test_cric_has_its_published_marks_and_no_group_in_two_folds(cric):
    counts = Counter(mark.label for field in cric for mark in field.marks)
    assert counts == {"NILM": 3447, "ASC-US": 315, "LSIL": 379, "ASC-H": 74, "HSIL": 277, "SCC": 82}
    assert len({(field.group, field.fold) for field in cric}) == len({field.group for field in cric}) == 21


def test_herlev_has_32_groups_and_no_carcinoma_in_situ_is_called_invasive(herlev):
    assert len({(cell.group, cell.fold) for cell in herlev}) == 32
    assert Counter(cell.marks[0].label for cell in herlev) == {"NILM": 242, "LSIL": 182, "HSIL": 493}


def test_sipakmed_cells_and_fields_are_told_apart(real_data):
    cells, fields = (read_public_set(real_data / name) for name in ("sipakmed.zip", "sipakmed-fields"))
    assert Counter(cell.marks[0].label for cell in cells) == {"NILM": 2227, "LSIL": 779, "abnormal": 769}
    assert [field.kind for field in fields] == ["field"] * 15
    assert cells[0].group == "sipakmed-Dyskeratotic-001"


def test_the_publishers_cric_zip_without_groups_keeps_neighbouring_ids_together(tmp_path):
    header = "\ufeffimage_id,image_filename,bethesda_system,nucleus_x,nucleus_y\r\n"
    with zipfile.ZipFile(tmp_path / "cric.zip", "w") as archive:
        rows = "".join(f"{number},{number}.png,HSIL,5,6\r\n" for number in (1, 2, 45))
        archive.writestr("base/classifications.csv", header + rows)
        for number in (1, 2, 45):
            archive.writestr(f"base/images/{number}.png", b"")
    assert [field.fold for field in read_cric(tmp_path / "cric.zip")] == [0, 0, 2]


def test_a_missing_image_or_a_wrong_folder_is_named(tmp_path):
    with pytest.raises(UnreadableDataset, match="not CRIC, Herlev, SIPaKMeD or Mendeley"):
        read_public_set(tmp_path)
    (tmp_path / "classifications.csv").write_text(
        "image_id,image_filename,bethesda_system,nucleus_x,nucleus_y\n1,gone.png,HSIL,5,6\n"
    )
    with pytest.raises(UnreadableDataset, match="gone.png"):
        read_public_set(tmp_path)


def test_mendeley_has_61_slides(real_data):
    fields = read_public_set(real_data / "mendeley-lbc.zip")
    assert Counter(field.published for field in fields) == {"NILM": 600, "LSIL": 113, "HSIL": 163, "SCC": 74}
    assert len({field.group for field in fields}) == 61
