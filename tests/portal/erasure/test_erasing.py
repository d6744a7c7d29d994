"""After an erasure, a search of every table and every file finds nothing of the patient."""

from datetime import date, timedelta

import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import IntegrityError, connection, transaction
from django.db.models import FileField
from django.utils import timezone

from annotations import storage
from annotations.analysis import versions
from annotations.errors import StorageDown
from annotations.learning import trial
from annotations.learning.runs import queue_run
from annotations.learning.snapshots import entries_of, take_snapshot
from annotations.learning.splits import keep_split
from annotations.models import Image, Slide, Snapshot, Study
from annotations.storage.cache import cached
from diagnosis.progress import quietly
from portal.accessioning.aside import set_aside
from portal.accessioning.merging import merge_patients
from portal.accessioning.moving import move_case, move_image
from portal.accessioning.orders import change_case, place_order
from portal.accessioning.patients import save_patient
from portal.accounts.models import User
from portal.audit.models import Event, Redaction
from portal.audit.trail import record
from portal.backups.verifying import verify_lab
from portal.cases.models import Case
from portal.cases.patients import Patient
from portal.cases.relations import keys_to
from portal.erasure import rows, tasks
from portal.erasure.models import Erasure
from portal.hl7.intake import receive
from portal.hl7.mllp import Frame
from portal.hl7.models import Message
from portal.hl7.outbox import is_misaddressed
from portal.hl7.peers import peer_at
from portal.learning import studies
from portal.learning.known_results import known_results
from portal.learning.models import Approval
from portal.reports.models import LookBack, Report
from tests import lis
from tests.desk import blindfold, file_image
from tests.factories import confirm, make_model, png
from tests.portal.erasure.searching import places_with
from tests.portal.forms import fill
from tests.portal.reports.bench import HSIL, LSIL, NILM, label, pages_of, take
from tests.portal.uploads import upload

DECIDED = {"reason": "Request 14", "decided_by": "The lab's director", "decision": "A court's order"}
HER = {"patient_id": "ZQ-771204", "name": "Zoë Quillfeather", "birth_date": date(1971, 3, 29)}


@pytest.fixture
def client(client_for, admin):
    return client_for(admin)


@pytest.fixture(autouse=True)
def _own_data_folder(settings, tmp_path):
    """Other tests leave their files behind."""
    settings.DATA_DIR, settings.MEDIA_ROOT = tmp_path, tmp_path / "files"


def erase(client, patient, **more):
    body = {"patient_id": patient.identifier, **DECIDED, **more}
    return client.post(f"/api/v1/patients/{patient.pk}/erasure/", body, format="json")


def order(admin, accession, **who):
    return place_order(admin, accession=accession, **(who or HER)).case


def study_that_misses(case, pathologist):
    """A signed one, whose PDF names the case."""
    model = versions.live_version()
    figures = trial.study(model, take_snapshot(known_results()), quietly)
    Study.objects.update(figures=figures | {"misses": [str(case.pk)]})
    study = Study.objects.get()
    return studies.sign_study(pathologist, study)


