"""A lone cell says little about its size, so it must look normal at the scales nearby too."""

from diagnosis.datasets import read_public_set
from diagnosis.pipeline import assess
from diagnosis.results import Scale


def test_keratinised_cells_that_pass_at_only_one_scale_are_not_called_normal(starter, real_data):
    crops = [crop for crop in read_public_set(real_data / "sipakmed.zip") if crop.name.startswith("Dysk")]
    results = [(crop.load(), assess(starter, crop.load())) for crop in crops[::12]]
    withheld = [(pixels, result) for pixels, result in results if "size" in (result.reason or "")]
    assert withheld
    for pixels, result in withheld:
        assert result.suggestion is None
        assert {cell.label for cell in result.cells} == {"NILM"}
        assert assess(starter, pixels, Scale(result.scale.microns_per_pixel, "request")).suggestion is None


def test_plainly_normal_cells_are_still_called_normal(starter, herlev):
    unseen = [cell for cell in herlev if cell.group in starter.card["calibration_groups"]]
    normal = [cell for cell in unseen if cell.marks[0].label == "NILM"]
    suggestions = [assess(starter, cell.load()).suggestion for cell in normal[::5]]
    assert suggestions.count("NILM") > len(suggestions) / 2
