import pytest
from kombu.exceptions import OperationalError

from annotations.models import Analysis, Image
from diagnosis.results import Scale
from portal.accessioning.moving import slide_of
from portal.accessioning.ranking import refresh_rank
from portal.cases.models import Case
from portal.intake import tasks
from tests.factories import make_image, png
from tests.portal.uploads import upload


@pytest.fixture
def held(client_for, camera):
    data = png(64, 48)
    upload(client_for(camera), data, accession="A1", patient_id="P1")
    return upload(client_for(camera), data, accession="A2", patient_id="P2", query="?wait=300").json()


@pytest.fixture
def sent(monkeypatch):
    """The analyses for which a worker was woken."""
    ids = []
    monkeypatch.setattr(tasks.analyse_image, "delay", ids.append)
    return ids


def test_the_same_bytes_for_another_patient_are_held_and_not_analysed(held, client_for, admin):
    assert (held["held"], held["status"], held["suggestion"]) == (True, "queued", None)
    assert "admin" in held["reason"]
    assert not Analysis.objects.filter(image=held["id"]).exists()
    assert ">A1</a>" in client_for(admin).get("/images/stuck/").text


def test_a_demo_case_or_the_same_patient_holds_nothing(client_for, camera, make_case):
    data = png(64, 48)
    make_image(slide_of(make_case(is_demo=True), ""), data=data)
    results = [upload(client_for(camera), data, accession=number).json() for number in ("A1", "A2")]
    assert [result["held"] for result in results] == [False, False]


def test_an_admin_releases_a_held_image_once(held, client_for, admin, run_tasks, sent):
    url = f"/api/v1/images/{held['id']}/release/"
    with run_tasks():
        assert client_for(admin).post(url).json()["held"] is False

    assert sent == [Image.objects.get(pk=held["id"]).analysis_id]
    assert client_for(admin).post(url).status_code == 409


def test_an_image_that_is_set_aside_leaves_its_case_but_is_kept(held, client_for, admin):
    client = client_for(admin)
    client.post(f"/images/{held['id']}/set-aside/", {"reason": "Sent twice"})

    assert not Case.objects.get(accession="A2").images().exists()
    assert Image.objects.get(pk=held["id"]).held
    assert client.get(f"/api/v1/images/{held['id']}/").status_code == 404
    assert "No image is held" in client.get("/images/stuck/").text


def test_an_admin_retries_a_failed_image(case, client_for, admin, run_tasks, sent):
    image = make_image(slide_of(case, ""), status="failed", reason="It failed three times.")
    client = client_for(admin)
    assert "It failed three times." in client.get("/images/stuck/").text

    with run_tasks():
        client.post(f"/images/{image.pk}/retry/")

    image.refresh_from_db()
    assert (image.status, sent) == ("queued", [image.analysis_id])
    assert client.post(f"/api/v1/images/{image.pk}/retry/").status_code == 409


def test_a_reader_corrects_an_estimated_scale(case, client_for, cytotech, run_tasks, sent):
    image = make_image(slide_of(case, ""), ["NILM"], scale=Scale(0.25, "estimate"))
    with run_tasks():
        result = client_for(cytotech).patch(f"/api/v1/images/{image.pk}/", {"microns_per_pixel": 0.4}).json()

    assert (result["status"], result["microns_per_pixel"], result["scale_from"]) == ("queued", 0.4, "request")
    assert len(sent) == 1


def test_an_image_sent_while_the_broker_is_down_is_kept_and_swept_up(
    client_for, camera, run_tasks, monkeypatch
):
    def unreachable(analysis_id):
        raise OperationalError

    monkeypatch.setattr(tasks.analyse_image, "delay", unreachable)
    with run_tasks():
        assert upload(client_for(camera)).status_code == 201

    sent = []
    monkeypatch.setattr(tasks.analyse_image, "delay", sent.append)
    with run_tasks():
        tasks.sweep(at_start=True)
    assert sent == [Analysis.objects.get().pk]


def test_the_sweep_stores_a_rank_that_a_dying_worker_did_not(case):
    image = make_image(slide_of(case, ""), status="queued")
    refresh_rank(case)
    Analysis.objects.filter(image=image).update(status="assessed", suggestion="HSIL", abnormal=0.97)

    tasks.sweep(at_start=False)

    case.refresh_from_db()
    assert (case.suggestion, case.abnormal, case.queued_count) == ("HSIL", 0.97, 0)


def test_a_case_with_an_unreadable_image_is_never_suggested_normal(make_case):
    normal, unreadable, abnormal = (make_case() for _ in range(3))
    for case in (normal, unreadable, abnormal):
        make_image(slide_of(case, ""), ["NILM"])
    make_image(slide_of(unreadable, ""), status="not_assessable")
    make_image(slide_of(abnormal, ""), ["HSIL"])
    for case in Case.objects.all():
        refresh_rank(case)

    ranked = [(case, case.suggestion) for case in Case.objects.order_by("-rank")]
    assert ranked == [(abnormal, "HSIL"), (unreadable, ""), (normal, "NILM")]
