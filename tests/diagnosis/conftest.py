import pytest

from diagnosis.datasets import read_cric, read_herlev
from diagnosis.model.folder import STARTER, Model


@pytest.fixture(scope="session")
def starter():
    return Model.load(STARTER)


@pytest.fixture(scope="session")
def cric(real_data):
    return read_cric(real_data / "cric")


@pytest.fixture(scope="session")
def herlev(real_data):
    return read_herlev(real_data / "herlev.zip")


@pytest.fixture(scope="session")
def unseen_fields(starter, cric):
    return [field for field in cric if field.group in starter.card["calibration_groups"]]


@pytest.fixture(scope="session")
def lesion_field(unseen_fields):
    """The field with the most LSIL cells among those that the starter was not fitted on."""
    return max(unseen_fields, key=lambda field: sum(mark.label == "LSIL" for mark in field.marks))
