import io
from datetime import date, timedelta

import openpyxl
import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from playwright.sync_api import expect

from portal.accessioning.merging import merge_patients
from portal.accounts.roles import CONSOLE
from portal.cases.patients import Likeness, Patient
from portal.history.models import PastResult
from portal.quality.history.importing import import_history
from portal.refusals import Refused
from portal.reports.models import LookBack
from tests.browser import assert_accessible, log_in
from tests.portal.reports.bench import HSIL, client_of, fix_the_draw, take

pytestmark = [pytest.mark.django_db, pytest.mark.usefixtures("no_pdf")]

WIDE = """MRN,Name,DOB,Date,Accession,Pap,HPV,Genotype,Biopsy,Biopsy date
007,Zoë Demo,1980-02-03,2021-05-06,P-1,ASCUS,pos,"16, 31",CIN 2,2021-06-20
007,"DEMO, Zoë",,2022-05-06,,Negative,neg,,,
008,Demo Two,,2020-01-02,S-9,,,,Polyp,
008,Demo Two,,2020-01-02,S-9,,,,CIN 1,
"""
STORED = {
    ("007", "cytology", date(2021, 5, 6), "ASC-US"),
    ("007", "hpv", date(2021, 5, 6), "positive"),
    ("007", "histology", date(2021, 6, 20), "HSIL"),
    ("007", "cytology", date(2022, 5, 6), "NILM"),
    ("007", "hpv", date(2022, 5, 6), "negative"),
    ("008", "histology", date(2020, 1, 2), "LSIL"),
}


def load(text, **options):
    return import_history(CONSOLE, text.encode(), **options)


def stored():
    return sorted(PastResult.objects.values_list("patient__identifier", "test", "taken_on", "result"))


def test_twice_adds_nothing_and_a_correction_is_shown():
    assert (load(WIDE, preview=True).counts["new"], stored(), Patient.objects.count()) == (6, [], 0)
    assert (load(WIDE).counts["new_patients"], stored()) == (2, sorted(STORED))
    again = load(WIDE).counts
    assert (again["new"], again["corrected"], again["unchanged"], stored()) == (0, 0, 6, sorted(STORED))
    assert Patient.objects.matching("zoe").get().birth_date == date(1980, 2, 3)
    corrected = load(WIDE.replace("ASCUS", "LSIL"))
    assert (corrected.counts["corrected"], corrected.noted[0].notes[0]) == (1, "Corrects P-1: ASC-US → LSIL.")


def test_a_workbook_with_a_row_a_test(lis, client_for):
    book = openpyxl.Workbook()
    for row in (["Patient ID", "Date", "Test", "Result"], *([p, d, t, r] for p, t, d, r in STORED)):
        book.active.append(row)
    book.save(file := io.BytesIO())
    file.seek(0)
    assert client_for(lis).post("/api/v1/history/import/", {"file": file}).json()["imported"]
    assert stored() == sorted(STORED)


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("007,Someone Else,,2020-01-01,,NILM", "on record as Zoë Demo"),
        ("007,,1990-01-01,2020-01-01,,NILM", "on record as born"),
        ("7,Zoë Demo,,2020-01-01,,NILM", "looks like her ID"),
        ("007,,,1979-01-01,,NILM", "before her birth"),
        ("009,,,2099-01-01,,NILM", "future"),
        ("009,,,2020-02-30,,NILM", "not a date"),
        ("009,,,2020-01-01,,not HSIL", "not understood"),
        ("009,,,2020-01-01,,,", "no result"),
        ("009,,,2020-01-01,,,Negative for 16/18", "other high-risk types"),
        ("009,,,2020-01-01,,,low risk positive", "not one of"),
        ("009,,,2020-01-01,P-5,NILM\n010,,,2020-01-01,P-5,NILM", "another patient"),
        ("009,,,2020-01-01,,,negative,16", "Only a positive"),
        (",,,2020-01-01,,NILM", "Patient ID is missing"),
        ("009,,,2020-01-01,P-5,NILM\n009,,,2020-01-01,P-5,HSIL", "one accession"),
        (f"{'9' * 101},,,2020-01-01,,NILM", "100 characters"),
    ],
)
def test_a_row_with_a_problem_is_filed_nowhere(row, problem):
    refused = load(WIDE + row)
    assert (problem in refused.problems[0].problems[0], refused.imported, stored()) == (True, False, [])
    assert (load(WIDE + row, skip_problems=True).imported, stored()) == (True, sorted(STORED))