def test_nothing_of_her_is_left_and_everyone_else_is_whole(
    transactional_db, client, client_for, admin, pathologist, second_pathologist, cytotech, camera
):
    other = {"patient_id": "OK-555001", "name": "Olive Keeper"}
    bystander = order(admin, "KEEP-0001", **other)
    shared = file_image(bystander, ["NILM"], data=(same_bytes := png()))
    confirm(shared.cells.get())
    take(pathologist, bystander, "sign", NILM)

    # A second record under her maiden name, with a negative, and a first ID and accession that were mistyped.
    old = order(admin, "ZQX-TYPO-1", **HER | {"patient_id": "ZQ-TYPO-9", "name": "Zoë Maidenhair"})
    change_case(admin, old, accession="ZQX-0001", history="Wombatitis", order_number="ORD-ZQ-31")
    save_patient(admin, old.patient_id, identifier="ZQ-OLD-88")
    copy = file_image(old, ["NILM"], data=same_bytes, name="quillfeather-1.png")
    take(pathologist, old, "sign", NILM | {"comment": "Marmalade cells"})
    lesion = order(admin, "ZQX-0002")
    image = file_image(lesion, ["HSIL", "NILM"], name="quillfeather-2.png")
    label(pathologist, cell := image.cells.earliest("id"), "HSIL")
    take(pathologist, lesion, "sign", HSIL | {"key_cells": [cell.pk]})
    for case in (lesion, bystander):
        keep_split(case.patient.subject_key, "validation")
    keep_split(old.patient.subject_key, "validation")
    approval = study_that_misses(lesion, pathologist)
    keys = [lesion.patient.subject_key, old.patient.subject_key]
    her = merge_patients(admin, lesion.patient, old.patient, reason="Quillfeather married")
    her.past_results.create(
        test="histology", taken_on=date(2020, 1, 1), accession="BX-ZQ-5", text="Gooseberry"
    )
    assert LookBack.objects.due().exists()

    # Things that were misfiled, in both directions.
    misfiled = order(admin, "KEEP-0002")
    take(pathologist, misfiled, "sign", LSIL)
    move_case(admin, misfiled, **other, reason="It is not Zoë Quillfeather's")
    unfinished = order(admin, "ZQX-0003")
    move_image(admin, strayed := file_image(unfinished), to=misfiled, reason="Swapped")
    set_aside(admin, aside := file_image(unfinished, name="quillfeather-3.png"), reason="Blurred")
    taught = Slide.objects.create(subject=keys[1], imported=True)

    # HL7: an order, a result that waits for its own, one that is refused, and one that is past reading.
    peer, who = peer_at("127.0.0.1"), lis.pid("ZQ-771204", "Quillfeather^Zoë", "19710329")
    for text in (
        lis.order(accession="ZQX-0003", who=who),
        lis.result(accession="ZQX-0009", number="PL9", who=who),
        lis.order(accession="KEEP-0001", number="PL8", who=who),
        "MSH is missing, ZQ-OLD-88 Maidenhair",
        lis.order(accession="KEEP-0003", number="PL7", who=lis.pid("OK-555001", "Keeper^Olive", "")),
    ):
        receive(peer, Frame(text.encode()))
    assert list(Message.objects.order_by("id").values_list("status", flat=True)) == [
        *("filed", "waiting", "refused", "refused", "filed")
    ]

    # Work in hand, and files that never became images.
    blindfold(second_pathologist, unfinished, pathologist)
    unfinished.drafts.create(author=cytotech, findings={"comment": "Marmalade again"})
    upload(
        client_for(camera), b"no picture", "quillfeather-4.png", accession="ZQX-0003", patient_id="ZQ-771204"
    )
    details = {
        "accession": "ZQX-0004",
        "patient_id": "ZQ-771204",
        "name": "quillfeather-5.svs",
        "size": 10**6,
    }
    started = client.post("/api/v1/uploads/", details, format="json").json()
    piece = SimpleUploadedFile("piece", b"Quillfeather" * 6000)
    assert (
        client.post(f"/api/v1/uploads/{started['id']}/pieces/", {"offset": 0, "piece": piece}).status_code
        < 300
    )
    with cached(f"unpacked/{image.sha256}", lambda path: path.write_text("Quillfeather's label")):
        pass
    save_patient(admin, her.pk, training_opt_out=True)
    for url in (her.get_absolute_url(), lesion.get_absolute_url(), "/api/v1/reports/", "/dashboard/"):
        assert client.get(url).status_code == 200

    texts = [
        *(
            "Quillfeather",
            "Maidenhair",
            "Zoë",
            "ZQ-771204",
            "ZQ-OLD-88",
            "ZQ-TYPO-9",
            "1971-03-29",
            "19710329",
            "29 Mar 1971",
        ),
        *(
            "ZQX-",
            "ORD-ZQ-31",
            "BX-ZQ-5",
            "Wombatitis",
            "Marmalade",
            "Gooseberry",
            image.sha256,
            aside.sha256,
        ),
        *Report.objects.filter(patient=her).values_list("pdf_sha256", flat=True).exclude(case=misfiled),
    ]
    texts += [str(key) if connection.vendor == "postgresql" else key.hex for key in keys]
    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE")
    before = places_with(texts)
    assert {text for hits in before.values() for text in hits} == set(texts)
    assert f"file files/{approval.pdf}" in before
    events = list(Event.objects.order_by("id").values_list("at", "actor", "action"))

    answer = fill(client, f"/patients/{her.pk}/erase/", patient_id="ZQ-771204", **DECIDED)

    assert places_with(texts) == {}
    receipt = client.get(answer.url).text
    assert "Finished on" in receipt and "3 cases, 3 images, 2 signed reports and 1 result" in receipt
    assert "1 of her image files stays" in receipt and "named her by mistake" in receipt
    assert not Slide.objects.filter(pk=taught.pk).exists() and not Image.objects.filter(pk=copy.pk).exists()

    assert list(Event.objects.order_by("id").values_list("at", "actor", "action"))[: len(events)] == events
    assert not Event.objects.filter(patient_id__in=[her.pk, old.patient_id]).exists()
    assert not Event.objects.filter(case_id__in=[old.pk, lesion.pk, unfinished.pk]).exists()
    erased = Event.objects.get(action="patient.erased")
    assert erased.user == admin and erased.details.items() >= (DECIDED | {"inside_retention": True}).items()

    assert Message.objects.get().patient == bystander.patient
    assert is_misaddressed(Message(report=misfiled.reports.get()))
    assert set(Image.objects.all()) == {shared, strayed} and shared.read() == same_bytes
    assert Image.objects.get(pk=shared.pk).moved and not list(verify_lab())
    assert [entry.cell.image for entry in entries_of(Snapshot.objects.get())] == [shared]
    assert "An erased patient" in pages_of(misfiled.reports.get().pdf.read())[0]
    assert "has since been erased" in pages_of(Approval.objects.get().pdf.read())[0]
    assert (
        take(pathologist, misfiled, "amend", LSIL, reason="Misfiled").content["patient"]["name"]
        == "Olive Keeper"
    )
    reader = client_for(pathologist)
    for url in ("/", "/look-backs/", "/dashboard/", "/models/", f"/cases/{misfiled.pk}/review/"):
        assert reader.get(url).status_code == 200, url
    for url in ("/audit/", "/api/v1/audit/", "/erasures/", "/api/v1/reports/feed/"):
        assert client.get(url).status_code == 200, url


