import io
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from PIL import Image as Pillow

from annotations.models import Image, Subject
from diagnosis.datasets.drawn import draw_field
from portal.cases.models import Case
from portal.cases.patients import Patient
from portal.celery import SLIDES, app
from portal.intake import tasks
from tests.factories import png
from tests.portal.reports.bench import attempt

TABLE = "accession,result,patient_id\nOLD-1,negative,7\nOLD-2,ASCUS,\nOLD-3,perhaps,9"


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(f"old/{name}", data)
    return SimpleUploadedFile("old.zip", buffer.getvalue())


def field(seed, zoom=1.0):
    picture = Pillow.fromarray(draw_field(seed, normal=8).pixels)
    width, height = picture.size
    picture.crop((0, 0, int(width / zoom), int(height / zoom))).resize(picture.size).save(
        file := io.BytesIO(), "JPEG", quality=95
    )
    return file.getvalue()


@pytest.fixture
def files():
    return {
        "results.csv": TABLE,
        "OLD-1/a.png": png(),
        "OLD-1/b.png": b"cut short",
        "OLD-2/a.png": png(),
        "OLD-3/a.png": png(),
    }


@pytest.fixture
def bring_in(client_for, admin):
    return lambda files, **fields: (
        client_for(admin).post("/api/v1/archive/", {"file": zipped(files), **fields}).json()
    )


def test_a_preview_stores_nothing_and_the_import_does_what_it_said(bring_in, files):
    preview = bring_in(files, preview=True)
    assert not (Case.objects.exists() or Patient.objects.exists() or Subject.objects.exists())
    done = bring_in(files)
    assert done["cases"] == preview["cases"] and done["results"] == {"NILM": 1, "ASC-US": 1}
    assert [bool(case["problems"]) for case in done["cases"]] == [False, False, True]
    assert [fault.split(":")[0] for fault in done["bad_files"]] == ["old/OLD-1/b.png"]
    assert sorted(Case.objects.values_list("accession", "known_result", "image_count")) == [
        ("OLD-1", "NILM", 1),
        ("OLD-2", "ASC-US", 1),
    ]


def test_importing_again_adds_what_is_missing_and_corrects_a_result(bring_in, files):
    bring_in(files)
    again = bring_in(files | {"results.csv": TABLE.replace("negative", "LSIL").replace("perhaps", "AGC")})
    assert [case["outcome"] for case in again["cases"]] == ["Corrected from NILM", "Already here", "New"]
    assert (Case.objects.get(accession="OLD-1").known_result, Image.objects.count()) == ("LSIL", 3)


def test_archive_cases_stay_out_of_the_lab_s_day(bring_in, files, client_for, pathologist, lis, admin):
    bring_in(files)
    client, case = client_for(pathologist), Case.objects.get(accession="OLD-2")
    for path in ("worklist/open", "worklist/all", "worklist/unassigned", "cases", "reports/feed"):
        assert (
            client_for(admin if "feed" not in path else lis).get(f"/api/v1/{path}/").json()["results"] == []
        )
    dashboard = client.get("/api/v1/dashboard/").json()
    assert (dashboard["backlog"], dashboard["lab"]["cases"]) == (0, 0)
    assert "No cases yet" in client.get("/").text
    assert attempt(pathologist, case, "sign").json()["code"] == "not_now"
    assert "Write report" not in client.get(f"/cases/{case.pk}/review/").text
    assert client.get("/api/v1/archive/progress/").json() == {"cases": 2, "images": 2, "waiting": 2}
    assert "still being analysed" in client.post("/api/v1/training-runs/", {"kind": "refit"}).json()["detail"]


def test_nothing_crosses_between_the_archive_and_the_worklist(
    bring_in, files, make_case, client_for, camera, lis, admin
):
    own = make_case(accession="old-2")
    assert "lab's own cases" in bring_in(files)["cases"][1]["problems"][0]
    old = {"accession": "OLD-1", "patient_id": "7"}
    answers = [
        client_for(camera).post("/api/v1/images/", old | {"file": SimpleUploadedFile("a", png())}),
        client_for(lis).post("/api/v1/cases/", old),
        client_for(admin).post(
            "/api/v1/images/",
            {
                "accession": "old-2",
                "patient_id": own.patient.identifier,
                "archive": True,
                "file": SimpleUploadedFile("a", png()),
            },
        ),
    ]
    assert {answer.json()["code"] for answer in answers} == {"archive_mismatch"}
    assert (
        client_for(camera)
        .post("/api/v1/images/", old | {"archive": True, "file": SimpleUploadedFile("a", png())})
        .status_code
        == 403
    )
    assert (own.images().count(), own.refused_files.count(), Image.objects.count()) == (0, 0, 1)


def test_patients_are_dealt_in_halves_and_keep_their_side(bring_in):
    rows = [f"C{n},{'HSIL' if n < 4 else 'NILM'},P{n}" for n in range(10)]
    files = {"results.csv": "\n".join(["accession,result,patient_id", *rows])} | {
        f"C{n}/a.png": png() for n in range(10)
    }
    bring_in(files)
    sides = dict(Subject.objects.values_list("key", "split"))
    proving = [
        case.known_result for case in Case.objects.all() if sides[case.patient.subject_key] == "validation"
    ]
    assert sorted(proving) == ["HSIL"] * 2 + ["NILM"] * 3
    assert "5 of these patients are on the other side" in bring_in(files, use="training")["notes"][0]
    assert dict(Subject.objects.values_list("key", "split")) == sides


def test_an_archive_never_holds_up_today_s_uploads(bring_in, files, monkeypatch):
    sent = []
    monkeypatch.setattr(tasks, "send", lambda task, pk: sent.append(task.name))
    bring_in(files)
    assert {app.amqp.router.route({}, name)["queue"].name for name in sent} == {SLIDES}


def test_the_command_analyses_a_case_at_one_scale_and_names_what_it_left_out(db, tmp_path, capsys):
    (tmp_path / "A").mkdir()
    for number, zoom in enumerate((1, 1.1, 1.2)):
        (tmp_path / "A" / f"{number}.jpg").write_bytes(field(number, zoom))
    (tmp_path / "results.csv").write_text("accession,result\nA,NILM\nB,NILM")
    with pytest.raises(CommandError, match="left out: 1"):
        call_command("import_archive", tmp_path)
    assert "B (line 3): No folder" in capsys.readouterr().out
    [(status, _, source)] = set(
        Image.objects.values_list("analysis__status", "microns_per_pixel", "scale_from")
    )
    assert (status, source) == ("assessed", "estimate")


def test_pictures_that_arrive_one_by_one_end_at_one_scale_for_each_objective(client_for, camera, run_tasks):
    for number, zoom in enumerate((1.3, 1, 1, 1.05, 2.6)):
        with run_tasks():
            sent = {"accession": "A", "patient_id": "1", "file": SimpleUploadedFile("a", field(number, zoom))}
            client_for(camera).post("/api/v1/images/", sent)
    *alike, other = Image.objects.values_list("microns_per_pixel", flat=True)
    assert len(set(alike)) == 1 and other < 0.6 * alike[0]
    assert (Image.objects.first().analyses.count(), Case.objects.get().queued_count) == (2, 0)
