"""From known results to a signed study, on stored features."""

from dataclasses import asdict, replace
from datetime import timedelta

import numpy as np
import pytest
from django.core.management import call_command
from django.utils import timezone

from annotations.analysis import versions
from annotations.analysis.findings import add_predictions, show
from annotations.learning.case_gate import compare_cases
from annotations.learning.splits import keep_split
from annotations.models import Analysis, Cell, ModelVersion, Review, Study, TrainingRun
from diagnosis.cases.known import decide
from diagnosis.evaluation.validation import validate
from portal.accessioning.moving import slide_of
from portal.accessioning.ranking import refresh_rank
from portal.accounts.models import Lab
from portal.cases.models import Case, RefusedFile
from portal.learning.known_results import known_results
from portal.reports.models import Draw, LookBack
from tests.archives import lab_cases, mixed
from tests.desk import blindfold, file_image
from tests.factories import make_finding, make_image, png
from tests.portal.reports.bench import HSIL, LSIL, NILM, add_field, fix_the_draw, pages_of, take


@pytest.fixture
def store(make_case):
    """Files made-up cases as the live model would have analysed them."""

    def store(cases, side=None, state="archive"):
        live, stored = versions.live_version(), []
        for known in cases:
            case = make_case(state=state, known_result=known.result if state == "archive" else "")
            if side:
                keep_split(case.patient.subject_key, side)
            _, bags, predictions = decide(versions.load(live), known)
            for cells, bag, said in zip(known.images, bags, predictions, strict=True):
                image = make_image(slide_of(case, ""), model=live, data=png(320, 120))
                Analysis.objects.filter(image=image).update(bag=asdict(bag))
                made = Cell.objects.bulk_create(Cell(image=image, x=x, y=y) for x, y in cells.points)
                found = {
                    cell: replace(
                        make_finding(cell.x, cell.y, str(label), score, features=row), cell_probability=0.99
                    )
                    for cell, label, score, row in zip(
                        made, said.labels, said.abnormal, cells.features, strict=True
                    )
                }
                show(add_predictions(found, live, 0.25, image.analysis))
            refresh_rank(case)
            case.refresh_from_db()
            stored.append(case)
        return stored

    return store


@pytest.fixture
def api(client_for, pathologist):
    return client_for(pathologist)


@pytest.fixture
def train(api, run_tasks):
    def train(kind="refit", **fields):
        with run_tasks():
            started = api.post("/api/v1/training-runs/", {"kind": kind, **fields}).json()
        return api.get(f"/api/v1/training-runs/{started['id']}/").json() if "id" in started else started

    return train


def test_an_archive_gives_a_model_that_passes_and_a_study_that_validates_it(store, train, api, pathologist):
    store(lab_cases(mixed(), fields=3), "training")
    *_, normal = lab_cases(mixed(), seed=1, fields=3)
    [miss] = store([replace(normal, result="ASC-US")], "validation")
    store(lab_cases(mixed(3, 3, 8), seed=1, fields=3), "validation")
    run = train()
    assert (run["verdict"], run["comparison"]["cautions"]) == (
        "needs_reason",
        ["It calls 1 low-grade case NILM that the live model held for a reader."],
    )
    assert not Review.objects.exists() and not Cell.objects.exclude(label="").exists()

    url = f"/api/v1/studies/{run['study']}/"
    figures = api.get(url).json()["figures"]
    assert (figures["cases"], figures["misses"]) == (15, [miss.pk]) and figures["normal_cleared"] >= 0.5
    assert f'href="/cases/{miss.pk}/review/"' in api.get(f"/models/studies/{run['study']}/").text
    assert api.get(f"{url}pdf/").status_code == 404
    assert api.post(f"{url}sign/", {"comment": "{nb} Δεκτό"}).json()["signed_by"] == str(pathologist)
    assert api.post(f"{url}sign/").status_code == 409
    [text] = pages_of(b"".join(api.get(f"{url}pdf/").streaming_content))
    assert [
        words
        for words in (miss.accession, "missed 1 of 7", "{nb}", "Δεκτό", figures["model"], str(pathologist))
        if words not in text
    ] == []
    assert list(ModelVersion.objects.filter(validated=True).values_list("pk", flat=True)) == [
        run["candidate"]
    ]
    call_command("verify")

    wary = train(miss_rate=0.01)
    assert api.get(f"/api/v1/studies/{wary['study']}/").json()["figures"]["miss_rate"] == 0.01
    assert not ModelVersion.objects.get(pk=wary["candidate"]).validated


def test_a_candidate_that_clears_a_high_grade_case_is_blocked(store, train, api):
    store(lab_cases(mixed(), fields=3), "training")
    store([replace(lab_cases(["NILM"], seed=2)[0], result="HSIL")], "validation")
    run = train()
    assert run["verdict"] == "blocked" and "1 high-grade case NILM" in run["obstacle"]
    assert api.post(f"/api/v1/training-runs/{run['id']}/promote/", {"reason": "Please"}).status_code == 400