def test_it_takes_her_id_a_reason_and_inside_the_retention_period_a_decision(client, admin, pathologist):
    her = (case := order(admin, "ZQX-0001")).patient
    url, bare = f"/api/v1/patients/{her.pk}/erasure/", {"decided_by": "", "decision": " "}
    tab = client.get(f"/patients/{her.pk}/erase/")
    assert client.get(url).json()["kept_until"] is None and "recorded decision" not in tab.text
    file_image(case)
    assert client.get(url).json()["kept_until"][:4] == str(timezone.localdate().year + 5)
    take(pathologist, case, "sign", NILM)
    assert client.get(url).json()["kept_until"][:4] == str(timezone.localdate().year + 10)

    assert erase(client, her, **bare).json()["code"] == "retention"
    assert erase(client, her, patient_id="ZQ-771205").json()["code"] == "other_patient"
    assert erase(client, her, reason=" ").status_code == 400
    assert "leave out her name" in erase(client, her, decision="ZOË QUILLFEATHER asked").text
    stale = fill(client, f"/patients/{her.pk}/erase/", tab=tab, patient_id=her.identifier, **DECIDED)
    assert "has changed since you looked" in stale.text and "Request 14" in stale.text
    assert Report.objects.exists() and not Erasure.objects.exists()

    long_ago = timezone.now() - timedelta(days=3660)
    Report.objects.update(signed_at=long_ago)
    Case.objects.update(received_at=long_ago)
    assert erase(client, her, **bare).status_code == 201
    assert not Event.objects.get(action="patient.erased").details["inside_retention"]
    assert client.post(f"/patients/{her.pk}/erase/").url == Erasure.objects.get().get_absolute_url()


def test_it_names_the_models_and_backups_that_still_hold_her_and_stops_a_run(client, admin):
    cases = [order(admin, "ZQX-0001"), order(admin, "KEEP-0001", patient_id="Another")]
    for case in cases:
        keep_split(case.patient.subject_key, "training")
    confirm(file_image(cases[1], ["NILM"]).cells.get())
    before = make_model("before-her", snapshot=take_snapshot())
    confirm(file_image(cases[0], ["HSIL"]).cells.get())
    run = queue_run("refit")
    make_model("its-child", parent=make_model("with-her", snapshot=run.snapshot, parent=before))
    record("command line", "backup.made")

    backups, models, *_ = erase(client, cases[0].patient).json()["remains"]

    assert "Cytodesk knows of 1," in backups and ": with-her, its-child." in models
    run.refresh_from_db()
    assert run.status == "cancelled" and Snapshot.objects.get(pk=run.snapshot_id).sizes["training"] == 1
    assert take_snapshot() == before.snapshot


