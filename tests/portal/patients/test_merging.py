"""One patient under two IDs: the warning, the merge, and what follows from it."""

from datetime import date, timedelta

import pytest
from django.utils import timezone

from annotations.learning import promotion
from annotations.learning.snapshots import entries_of, take_snapshot
from annotations.learning.splits import keep_split
from annotations.learning.subjects import LEAKY, present_key, with_present_keys
from annotations.models import Study, TrainingRun
from portal.accessioning.merging import merge_patients
from portal.accessioning.patients import save_patient
from portal.audit.models import Event
from portal.cases.models import Case
from portal.cases.patients import Alias, Likeness, Patient
from portal.learning import studies
from portal.learning.known_results import known_results
from portal.refusals import Conflict
from portal.reports.models import LookBack
from tests.factories import confirm, make_model
from tests.portal.forms import fill
from tests.portal.reports.bench import HSIL, NILM, add_field, state_of, take
from tests.portal.reports.conftest import no_pdf  # noqa: F401
from tests.portal.uploads import upload

BORN = date(1980, 2, 1)
pytestmark = pytest.mark.usefixtures("no_pdf")


@pytest.fixture
def client(client_for, admin):
    return client_for(admin)


@pytest.fixture
def add(admin):
    def patient(identifier, name="Jane Doe", birth_date=BORN, **more):
        return save_patient(admin, None, identifier=identifier, name=name, birth_date=birth_date, **more)

    return patient


def merge(client, keep, duplicate, **more):
    body = {"keep": keep.pk, "duplicate": duplicate.pk, "reason": "One person", **more}
    return client.post("/api/v1/aliases/", body, format="json")


def test_a_merge_finds_the_look_back_that_a_second_id_hid(client, add, make_case, pathologist):
    old, new = add("A"), add("B")
    negative = make_case(patient=old, received_at=timezone.now() - timedelta(days=400))
    lesion = make_case(patient=new)
    printed = take(pathologist, negative, "sign", NILM).content
    take(pathologist, lesion, "sign", HSIL)
    assert not LookBack.objects.exists()

    answer = fill(client, f"/patients/{old.pk}/merge/{new.pk}/", keep=new.pk, reason="One person")

    assert answer.url == new.get_absolute_url() == client.get(old.get_absolute_url()).url
    assert [(each.case, each.earlier) for each in LookBack.objects.due()] == [(lesion, negative)]
    assert (state_of(negative), state_of(lesion)) == ("signed", "signed")
    assert negative.reports.get().content == printed
    assert "Also ID A" in client.get(answer.url).text
    assert not Likeness.objects.exists()


def test_imported_history_comes_along_and_is_looked_back_on(client, add, make_case, pathologist):
    keep, old, day = add("A"), add("B"), timezone.localdate() - timedelta(days=400)
    past = old.past_results.create(test="cytology", key="1", taken_on=day, result="NILM")
    take(pathologist, make_case(patient=keep), "sign", HSIL)

    merge(client, keep, old)

    assert keep.past_results.get() == past == LookBack.objects.due().get().past


def test_the_old_id_still_leads_to_her_at_every_door(client, client_for, camera, add, make_case):
    keep, old = add("B-2"), add("A-1", "Jane Maiden", issuer="Nord")
    first = make_case(patient=old)
    merge(client, keep, old)
    by_alias = {"patient_id": "A-1", "issuer": "NORD"}

    assert (
        client.post("/api/v1/cases/", {"accession": "N1", "name": "Jane Maiden", **by_alias}).status_code
        == 201
    )
    assert upload(client_for(camera), accession=first.accession, **by_alias).status_code == 201
    assert "was merged into" in client.post("/api/v1/patients/", by_alias).text

    assert Patient.objects.get() == keep and keep.cases.count() == 2
    for asked in ({"search": "a-1"}, {"search": "maiden"}, {"patient_id": "A-1"}):
        assert client.get("/api/v1/cases/", asked).json()["count"] == 2
        assert client.get("/api/v1/patients/", asked).json()["count"] == 1
    for text in ("A-1", "B-2"):
        rows = client.get("/api/v1/audit/", {"search": text, "action": "created"}).json()["results"]
        assert {row["patient"] for row in rows} == {keep.pk, old.pk}


def test_aliases_follow_a_second_merge_and_can_become_the_main_id(client, add):
    a, b, c = add("A"), add("B"), add("C")
    merge(client, b, a)
    merge(client, c, b)
    assert merge(client, c, a).json()["id"] == c.pk  # as when a message is sent twice
    assert Event.objects.filter(action="patient.merged").count() == 2
    assert present_key(a.subject_key) == Patient.objects.get().subject_key

    client.patch(f"/api/v1/patients/{c.pk}/", {"patient_id": "A"})
    assert {alias.identifier for alias in c.aliases.all()} == {"B", "C"}


def test_a_report_under_another_name_returns_to_a_pathologist(client, add, make_case, pathologist):
    keep, old = add("B"), add("A", "Jane Maiden")
    take(pathologist, case := make_case(patient=old), "sign", NILM)
    merge(client, keep, old)
    assert state_of(case) == "attention"
    assert take(pathologist, case, "amend", NILM, reason="Her name").content["patient"]["identifier"] == "B"


def test_records_that_differ_need_a_word_more_and_impossible_dates_are_refused(client, add, make_case):
    keep, other, older = add("A"), add("B", birth_date=date(1981, 2, 1)), add("C", "", None)
    make_case(patient=older, collected_on=date(1975, 1, 1))

    assert merge(client, keep, other).json()["code"] == "records_differ"
    assert merge(client, keep, add("D", "Ann Lee", None)).json()["code"] == "records_differ"
    assert merge(client, keep, other, reason=" ").status_code == 400
    assert "was born after" in merge(client, keep, older).text
    assert "was born after" in merge(client, older, keep).text
    assert not Alias.objects.exists()
    assert merge(client, keep, other, despite_differences=True).json()["birth_date"] == "1980-02-01"


