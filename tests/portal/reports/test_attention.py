import pytest

from portal.accessioning.aside import set_aside
from portal.accessioning.moving import move_case, move_image
from portal.accessioning.ranking import refresh_rank
from portal.intake.corrections import correct_scale
from portal.reports.attention import changes_since_signing
from portal.reports.lookback import close_look_back
from portal.reports.second_opinions import ask
from tests.factories import confirm
from tests.portal.reports.bench import HSIL, NILM, add_field, attempt, codes, take
from tests.portal.uploads import upload

pytestmark = pytest.mark.usefixtures("no_pdf")


def test_a_returned_case_says_what_changed(case, make_case, admin, camera, pathologist, client_for):
    image, other, first_id = add_field(case, ["NILM"]), make_case(), case.patient.identifier
    correct_scale(admin, add_field(case), 0.3)
    take(pathologist, case, "sign")
    confirm(image.cells.get(), "LSIL", pathologist)
    refresh_rank(case)
    upload(client_for(camera), accession=case.accession, patient_id=first_id)
    move_image(admin, image, to=other, reason="Wrong slide")
    move_image(admin, image, to=case, reason="Right after all")
    set_aside(admin, image, reason="<b>{Blurred}</b>")
    move_case(admin, case, patient_id=other.patient.identifier, reason="Mistyped")

    assert changes_since_signing(case) == [
        "1 cell labelled abnormal by a reader",
        "an image arrived",
        f"an image was moved to {other}: Wrong slide",
        f"an image was moved here from {other}: Right after all",
        "an image was set aside: <b>{Blurred}</b>",
        f"the case was moved from patient {first_id} to {other.patient.identifier}: Mistyped",
    ]
    page = client_for(pathologist).get(f"/cases/{case.pk}/review/").text
    assert "An image was set aside: &lt;b&gt;{Blurred}" in page
    take(pathologist, case, "amend", reason="Another patient")
    assert changes_since_signing(case) == []


def test_a_negative_stands_over_an_abnormal_second_opinion_only_if_acknowledged(
    case, pathologist, second_pathologist
):
    take(pathologist, case, "sign")
    ask(pathologist, case, second_pathologist.pk)
    take(second_pathologist, case, "second-opinion", HSIL)
    assert codes(attempt(pathologist, case, "uphold")) == ["abnormal_opinions"]
    assert attempt(pathologist, case, "amend", HSIL, reason="Agreed").status_code == 200


def test_a_negative_stands_over_an_abnormal_look_back_only_if_acknowledged(case, make_case, pathologist):
    later = make_case(patient=case.patient)
    take(pathologist, case, "sign", NILM)
    take(pathologist, later, "sign", HSIL)
    close_look_back(pathologist, later.look_backs.get(), outcome="abnormal", note="Two cells")
    assert codes(attempt(pathologist, case, "uphold")) == ["abnormal_lookbacks"]
    take(pathologist, case, "uphold")
    assert case.state == "signed"