def test_an_old_id_leads_to_the_merged_patient_and_namesakes_are_noted(admin):
    load(WIDE)
    again = "MRN,Name,DOB,Date,Pap\nX1,Zoe Demo,1980-03-02,2022-05-06,Negative"
    assert (load(again).counts["possible_duplicates"], Likeness.objects.count()) == (1, 1)
    keep, duplicate = (Patient.objects.get(identifier=identifier) for identifier in ("007", "X1"))
    merge_patients(admin, keep, duplicate, reason="One person", despite_differences=True)
    counts = load("MRN,Date,Pap\nX1,2022-05-06,NILM\nX1,2023-05-06,NILM").counts
    assert (counts["new"], counts["unchanged"], counts["new_patients"]) == (1, 1, 0)
    assert len(client_of(admin).get(f"/api/v1/patients/{keep.pk}/history/").json()) == 6


@pytest.mark.parametrize(
    ("result", "shown", "state"),
    [
        ("LSIL,,", "LSIL", "rescreen"),
        (",positive,", "HPV positive", "rescreen"),
        (",,CIN 2", "Biopsy: HSIL", "rescreen"),
        (",,Some atypia", "Biopsy: “Some atypia”", "rescreen"),
        ("NILM,negative,Benign", "NILM", "signed"),
    ],
)
def test_the_header_and_the_draw_use_it(case, cytotech, client_for, monkeypatch, result, shown, state):
    fix_the_draw(monkeypatch, drawn=False)
    load(f"MRN,Date,Pap,HPV,Histology\n{case.patient.identifier},2020-01-01,{result}")
    assert f'#history">{shown}' in client_for(cytotech).get(f"/cases/{case.pk}/review/").text
    take(cytotech, case, "release")
    assert case.state == state


@pytest.mark.parametrize("history_first", [True, False])
def test_look_backs_use_it_whichever_comes_first(case, pathologist, client_for, history_first):
    days = [timezone.localdate() - timedelta(days=365 * years) for years in (2, 6)]
    sheet = "MRN,Date,Pap\n" + "".join(f"{case.patient.identifier},{day},NILM\n" for day in days)
    if history_first:
        load(sheet)
    take(pathologist, case, "sign", HSIL)
    load(sheet)
    look_back, client = LookBack.objects.get(), client_for(pathologist)
    assert look_back.past.taken_on == days[0]
    assert "from the imported history" in client.get("/look-backs/").text
    page = client.post(f"/look-backs/{look_back.pk}/", {"outcome": "abnormal", "note": "Seen"}, follow=True)
    assert "Amend it where it was" in page.text
    removal = client.post(f"/patients/history/{look_back.past_id}/remove/", {"reason": "Wrong"})
    assert "it must stay" in removal.text
    assert client.get("/api/v1/dashboard/").json()["lab"]["cases"] == 1


def test_a_long_history_takes_few_queries():
    rows = (
        f"P{n // 2},Demo {n // 2},{date(1950, 1, 1) + timedelta(n // 2)},202{n % 2}-01-01,NILM"
        for n in range(2000)
    )
    sheet = "\n".join(["MRN,Name,DOB,Date,Pap", *rows])
    for new in (2000, 0):
        with CaptureQueriesContext(connection) as queries:
            assert load(sheet).counts["new"] == new
        assert len(queries) < 100


def test_the_command(tmp_path, capsys):
    (file := tmp_path / "history.csv").write_text(f"{WIDE}009,,,soon,,NILM", encoding="utf-8")
    with pytest.raises(CommandError, match="Nothing was imported"):
        call_command("import_history", file)
    call_command("import_history", file, "--skip-problems")
    said = capsys.readouterr()
    assert ("6 new" in said.out, "Line 6: Date" in said.err, len(stored())) == (True, True, 6)


def test_the_page_asks_its_questions_and_keeps_the_file(page, live_server, admin):
    text = "MRN;Name;Date;Pap\n007;Růžena Dvořáková;03/04/2020;HSIL\n"
    log_in(page, live_server.url, "admin")
    page.goto(f"{live_server.url}/patients/history/import/")
    page.set_input_files("[type=file]", {"name": "a.csv", "mimeType": "", "buffer": text.encode("cp1250")})
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("row", name="Růžena Dvořáková").get_by_role("button").first.click()
    page.get_by_role("button", name="Day first").click()
    expect(page.get_by_text("3 Apr 2020: HSIL")).to_be_visible()
    assert_accessible(page)
    assert stored() == []
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_text("Imported. Results: 1 new")).to_be_visible()
    assert (stored(), Patient.objects.get().name) == (
        [("007", "cytology", date(2020, 4, 3), "HSIL")],
        "Růžena Dvořáková",
    )


