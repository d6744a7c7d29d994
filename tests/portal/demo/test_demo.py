import pytest
from django.core.exceptions import PermissionDenied
from django.core.management import CommandError, call_command

from annotations.models import Image
from portal.cases.models import Case
from portal.demo import cases
from portal.demo.cases import load_demo
from portal.refusals import Conflict


@pytest.fixture
def one_case(monkeypatch):
    monkeypatch.setattr(cases, "DRAWN", cases.DRAWN[:1])


def test_drawn_cases_are_marked_analysed_and_loaded_once(one_case, cytotech, run_tasks):
    with run_tasks():
        [case] = load_demo(cytotech)
    case.refresh_from_db()
    assert (case.is_demo, case.is_drawn, case.patient_confirmed, case.patient.name) == (
        True,
        True,
        True,
        "Demo 1",
    )
    assert [image.status for image in case.images()] == ["assessed", "assessed"]
    assert case.slide_links.get().slide.drawn
    assert case.suggestion not in ("", "NILM")
    assert load_demo(cytotech) == [case]
    assert Image.objects.count() == 2


def test_the_demo_never_touches_a_real_case(make_case, admin, camera):
    make_case(accession="DEMO-DRAWN-1")
    with pytest.raises(Conflict):
        load_demo(admin)
    with pytest.raises(PermissionDenied):
        load_demo(camera)
    assert not Image.objects.exists()


@pytest.mark.django_db
def test_the_command_loads_real_fields_from_cric(real_data, capsys, monkeypatch):
    monkeypatch.setattr(cases, "FIELDS_A_CRIC_CASE", 1)
    call_command("demo", real_data / "cric")
    assert capsys.readouterr().out.count("DEMO-CRIC-") == Image.objects.count() == 6
    assert set(Case.objects.values_list("is_demo", "is_drawn")) == {(True, False)}


@pytest.mark.django_db
def test_another_folder_is_refused(tmp_path):
    with pytest.raises(CommandError, match="CRIC"):
        call_command("demo", tmp_path)