@pytest.mark.parametrize("fault", ["negatives alone", "shuffled"])
def test_a_bad_archive_gives_no_model(store, train, fault):
    cases = lab_cases(mixed() if fault == "shuffled" else mixed(0, 0, 20), fields=2)
    results = np.random.default_rng(0).permutation([case.result for case in cases]).tolist()
    store([replace(case, result=result) for case, result in zip(cases, results, strict=True)], "training")
    run = train()
    assert (run["status"], run["candidate"], ModelVersion.objects.count()) == ("failed", None, 1)
    assert "safe thresholds stay" in run["reason"]


def test_the_gate_blocks_a_model_that_clears_everything_even_with_no_high_grade_case(db):
    model, cases = versions.load(versions.live_version()), lab_cases(mixed(0, 6, 6), fields=1)
    lax = replace(model, rule=replace(model.rule, clear=99, flag=99, sure=99, flagged_share=2))
    [objection] = compare_cases(validate(model, cases), validate(lax, cases), True)["objections"]
    assert "6 of 6 abnormal cases NILM" in objection


def test_pages_give_a_priority_until_the_live_model_s_study_is_signed(store, train, api, lis, client_for):
    [case] = store(lab_cases(["HSIL"], fields=2), state="open")
    assert "no validation case" in train("study")["detail"]
    store(lab_cases(mixed(1, 0, 0), seed=1, fields=1), "validation")
    assert (
        "both abnormal and normal"
        in api.post(f"/api/v1/studies/{train('study')['study']}/sign/").json()["detail"]
    )

    def shown():
        page = api.get("/").text
        answers = [
            api.get(f"/api/v1/{path}/").json()
            for path in (f"cases/{case.pk}", f"images/{case.images()[0].pk}")
        ]
        answers.append(api.get(f"/api/v1/cases/{case.pk}/gallery/").json()["case"])  # the review's header
        assert all(answer["suggestion"] for answer in answers)
        return {
            *(answer["validated"] for answer in answers),
            "Look first" not in page,
            "not validated here" not in page,
        }

    assert shown() == {False} and f"{case.suggestion}?" not in api.get("/").text
    flagged = api.get("/?suggestion=flagged").text
    assert case.accession in flagged and "High grade" not in flagged and ">Suggestion" not in flagged
    store(lab_cases(["NILM"], seed=2, fields=1), "validation")
    api.post(f"/api/v1/studies/{train('study')['study']}/sign/")
    assert shown() == {True} and f"{case.suggestion}?" in api.get("/").text
    assert client_for(lis).get(f"/api/v1/cases/{case.pk}/").json()["reason"] is None


def test_a_study_hides_a_case_that_its_reader_must_read_blind(
    store, train, api, pathologist, second_pathologist
):
    [case, _] = store(lab_cases(["HSIL", "NILM"], fields=1), "validation")
    study = train("study")["study"]
    blindfold(pathologist, case, second_pathologist)
    assert (
        case.accession
        not in api.get(f"/models/studies/{study}/").text + api.get(f"/api/v1/studies/{study}/").text
    )


def test_a_picture_that_taught_a_model_never_validates_one(make_case, train):
    data, cases = png(), [make_case(state="archive", known_result="NILM") for _ in range(3)]
    for case, side, picture in zip(
        cases, ("training", "validation", "validation"), (data, data, png()), strict=True
    ):
        keep_split(case.patient.subject_key, side)
        file_image(case, data=picture, status="not_assessable")
    train("study")
    assert [row["case"] for row in Study.objects.get().figures["rows"]] == [str(cases[2].pk)]


def test_amendments_and_look_backs_correct_a_case_s_label(make_case, pathologist, api):
    def label():
        return {known.reference: known.result for known in known_results()}.get(case.pk)

    case = make_case(received_at=timezone.now() - timedelta(400))
    add_field(case)
    refresh_rank(case)
    assert label() is None
    take(pathologist, case, "sign", NILM)
    assert label() == "NILM"
    take(pathologist, make_case(patient=case.patient), "sign", HSIL)
    closed = api.post(
        f"/api/v1/look-backs/{LookBack.objects.get().pk}/close/", {"outcome": "abnormal", "note": "Seen"}
    )
    assert (closed.status_code, label()) == (200, "abnormal")
    take(pathologist, case, "uphold", NILM, reason="It stands.")
    assert label() is None
    take(pathologist, case, "amend", LSIL, reason="Seen after all.")
    assert label() == "LSIL"


def test_signed_cases_teach_as_an_archive_does(store, train, pathologist, monkeypatch):
    monkeypatch.setattr("portal.reports.freezing.render_pdf", lambda *_: b"%PDF")
    cases = lab_cases(mixed(), fields=3)
    for case, known in zip(store(cases, "training", "open"), cases, strict=True):
        take(pathologist, case, "sign", {"NILM": NILM, "LSIL": LSIL, "HSIL": HSIL}[known.result])
    run = TrainingRun.objects.get(pk=train()["id"])
    assert run.candidate.card["results"]["cases"] == {"HSIL": 4, "LSIL": 4, "NILM": 12}
    assert "only 0 abnormal and 0 normal validation cases" in run.comparison["cautions"][0]