def test_it_ends_after_an_outage_spares_a_namesake_and_points_to_other_mentions(
    transactional_db, client, admin, monkeypatch
):
    image = file_image(case := order(admin, "ZQX-0001"))
    namesake = order(
        admin, "KEEP-0001", **HER | {"patient_id": "Another"}, history="Her sister is ZQ-771204."
    )

    def down(name):
        raise StorageDown

    with monkeypatch.context() as outage:
        outage.setattr(storage.backend(), "delete", down)
        erasure = erase(client, case.patient).json()
    assert "A worker has yet" in client.get(f"/erasures/{erasure['id']}/").text and image.read()

    tasks.sweep(at_start=True)

    done = Erasure.objects.get()
    assert done.finished_at and done.pending is None and not storage.backend().exists(str(image.file))
    assert done.remains[0].endswith(f"not hers: case record {namesake.pk} (clinical history).")
    trail = str(list(Event.objects.filter(patient_id=namesake.patient_id).values_list("details")))
    assert HER["name"] in trail and "Her sister is (erased)." in trail


def test_an_admin_who_reads_her_blind_learns_nothing(client, admin, pathologist, case):
    User.objects.filter(pk=admin.pk).update(is_pathologist=True)
    blindfold(admin, case, pathologist)
    urls = (f"/patients/{case.patient_id}/erase/", f"/api/v1/patients/{case.patient_id}/erasure/")
    assert {answer.status_code for answer in (*map(client.get, urls), erase(client, case.patient))} == {409}


def test_another_machine_empties_its_cache_once(client, admin):
    erase(client, order(admin, "ZQX-0001").patient)
    with cached("hers", lambda path: path.write_text("her slide")) as copy:
        tasks.empty_cache()
        assert copy.exists()
    tasks.empty_cache()
    assert not copy.exists()
    with cached("later", lambda path: path.write_text("another's slide")) as copy:
        pass
    tasks.empty_cache()
    assert copy.exists()


@pytest.mark.parametrize(
    ("permitted", "change"),
    [
        (False, {"details": {}}),
        (False, {"patient_id": None}),
        (True, {"actor": "Nobody"}),
        (True, {"case_id": 0}),
    ]
    + [(True, {"action": "case.opened"}), (True, {"user": None}), (True, None)],
)
def test_the_trail_still_refuses_every_other_change(admin, case, permitted, change):
    record(admin, "case.viewed", case, blind=False)
    if permitted:
        Redaction.objects.create()
    with pytest.raises(IntegrityError, match="only added"), transaction.atomic():
        Event.objects.update(**change) if change else Event.objects.all().delete()


# No key leads from these to a patient, so each is dealt with by name in portal/erasure.
BY_NAME = {
    *("annotations.Subject", "annotations.MergedSubject", "annotations.OptOut", "annotations.Snapshot"),
    *("annotations.SnapshotCase", "annotations.Study", "annotations.TrainingRun", "learning.Approval"),
    *("audit.Event", "audit.FormerIdentifier", "erasure.Erasure", "bench.UnfiledPicture"),
}
# What these hold of her is declared on the erasure's page.
DECLARED = {"annotations.ModelVersion"}
NO_PATIENTS_IN_APPS = {"accounts", "auth", "axes", "contenttypes", "server", "sessions", "status"}
NO_PATIENTS = {
    *("hl7.Peer", "learning.StoredOverview"),
    *("bench.Bench", "bench.Objective", "bench.Preferences", "reports.CannedComment"),
    *("annotations.LabLabel", "annotations.Promotion", "audit.Redaction", "history.Recommendation"),
    *("reports.FeedCounter", "reports.Namespace", "reports.Recount", "annotations.Traineeship"),
    *(
        "quality.Counting",
        "quality.Totals",
        "quality.SignedQualityReport",
        "workload.Limits",
        "workload.WorkDay",
    ),
}


def test_no_table_and_no_kind_of_file_is_forgotten():
    """A new table that points at a patient, a case or an image is erased by itself. List any other."""
    reached, waiting = set(), [Patient, Slide]
    while waiting:
        reached.add(table := waiting.pop())
        waiting += {key.model for key in keys_to(table)} - reached
    others = {table._meta.label for table in set(apps.get_models()) - reached}
    unexplained = {label for label in others if label.partition(".")[0] not in NO_PATIENTS_IN_APPS}
    assert unexplained == BY_NAME | DECLARED | NO_PATIENTS

    with_files = {
        table._meta.label: field.name
        for table in reached
        for field in table._meta.concrete_fields
        if isinstance(field, FileField) or field.name in ("file", "pdf", "path")
    }
    assert with_files.items() <= rows.FILES.items()
