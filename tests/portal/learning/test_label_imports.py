"""Exports that come back after the lab has moved on, by the API, the command and the page."""

import importlib
import itertools
import re
from uuid import uuid4

import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from django.db import transaction
from playwright.sync_api import expect

from annotations.learning.snapshots import take_snapshot
from annotations.learning.splits import keep_split
from annotations.models import Cell, Image, Review, Snapshot
from annotations.review import reviewing
from annotations.review.agreement import agreement_by_device
from portal.accessioning import aside, moving
from portal.audit.models import Event
from portal.audit.trail import record
from portal.cases.models import Case
from portal.learning.training_data import LAYOUTS, export_case, export_snapshot
from tests.browser import assert_accessible, log_in
from tests.desk import blindfold, file_image, label
from tests.exports import noise, relabelled, unzip, without_revisions, zipped
from tests.factories import confirm, make_cell, make_model
from tests.portal.reports.bench import take

each_layout = pytest.mark.parametrize("layout", LAYOUTS)
each_age = pytest.mark.parametrize("age", [dict, without_revisions], ids=["today's", "first release's"])


@pytest.fixture
def cell(case, pathologist):
    """An LSIL cell, on an image that also has a NILM cell."""
    make_model(live=True)
    image = file_image(case, data=noise(0))
    confirm(make_cell(image, "NILM", x=30, y=440), reader=pathologist)
    return confirm(make_cell(image, "LSIL", x=300, y=220), reader=pathologist)


@pytest.fixture
def export(pathologist):
    return lambda layout, snapshot=None: unzip(
        b"".join(export_snapshot(pathologist, snapshot or take_snapshot(), layout))
    )


@pytest.fixture
def send(client_for, pathologist):
    def post(files, **options):
        file = SimpleUploadedFile("cells.zip", zipped(files).getvalue())
        return client_for(pathologist).post("/api/v1/label-imports/", {"file": file, **options})

    return post


def now(cell):
    cell.refresh_from_db()
    return cell.label if cell.state == "confirmed" else cell.state


def outcomes(response):
    assert response.status_code == 200, response.text
    return {name: count for name, count in response.json()["counts"].items() if count}


@each_layout
@each_age
@pytest.mark.parametrize("edit", ["LSIL", "NILM"])
def test_an_older_export_never_overrules_a_later_correction(
    layout, age, edit, cell, pathologist, export, send
):
    files = relabelled(age(export(layout)), "LSIL", edit)
    confirm(cell, "HSIL", pathologist)
    answer = send(files)
    assert (now(cell), answer.json()["labels"]) == ("HSIL", 0)
    assert outcomes(answer) == {"stale": 1, "unchanged": 1}


@each_layout
@each_age
def test_an_older_export_does_not_reopen_a_settled_cell_or_bring_back_an_undone_one(
    layout, age, cell, pathologist, second_pathologist, export, send
):
    action = uuid4()
    added = reviewing.add_cell(
        image=cell.image, x=500, y=99, label="SCC", reader=pathologist.pk, action=action
    )
    files = age(export(layout))
    reviewing.undo(undone=action, reader=pathologist.pk, action=uuid4())
    reviewing.settle(
        cell_id=cell.pk, revision=None, label="HSIL", reader=second_pathologist.pk, action=uuid4()
    )
    answer = send(files)
    assert (now(cell), now(added), Cell.objects.count()) == ("HSIL", "unreviewed", 3)
    assert outcomes(answer) == {"stale": 2, "unchanged": 1}


@each_layout
def test_an_earlier_snapshot_exported_today_is_as_old_as_its_labels(layout, cell, pathologist, export, send):
    snapshot = take_snapshot()
    confirm(cell, "HSIL", pathologist)
    send(export(layout, snapshot))
    assert now(cell) == "HSIL"


@each_layout
@each_age
def test_an_edit_is_applied_once_and_not_again_after_it_was_corrected_back(
    layout, age, cell, pathologist, export, send
):
    files = relabelled(age(export(layout)), "LSIL", "HSIL")
    first = send(files)
    assert (now(cell), Cell.objects.count()) == ("HSIL", 2)
    confirm(cell, "LSIL", pathologist)
    again = send(files)
    assert now(cell) == "LSIL"
    assert [outcomes(first), outcomes(again)] == [
        {"changed": 1, "unchanged": 1},
        {"stale": 1, "unchanged": 1},
    ]