@pytest.mark.parametrize(
    ("first", "second", "problem", "kept"),
    [
        ("1,2022-01-15,A,HSIL", "1,2025-01-15,A,NILM", "on record for 15 Jan 2022", "HSIL"),
        ("1,2022-01-15,A,HSIL", "1,2022-01-15,A,NILM", "never lowers", "HSIL"),
        ("1,2022-01-15,A,unsat", "1,2022-01-15,A,NILM", "never lowers", "unsatisfactory"),
        ("1,2022-01-15,A,,pos", "1,2022-01-15,A,,neg", "never lowers", "positive"),
        ("1,2022-01-15,A,,,CIN 3", "1,2022-01-15,A,,,benign", "", "HSIL"),
        ("1,2022-01-15,A,,,benign", "1,2022-01-15,A,,,CIN 3", "", "HSIL"),
        ("1,2022-01-15,A,,,CIN 3", "1,2022-01-15,A,,,see note", "graded already", "HSIL"),
        ("1,2022-01-15,A,HSIL", "2,2022-01-15,a,NILM", "another patient", "HSIL"),
    ],
)
def test_a_second_import_lowers_nothing(first, second, problem, kept):
    _, again = (
        load(f"MRN,Date,Accession,Pap,HPV,Biopsy\n{row}", skip_problems=True) for row in (first, second)
    )
    assert [problem in row.problems[0] for row in again.problems] == [True] * bool(problem)
    past = PastResult.objects.get()
    assert past.result == kept
    assert problem or set(past.text.splitlines()) == {"benign", "CIN 3"}


def test_a_row_must_agree_with_the_case_of_its_accession(make_case, pathologist):
    take(pathologist, case := make_case(accession="C-1", hpv="negative"), "sign")
    hers = f"{case.patient.identifier},2024-01-01,c-1"
    for row, problem in {
        "Other,2024-01-01,c-1,NILM": "another patient's case",
        f"{hers},,positive": "another HPV result",
        f"{hers},HSIL": "signed here with another result",
    }.items():
        assert problem in load(f"MRN,Date,Accession,Pap,HPV\n{row}").problems[0].problems[0]
    assert load(f"MRN,Date,Accession,Pap,HPV\n{hers},NILM,negative").imported


def test_common_spellings_are_read_and_no_result_is_ignored():
    spellings = {
        "Pap smear,ASC-US cannot exclude HSIL": "ASC-H",
        'Liquid-based cytology,"NILM, endometrial cells"': "NILM",
        "HPV DNA,HPV 16 positive": "positive",
        "hrHPV test,HR+": "positive",
        'HPV,"16 neg, 18 neg, other pos"': "positive",
        "HPV,HPV not detected": "negative",
        "Cervical biopsy,CIN 3": "HSIL",
        "HPV,invalid": None,
    }
    load("MRN,Date,Test,Result\n" + "".join(f"P{n},2020-01-01,{row}\n" for n, row in enumerate(spellings)))
    assert [result for *_, result in stored()] == list(filter(None, spellings.values()))
    assert PastResult.objects.get(patient__identifier="P2").text == "Genotype 16"
    assert load("MRN,Date,Test,Result\n1,2020-01-01,Skin biopsy,SCC").problems
    with pytest.raises(Refused, match=r"left out: HPV 16, Biopsy2\."):
        load("MRN,Date,Pap,HPV 16,Biopsy2,HPV date,Cytologist,History\n1,2020-01-01,NILM,pos,CIN 3")


def test_the_header_keeps_the_gravest_result(case, cytotech, client_for):
    rows = ["2019-01-01,LSIL,", "2020-01-01,,CIN 3", *(f"{year}-01-01,NILM," for year in range(2021, 2025))]
    load("MRN,Date,Pap,Biopsy\n" + "".join(f"{case.patient.identifier},{row}\n" for row in rows))
    page = client_for(cytotech).get(f"/cases/{case.pk}/review/")
    assert [one.day.year for one in page.context["earlier"].shown] == [2024, 2023, 2022]
    assert "Earlier: Biopsy: HSIL (CIN 2 or 3), Jan 2020" in page.text
    assert "2 more, <strong>1 abnormal" in page.text