def test_a_device_that_drifts_is_named(make_case, pathologist, api, monkeypatch):
    monkeypatch.setattr("portal.reports.freezing.render_pdf", lambda *_: b"%PDF")
    live = versions.live_version()
    for device, said, findings in (
        [("Old", "NILM", NILM)] * 8 + [("New", "LSIL", NILM)] * 6 + [("Old", "NILM", HSIL)]
    ):
        file_image(case := make_case(), suggestion=said, model=live, device=device)
        take(pathologist, case, "sign", findings)
    tracking = api.get("/api/v1/tracking/").json()
    assert [(row["cleared"], row["normal"], row["missed"]) for row in tracking["months"]] == [(8, 14, 1)]
    assert [row["warnings"] for row in tracking["devices"]] == [
        ["New: it cleared 0 of 6 normal cases, fewer than usual."],
        ["Old: it suggested NILM for 1 of the cases signed as high grade."],
    ]
    assert "New: it cleared 0 of 6" in api.get("/models/").text


def test_the_model_draws_the_highest_negatives_up_to_the_lab_s_share(
    make_case, cytotech, rescreener, pathologist, api, monkeypatch
):
    monkeypatch.setattr("portal.reports.freezing.render_pdf", lambda *_: b"%PDF")
    fix_the_draw(monkeypatch, drawn=False)

    def release(score, percent=25):
        Lab.objects.update_or_create(pk=1, defaults={"model_draw_percent": percent})
        file_image(case := make_case(), abnormal=score)
        take(cytotech, case, "release")
        return Draw.objects.get(case=case).ground

    grounds = [release(score) for score in (0.1, 0.2, 0.1, 0.05, 0.9, 0.95, 0.1, 0.97)]
    assert grounds == ["", "", "", "", "model", "", "", "model"]
    assert release(0.99, percent=0) == ""
    fix_the_draw(monkeypatch, drawn=True)
    assert release(0.99, percent=100) == "random"
    found, _, agreed = Case.objects.filter(state="rescreen").order_by("id")
    take(rescreener, found, "rescreen", LSIL)
    take(pathologist, found, "sign", LSIL)
    take(rescreener, agreed, "rescreen")
    draws = {
        draw["name"]: (draw["rescreened"], draw["upgraded"])
        for draw in api.get("/api/v1/dashboard/").json()["draws"]
    }
    assert draws == {"Random": (1, 0), "High risk": (0, 0), "Ranked highest by the model": (1, 1)}


def test_a_study_cannot_be_signed_once_a_result_in_it_is_corrected(store, train, api):
    _, normal = store(lab_cases(["HSIL", "NILM"], fields=1), "validation")
    outdated = train("study")["study"]
    Case.objects.filter(pk=normal.pk).update(known_result="LSIL")
    assert "has changed since" in api.post(f"/api/v1/studies/{outdated}/sign/").json()["detail"]
    assert not ModelVersion.objects.filter(validated=True).exists()


def test_a_study_shows_its_figures_against_histology(store, train, api):
    lesion, _ = store(lab_cases(["HSIL", "NILM"], fields=1), "validation")
    Case.objects.filter(pk=lesion.pk).update(histology="CIN 3")
    study = train("study")["study"]
    assert "CIN 2 or worse, not called NILM" in api.get(f"/models/studies/{study}/").text
    assert api.post(f"/api/v1/studies/{study}/sign/").json()["figures"]["against_histology"]["cases"] == 1
    assert "With histology as the truth" in pages_of(api.get(f"/api/v1/studies/{study}/pdf/").getvalue())[0]


def test_a_case_that_was_never_judged_is_studied_but_proves_nothing(store, train, make_case):
    store(lab_cases(["HSIL", "NILM"], fields=1), "validation")
    unread = make_case(state="archive", known_result="HSIL")
    keep_split(unread.patient.subject_key, "validation")
    RefusedFile.objects.create(case=unread, name="cut-short.png", reason="It is damaged.")
    train("study")
    figures = Study.objects.get().figures
    assert (figures["cases"], figures["miss_rate_bound"]) == (3, 0.95)
    assert "leaves out 1 whose files" in figures["in_words"]


def test_an_archive_result_is_part_of_her_history(make_case, api, cytotech, monkeypatch):
    fix_the_draw(monkeypatch, drawn=False)
    old = make_case(state="archive", known_result="ASC-H")
    file_image(new := make_case(patient=old.patient))
    for url in (old.get_absolute_url(), old.patient.get_absolute_url()):
        assert "ASC-H" in api.get(url).text
    assert f'{old.get_absolute_url()}">Earlier: ASC-H, archive' in api.get(f"/cases/{new.pk}/review/").text
    take(cytotech, new, "release")
    assert Draw.objects.get(case=new).ground == Draw.Ground.HIGH_RISK