@each_layout
def test_an_edit_of_a_fresh_export_may_return_to_an_earlier_label(layout, cell, pathologist, export, send):
    confirm(cell, "HSIL", pathologist)
    files = relabelled(export(layout), "HSIL", "LSIL")
    confirm(cell.image.cells.get(label="NILM"), "ASC-US", pathologist)
    assert outcomes(send(files)) == {"changed": 1, "stale": 1}
    assert now(cell) == "LSIL"


@each_age
@pytest.mark.parametrize("table", ["kept", "removed"])
@pytest.mark.parametrize(("old", "x"), [("LSIL", 300), ("NILM", 30)])
def test_a_crop_dragged_to_another_folder_relabels_its_cell(age, table, old, x, cell, export, send):
    files = {name.replace(f"{old}/", "SCC/"): data for name, data in age(export("folders")).items()}
    if table == "removed":
        del files["labels.csv"]
    answer = send(files)
    assert (now(Cell.objects.get(x=x)), Image.objects.count(), Cell.objects.count()) == ("SCC", 1, 2)
    assert outcomes(answer) == {"changed": 1, "unchanged": 1}


def test_a_crop_finds_its_cell_after_the_scale_was_corrected(cell, export, send):
    files = relabelled(export("folders"), "LSIL", "HSIL")
    Image.objects.update(microns_per_pixel=0.4)
    send(files)
    assert now(cell) == "HSIL"


def test_a_crop_that_was_retouched_is_skipped_and_not_called_already_here(cell, export, send):
    files = export("folders")
    files |= {name: noise(5, 386, 386) for name in files if name.startswith("LSIL/")}
    answer = send(files)
    assert (answer.json()["already_here"], Image.objects.count()) == (1, 1)
    assert "matches none of her images" in answer.json()["marks"][0]["reason"]


@each_layout
@each_age
@pytest.mark.parametrize("tables", [(), ("labels.csv", "images.csv")], ids=["whole", "without tables"])
def test_an_image_that_was_set_aside_stays_aside(layout, age, tables, cell, admin, export, send):
    files = {name: data for name, data in age(export(layout)).items() if name not in tables}
    aside.set_aside(admin, cell.image, reason="Another patient's")
    answer = send(relabelled(files, "LSIL", "HSIL"))
    assert (list(Image.objects.values_list("held", flat=True)), now(cell)) == ([True], "LSIL")
    assert outcomes(answer) == {"skipped": 2}


@each_layout
@pytest.mark.parametrize("what", ["image", "case"])
def test_a_moved_image_is_followed_and_never_lands_on_both_sides(
    layout, what, cell, case, make_case, admin, export, send
):
    other = make_case()
    keep_split(case.patient.subject_key, "validation")
    keep_split(other.patient.subject_key, "training")
    files = relabelled(without_revisions(export(layout)), "LSIL", "HSIL")
    if what == "image":
        moving.move_image(admin, cell.image, to=other, reason="Misfiled")
    else:
        moving.move_case(admin, case, patient_id=other.patient.identifier, reason="Misfiled")
    send(files)
    assert (take_snapshot().sizes, now(cell)) == ({"training": 2, "validation": 0}, "HSIL")


@pytest.mark.parametrize("layouts", list(itertools.permutations(LAYOUTS, 2)), ids="-".join)
@each_age
def test_two_layouts_of_one_snapshot_give_another_lab_each_cell_once(
    layouts, age, case, pathologist, export, send
):
    with transaction.atomic():
        for seed in (1, 2):
            said = {"image": file_image(case, data=noise(seed)), "reader": pathologist.pk}
            reviewing.add_cell(x=300, y=220, label="LSIL", action=uuid4(), **said)
            reviewing.add_cell(x=30, y=440, width=41, height=30, label="NILM", action=uuid4(), **said)
        reviewing.label_image(label="abnormal", action=uuid4(), **said)
        first, second = (age(export(layout)) for layout in layouts)
        transaction.set_rollback(True)
    assert not Snapshot.objects.exists()
    send(first)
    images, answer = Image.objects.count(), send(second)
    assert (Cell.objects.count(), Image.objects.count()) == (5, images)
    assert outcomes(answer) == {"unchanged": 5}
    assert outcomes(send(relabelled(second, "LSIL", "HSIL"))) == {"changed": 2, "unchanged": 3}
    assert outcomes(send(first)) == {"stale": 2, "unchanged": 3}
    assert sorted(map(now, Cell.objects.all())) == ["HSIL", "HSIL", "NILM", "NILM", "abnormal"]


