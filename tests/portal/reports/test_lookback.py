from datetime import timedelta

import pytest
from django.utils import timezone

from portal.accessioning.moving import move_case
from portal.reports.lookback import look_backs_for
from portal.reports.models import LookBack, Report
from tests.portal.reports.bench import HSIL, LSIL, NILM, SCREENED, UNSATISFACTORY, client_of, state_of, take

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
    take(pathologist, case, "amend", findings | {"comment": "Refer"}, reason="A comment")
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


def listed(user):
    return [one["earlier"] for one in client_of(user).get("/api/v1/look-backs/?open=true").json()["results"]]


@pytest.mark.parametrize("milder", [NILM, LSIL])
def test_a_look_back_is_due_only_while_the_lesion_stands(case, earlier, pathologist, milder):
    old = earlier(2, NILM)
    take(pathologist, case, "sign", HSIL)
    take(pathologist, case, "amend", milder, reason="Overcalled")
    assert listed(pathologist) == []
    assert client_of(pathologist).get("/api/v1/dashboard/").json()["open_look_backs"] == 0
    take(pathologist, case, "amend", HSIL, reason="Right the first time")
    assert listed(pathologist) == [old.pk]


def test_what_a_second_look_found_counts_even_if_it_lapsed_meanwhile(case, earlier, pathologist, client_for):
    old = earlier(2, NILM)
    take(pathologist, case, "sign", HSIL)
    take(pathologist, case, "amend", NILM, reason="Overcalled")
    found = {"outcome": "abnormal", "note": "Two cells"}
    page = client_for(pathologist).post(f"/look-backs/{LookBack.objects.get().pk}/", found, follow=True).text
    assert "Two cells" in page
    assert state_of(old) == "attention"


@pytest.mark.parametrize("moved", ["lesion", "negative"])
def test_a_recorded_look_back_is_listed_under_the_negatives_own_patient(
    case, earlier, make_case, pathologist, admin, client_for, moved
):
    old, other = earlier(2, NILM), make_case().patient
    take(pathologist, case, "sign", HSIL)
    client = client_for(pathologist)
    client.post(f"/look-backs/{LookBack.objects.get().pk}/", {"outcome": "negative"})
    own, wrong = (case.patient, other) if moved == "lesion" else (other, case.patient)
    move_case(admin, case if moved == "lesion" else old, patient_id=other.identifier, reason="Misfiled")
    page = client.get("/look-backs/").text
    assert [words in page for words in (old.accession, own.name, wrong.name, case.accession)] == [
        True,
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(("amended", "state"), [(LSIL, "signed"), (UNSATISFACTORY, "attention")])
def test_the_page_says_back_in_to_sign_only_if_it_is(case, earlier, pathologist, client_for, amended, state):
    old = earlier(2, NILM)
    take(pathologist, case, "sign", HSIL)
    take(pathologist, old, "amend", amended, reason="Looked again")
    found = {"outcome": "abnormal", "note": "Two cells"}
    page = client_for(pathologist).post(f"/look-backs/{LookBack.objects.get().pk}/", found, follow=True).text
    assert (state_of(old), "is back in “To sign”" in page) == (state, state == "attention")


def test_the_page_gives_the_day_that_the_lesion_was_signed(case, earlier, pathologist, client_for):
    take(pathologist, case, "sign", HSIL)
    signed_at = timezone.localtime() - timedelta(days=40)
    Report.objects.update(signed_at=signed_at)
    earlier(1, NILM)
    assert f"Signed {signed_at.day} {signed_at:%b %Y}" in client_for(pathologist).get("/look-backs/").text