def test_a_stale_tab_merges_nothing_that_it_did_not_show(client, admin, add):
    a, b, c = add("A"), add("B"), add("C")
    url = f"/patients/{a.pk}/merge/{b.pk}/"
    tab = client.get(url)
    merge(client, c, b)

    answer = fill(client, url, tab=tab, keep=a.pk, reason="Typed words")

    assert "has changed since" in answer.text and "Typed words" in answer.text
    with pytest.raises(Conflict):
        merge_patients(admin, a, b, reason="One person")
    assert Patient.objects.count() == 2
    assert fill(client, url, tab=answer, keep=a.pk).status_code == 302


@pytest.mark.parametrize("kept_side", ["training", "validation"])
def test_a_training_and_a_validation_patient_become_one_who_trains(client, add, make_case, kept_side):
    patients = {"training": add("A"), "validation": add("B")}
    for side, patient in patients.items():
        keep_split(patient.subject_key, side)
        case = make_case(patient=patient, state="archive", known_result="HSIL", image_count=1)
        confirm(add_field(case, ["HSIL"]).cells.get())
    before = take_snapshot(known_results())
    run = TrainingRun(snapshot=before, baseline=make_model("live", live=True), candidate=make_model("new"))
    run.comparison = {"verdict": "better"}
    counts = {"sensitivity": [1, 1], "normal_cleared": [1, 1]}
    study = Study(snapshot=before, figures={"counts": counts, "rows": []})
    assert promotion.obstacle(run) is studies.obstacle(study) is None
    keys = [str(patient.subject_key) for patient in patients.values()]

    merge(client, patients.pop(kept_side), *patients.values())

    after = take_snapshot(known_results())
    assert (
        after.patients == {"training": 1, "validation": 0} and after.cases.count() == after.cells.count() == 2
    )
    assert len(entries_of(before)) == 2
    assert LEAKY in promotion.obstacle(run) and LEAKY in studies.obstacle(study)
    assert with_present_keys(keys[1:]) == keys[::-1]


def test_undoing_a_merge_gives_back_the_record_and_its_cases(client, add, make_case, pathologist):
    keep, old = add("A", "", None), add("B")
    take(pathologist, hers := make_case(patient=old), "sign", NILM)
    take(pathologist, make_case(patient=keep), "sign", HSIL)
    image = add_field(make_case(patient=old))
    assert merge(client, keep, old).json()["name"] == "Jane Doe"
    url = f"/patients/aliases/{Alias.objects.get().pk}/undo/"

    assert fill(client, url, reason="Sisters").url == old.get_absolute_url()

    keep, old = Patient.objects.order_by("id")
    image.slide.refresh_from_db()
    assert (keep.name, keep.birth_date, keep.cases.count()) == ("", None, 1)
    assert (old.identifier, old.name, old.cases.count()) == ("B", "Jane Doe", 2)
    assert image.slide.subject == old.subject_key != keep.subject_key
    assert hers.reports.get().patient == old and not LookBack.objects.due()
    assert Case.objects.matching("doe").count() == 2
    assert client.get(url).status_code == 404


def test_every_table_that_names_a_patient_has_been_thought_of():
    """A merge moves the rows of a new table by itself. Check that this is right for it, then add it here."""
    relations = Patient._meta.get_fields(include_hidden=True)
    assert {field.related_model._meta.label for field in relations if field.is_relation} == {
        *(
            "cases.Alias",
            "cases.Case",
            "cases.Likeness",
            "history.PastResult",
            "hl7.Message",
            "reports.Report",
        ),
    }


@pytest.mark.parametrize(
    ("name", "born", "alike"),
    [
        ("DOE, Renee", BORN, True),
        ("Renée Marie Doe", BORN, True),
        ("Renée Doe-Smith", BORN, True),
        ("Rene Doe", BORN, True),
        ("Renée Doe", date(1980, 1, 2), True),
        ("Renée Doe", date(1990, 2, 1), False),
        ("Renée Smith", BORN, False),
        ("", BORN, False),
    ],
)
def test_likely_duplicates_are_pointed_out(client, add, make_case, name, born, alike):
    add("A", "Renée Doe")
    case = make_case(patient=add("B", name, born))
    for url in (case.get_absolute_url(), case.patient.get_absolute_url(), "/patients/duplicates/"):
        assert ("/merge/" in client.get(url).text.replace(f'{case.patient_id}/merge/"', "")) == alike
    assert client.get("/api/v1/duplicates/").json()["count"] == alike
    assert ("May have a second record" in client.get(f"/cases/{case.pk}/review/").text) == alike


def test_the_warning_ends_with_a_correction_or_an_admins_word(client, add):
    a, b, c = add("A"), add("B"), add("C")
    assert client.get("/patients/").text.count("Same name") == 3

    client.patch(f"/api/v1/patients/{c.pk}/", {"name": "Ann Lee"})
    client.post(f"/patients/{a.pk}/not/{b.pk}/")
    client.patch(f"/api/v1/patients/{a.pk}/", {"name": "DOE, Jane"})

    assert client.get("/api/v1/duplicates/").json()["count"] == 0
    assert "may be the same" not in client.get(a.get_absolute_url()).text
    assert client.get("/patients/").text.count("Same name") == 2