@each_layout
def test_the_same_picture_in_two_of_a_patients_cases_keeps_each_ones_labels(
    layout, cell, case, make_case, pathologist, export, send
):
    image = file_image(make_case(patient=case.patient), data=noise(0))
    twin = confirm(make_cell(image, "ASC-H", x=300, y=220), reader=pathologist)
    send(relabelled(export(layout), "LSIL", "HSIL"))
    assert (now(cell), now(twin), Cell.objects.count()) == ("HSIL", "ASC-H", 3)


def test_an_imported_label_is_no_reading_blind_or_not(cell, export, send):
    send(relabelled(export("qupath"), "LSIL", "HSIL"))
    assert [(row["cells"], row["blind"]) for row in agreement_by_device()] == [(1, 0)]


def test_upgrading_tells_earlier_imports_from_blind_readings(
    cell, case, client_for, pathologist, second_pathologist
):
    confirm(cell, "HSIL", pathologist, suggestion_visible=False)
    record(pathologist, "labels.imported", case)
    blindfold(pathologist, case, asked_by=second_pathologist)
    assert label(client_for(pathologist), [make_cell(cell.image)], "NILM").status_code < 300
    importlib.import_module("portal.learning.migrations.0001_imported_labels").mark_imported(apps, None)
    assert list(Review.objects.values_list("kind", flat=True)) == [
        "opinion",
        "opinion",
        "imported",
        "opinion",
    ]
    assert [(row["cells"], row["blind"]) for row in agreement_by_device()] == [(2, 1)]


def test_a_change_to_a_signed_case_is_audited_and_brings_the_case_back(case, pathologist, send):
    cell = confirm(make_cell(file_image(case, data=noise(0)), x=300, y=220), reader=pathologist)
    take(pathologist, case, "sign")
    assert Case.objects.get().state == "signed"
    files = relabelled(unzip(b"".join(export_case(pathologist, case, "folders"))), "NILM", "HSIL")
    send(files)
    assert Case.objects.get().state == "attention"
    event = Event.objects.get(action="labels.imported", case_id=case.pk)
    assert (event.user, event.details["cells"]) == (pathologist, [cell.pk])
    assert event.details["changes"] == ["nucleus at (300, 220): NILM to HSIL"]


def test_a_colleagues_label_is_disputed_and_not_replaced(cell, second_pathologist, export, send):
    confirm(cell, "LSIL", second_pathologist)
    answer = send(relabelled(export("coco"), "LSIL", "NILM")).json()
    assert (now(cell), "goes to Settle" in answer["marks"][0]["reason"]) == ("disputed", True)


def test_a_blind_reader_learns_and_changes_nothing_through_an_import(
    cell, case, pathologist, second_pathologist, export, send
):
    files = relabelled(export("qupath"), "LSIL", "ASC-US")
    confirm(cell, "SCC", second_pathologist)
    blindfold(pathologist, case, asked_by=second_pathologist)
    answer = send(files)
    assert (Review.objects.count(), "SCC" in answer.text, outcomes(answer)) == (3, False, {"skipped": 2})


def test_the_api_previews_and_then_does_exactly_that_or_nothing(cell, pathologist, export, send):
    files = relabelled(export("coco"), "LSIL", "HSIL")
    preview = send(files, preview="true").json()
    assert (now(cell), Event.objects.filter(action="labels.imported").count()) == ("LSIL", 0)
    assert preview["marks"][0] == {
        "file": next(name for name in files if name.endswith(".png")),
        "outcome": "changed",
        "reason": "It replaces your LSIL.",
        "image": cell.image_id,
        "cell": cell.pk,
        "shape": "nucleus",
        "x": 300,
        "y": 220,
        "was": "LSIL",
        "label": "HSIL",
    }
    assert send(relabelled(files, "HSIL", "SCC"), plan=preview["plan"]).status_code == 409
    assert send(files, plan=preview["plan"]).json() == preview | {"applied": True}
    assert (send(files, plan=preview["plan"]).status_code, now(cell)) == (409, "HSIL")


