from datetime import timedelta

import pytest
from django.utils import timezone

from portal.cases.moving import move_case
from portal.reports.lookback import look_backs_for
from portal.reports.models import LookBack
from tests.portal.reports.bench import HSIL, LSIL, NILM, SCREENED, client_of, take

pytestmark = pytest.mark.usefixtures("no_pdf")


@pytest.fixture
def earlier(case, make_case, pathologist):
    def sign(years_ago, findings):
        old = make_case(patient=case.patient, received_at=timezone.now() - timedelta(days=365 * years_ago))
        take(pathologist, old, "sign", findings)
        return old

    return sign


@pytest.mark.parametrize(
    ("findings", "called_for"),
    [(HSIL, True), (SCREENED | {"glandular": "adenocarcinoma"}, True), (LSIL, False)],
)
def test_hsil_or_worse_calls_up_five_years_of_negatives(
    case, earlier, make_case, pathologist, findings, called_for
):
    recent, _, _ = earlier(4.9, NILM), earlier(5.1, NILM), earlier(1, LSIL)
    take(pathologist, make_case(), "sign")  # another patient's
    take(pathologist, case, "sign", findings)
    take(pathologist, case, "amend", findings, reason="A comment")
    assert [one.earlier for one in LookBack.objects.all()] == ([recent] if called_for else [])


def test_a_missed_lesion_sends_the_earlier_case_back(case, earlier, pathologist, client_for):
    old = earlier(2, NILM)
    take(pathologist, case, "sign", HSIL)
    [found] = client_of(pathologist).get("/api/v1/look-backs/?open=true").json()["results"]
    url = f"/api/v1/look-backs/{found['id']}/close/"
    assert client_of(pathologist).post(url, {"outcome": "abnormal"}).status_code == 400

    page = client_for(pathologist).post(
        f"/look-backs/{found['id']}/", {"outcome": "abnormal", "note": "Two <HSIL> cells"}, follow=True
    )
    assert "Two &lt;HSIL&gt; cells" in page.text
    assert "to be amended or upheld" in page.text
    old.refresh_from_db()
    assert old.state == "attention"
    assert client_of(pathologist).post(url, {"outcome": "negative"}).status_code == 409


def test_a_look_back_lapses_if_the_lesion_was_another_patients(case, earlier, make_case, pathologist, admin):
    earlier(2, NILM)
    take(pathologist, case, "sign", HSIL)
    assert look_backs_for(pathologist).count() == 1
    move_case(admin, case, patient_id=make_case().patient.identifier, reason="Misfiled")
    assert look_backs_for(pathologist).count() == 0


@pytest.mark.parametrize(("years_ago", "called_for"), [(1, True), (5.1, False), (0, False)])
def test_a_negative_signed_later_is_called_up_unless_it_is_follow_up(
    case, earlier, pathologist, years_ago, called_for
):
    take(pathologist, case, "sign", HSIL)
    negative = earlier(years_ago, NILM)
    assert [(one.case, one.earlier) for one in LookBack.objects.all()] == [(case, negative)] * called_for
