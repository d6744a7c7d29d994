"""Requests that really arrive together, on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection

from annotations.models import Image
from portal.cases.models import Case
from portal.cases.patients import Patient
from portal.intake import tasks
from tests.factories import png
from tests.portal.uploads import upload


@pytest.fixture
def together(postgres, client_for, lis, monkeypatch):
    monkeypatch.setattr(tasks.analyse_image, "delay", lambda analysis_id: None)

    def send(*uploads, by=upload):
        clients, start = [client_for(lis) for _ in uploads], Barrier(len(uploads))

        def one(client, fields):
            start.wait()
            try:
                return by(client, **fields).status_code
            finally:
                connection.close()

        with ThreadPoolExecutor(len(uploads)) as pool:
            return sorted(pool.map(one, clients, uploads))

    return send


def test_a_batch_for_a_new_accession_opens_one_case(together):
    assert together(*[{}] * 6) == [201] * 6
    case = Case.objects.get()
    assert (case.image_count, case.revision, case.slide_links.count(), Patient.objects.count()) == (
        6,
        6,
        1,
        1,
    )


def test_a_double_click_stores_one_image(together):
    assert together(*[{"data": png(64, 48)}] * 4) == [200, 200, 200, 201]
    assert Image.objects.count() == 1


def test_of_two_patients_for_one_new_accession_one_is_refused(together):
    assert together({"patient_id": "P1"}, {"patient_id": "P2"}) == [201, 409]
    assert Patient.objects.count() == 1


def test_of_one_file_sent_for_several_patients_all_but_one_are_held(together):
    data = png(64, 48)
    together(*({"data": data, "accession": f"A{n}", "patient_id": f"P{n}"} for n in range(4)))
    assert sorted(Image.objects.values_list("held", flat=True)) == [False, True, True, True]


def test_orders_that_name_one_patient_s_waiting_cases_all_go_through(together):
    def order(client, **fields):
        return client.post("/api/v1/cases/", {"patient_id": "P1", "name": "Test Patient", **fields})

    cases = [{"accession": f"A{n}"} for n in range(4)]
    together(*cases)
    assert together(*cases, by=order) == [200] * 4
    assert Case.objects.filter(patient_confirmed=True, patient__name="Test Patient").count() == 4