def test_the_command_previews_and_then_does_exactly_that_or_nothing(
    cell, pathologist, export, tmp_path, capsys
):
    path = tmp_path / "cells.zip"
    path.write_bytes(zipped(relabelled(export("qupath"), "LSIL", "HSIL")).getvalue())
    call_command("import_labels", path, "--preview")
    printed = capsys.readouterr().out
    assert re.search(r"Changed: images/\w+.png, nucleus at \(300, 220\), HSIL", printed)
    assert now(cell) == "LSIL"
    confirm(cell, "SCC", pathologist)
    with pytest.raises(CommandError, match="changed after the preview"):
        call_command("import_labels", path, "--plan", printed.split()[-1])
    call_command("import_labels", path)
    assert ("Stale: images/" in capsys.readouterr().out, now(cell)) == (True, "SCC")


def test_an_unknown_column_is_left_out_only_once_that_has_been_seen(send):
    files = {"a/1.png": noise(1, 40, 30), "labels.csv": "file,label,Patient\na/1.png,HSIL,7"}
    refusal = send(files)
    assert (refusal.status_code, "patient in labels.csv" in refusal.text) == (400, True)
    preview = send(files, preview="true").json()
    assert (preview["unknown_columns"], Image.objects.count()) == (["patient in labels.csv"], 0)
    assert outcomes(send(files, plan=preview["plan"])) == {"new": 1}


def test_a_preview_can_be_confirmed_only_by_the_reader_who_saw_it(
    cell, client_for, pathologist, second_pathologist, export
):
    file = SimpleUploadedFile("a.zip", zipped(relabelled(export("coco"), "LSIL", "HSIL")).getvalue())
    seen = client_for(pathologist).post("/models/data/import/", {"file": file}).context["form"].initial
    confirmed = {"upload": seen["upload"], "plan": seen["plan"]}
    answer = client_for(second_pathologist).post("/models/data/import/", confirmed, follow=True)
    assert ("Choose the file again" in answer.text, now(cell)) == (True, "LSIL")


def test_the_page_shows_the_plan_and_shows_it_again_after_a_late_correction(
    page, live_server, cell, case, pathologist, export
):
    other = cell.image.cells.get(label="NILM")
    files = relabelled(relabelled(export("qupath"), "LSIL", "HSIL"), "NILM", "ASC-US")
    upload = zipped(files | {"<b>notes.txt": "hello"}).getvalue()
    log_in(page, live_server.url, "pathologist")
    page.goto(f"{live_server.url}/models/data/")
    page.get_by_label("Zip file").set_input_files({"name": "a.zip", "mimeType": "", "buffer": upload})
    page.get_by_role("button", name="import").click()
    page.wait_for_load_state()
    assert now(cell) == "LSIL"
    expect(page.get_by_role("region", name="Changed marks").get_by_text(case.accession)).to_have_count(2)
    expect(page.get_by_text("are left out: <b>notes.txt")).to_be_visible()

    confirm(other, "SCC", pathologist)
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_role("alert")).to_contain_text("Nothing was imported")
    expect(page.get_by_role("region", name="Stale marks")).to_contain_text("SCC")
    assert now(cell) == "LSIL"
    page.screenshot(path="/tmp/imports-preview.png")
    assert_accessible(page)
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_text("Changed: 1. Stale, and left as they are: 1.")).to_be_visible()
    assert (now(cell), now(other)) == ("HSIL", "SCC")


def test_the_page_takes_back_a_class_folder_export_of_400_cells(client_for, pathologist):
    crops = zipped({f"LSIL/{seed}.png": noise(seed, 300, 300) for seed in range(400)}).getvalue()
    assert len(crops) > 100_000_000
    given = {"file": SimpleUploadedFile("cells.zip", crops), "preview": True}
    assert client_for(pathologist).post("/api/v1/label-imports/", given).json()["labels"] == 400
