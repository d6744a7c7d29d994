"""axe on every page of the site. The pages come from the table of who may, so none is left out."""

from urllib.parse import urlsplit

import pytest
from django.urls import reverse
from django.utils import timezone

from annotations.learning.splits import keep_split
from annotations.models import Study, TrainingRun
from portal.accessioning.aside import set_aside
from portal.accessioning.merging import merge_patients
from portal.accessioning.patients import save_patient
from portal.accounts.links import first_account_path, issue_password_link
from portal.accounts.roles import CONSOLE
from portal.bench.benches import add_bench
from portal.erasure.erasing import erase_patient
from portal.hl7.intake import receive
from portal.hl7.mllp import Frame
from portal.hl7.peers import peer_at
from portal.learning.retraining import start_training
from portal.reports.models import CannedComment
from portal.reports.past_results import record_histology
from portal.reports.recommendations import save_recommendation
from tests.browser import assert_accessible, log_in
from tests.cast import make_user
from tests.desk import file_image
from tests.factories import confirm
from tests.learning_lab import add_patient, add_reviewed_patients, remembered
from tests.portal.reports.bench import HSIL, NILM, take
from tests.portal.who_may import WHO_MAY

NOT_PAGES = {
    *(
        "healthz",
        "next-case",
        "after-signout",
        "dashboard",
        "dashboard-csv",
        "quality-pdf",
        "signed-quality-pdf",
    ),
    *("help", "watcher-script", "unfiled-preview"),
    *("image-thumbnail", "cell-tile", "viewer-tile", "key-cell"),
}
FOR_STRANGERS = {
    "login",
    "first-account",
    "set-password",
    "login-code",
    "hospital-login",
    "hospital-callback",
}
DIFFERENT_FOR_AN_ADMIN = {"worklist", "case"}
CASE_LIST = b"accession,patient id,name\nC-9001,T9001,Demo 1\n,T9002,Demo 2\n"


@pytest.fixture
def visit(page, live_server):
    def check(path, status=200):
        assert page.goto(live_server.url + path, wait_until="load").status == status, path
        if page.locator("#desk").count():
            page.wait_for_selector(".tile[aria-selected=true]")
        assert_accessible(page)
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, f"{path} overflows a phone"
        page.set_viewport_size({"width": 1366, "height": 768})

    return check


@pytest.fixture
def arguments(transactional_db, make_case, admin, cytotech, pathologist, camera):
    """A lab with something on every page, and the object that each page's address names."""
    negative = make_case()
    take(pathologist, negative, "sign", NILM)
    case = make_case(patient=negative.patient, hpv="positive", priority="urgent", assignee=pathologist)
    image = file_image(case, ["HSIL", "LSIL", "uncertain", "NILM"])
    file_image(case, status="not_assessable")
    file_image(case, status="failed")
    key_cell = confirm(image.cells.earliest("id"), reader=pathologist)
    confirm(image.cells.latest("id"), "unsure", cytotech)
    take(pathologist, case, "sign", HSIL | {"key_cells": [key_cell.pk]})
    held = file_image(make_case(patient_confirmed=False), held=True)
    add_reviewed_patients(3, "training")
    add_reviewed_patients(2, "validation", seed=1)
    add_patient(remembered(seed=2)("HSIL", 3), slide=held.slide)  # for the teaching queue
    for result in ("HSIL", "NILM"):
        old = make_case(state="archive", known_result=result)
        keep_split(old.patient.subject_key, "validation")
        file_image(old, status="not_assessable")
    run = start_training(pathologist, TrainingRun.Kind.REFIT)
    set_aside(admin, aside := file_image(held.slide.case_link.case), reason="Out of focus")
    merge_patients(admin, case.patient, save_patient(admin, None, identifier="Old"), reason="One person")
    twice = [save_patient(admin, None, identifier=spelt).pk for spelt in ("007", "7")]
    biopsy = record_histology(admin, case.patient, taken_on=timezone.localdate(), text="Cervicitis")
    receive(peer := peer_at("127.0.0.1"), Frame(b"MSH|^~\\&|LIS"))
    gone = save_patient(admin, None, identifier="Gone")
    objects = {
        erase_patient(admin, gone, patient_id="Gone", reason="Request 1"): ("erasure",),
        peer: ("hl7-peer",),
        peer.messages.get(): ("hl7-message",),
        held.slide.case_link.case: ("cancel-case",),
        record_histology(
            admin,
            save_patient(admin, None, identifier="Biopsied"),
            taken_on=timezone.localdate(),
            text="Atypia",
        ): ("grade-wording",),
        biopsy: ("grade-biopsy", "remove-past-result", "move-past-result"),
        save_recommendation(pathologist, None, result="HSIL", text="Colposcopy"): ("recommendation",),
        pathologist: ("work-log", "limits"),
        case.patient.aliases.get(): ("undo-merge",),
        aside: ("bring-image-back",),
        case: ("case", "edit-case", "move-case", "case-upload", "bench-case", "review", "case-report"),
        case.patient: ("patient", "edit-patient", "choose-duplicate", "erase-patient"),
        add_bench(admin): ("bench-settings",),
        CannedComment.objects.create(title="Repeat", text="Repeat in a year."): ("canned-comment",),
        held: ("move-image", "set-image-aside"),
        cytotech: ("user",),
        camera: ("device",),
        run: ("training-run",),
        Study.objects.latest("id"): ("study",),
    }
    named = {name: [target.pk] for target, names in objects.items() for name in names}
    named |= {"discrepancy": [case.pk], "follow-up-note": [case.pk], "add-biopsy": [case.patient_id]}
    named["help-page"] = ["docs/lab/reading.md"]
    return named | {"merge-patients": twice}


def test_every_page_as_the_role_that_uses_it(page, live_server, visit, arguments):
    pages = {
        name: methods["GET"]
        for name, methods in WHO_MAY.items()
        if "GET" in methods and name not in NOT_PAGES | FOR_STRANGERS
        if name == "api-docs" or not name.startswith("api-")
    }
    readers = [name for name, allowed in pages.items() if "pathologist" in allowed]
    admins = [name for name in pages if name not in readers or name in DIFFERENT_FOR_AN_ADMIN]
    for role, names in (("pathologist", readers), ("admin", admins)):
        log_in(page, live_server.url, role)
        for name in names:
            path = reverse(name, args=arguments.get(name))
            visit(path)
            assert urlsplit(page.url).path == path

    visit(reverse("settle"), status=403)
    page.goto(live_server.url + reverse("import-cases"))
    page.set_input_files("[type=file]", {"name": "cases.csv", "mimeType": "text/csv", "buffer": CASE_LIST})
    page.locator("main form button").first.click()
    page.wait_for_selector("text=C-9001")
    assert_accessible(page)


def test_the_pages_before_a_login(visit, transactional_db):
    visit(first_account_path())
    visit(reverse("login"))
    visit(issue_password_link(CONSOLE, make_user("cytotech")))
    visit(reverse("hospital-callback"), status=400)
    visit("/nowhere/", status=404)
