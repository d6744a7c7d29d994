import io
import re
from datetime import date, datetime, timedelta

import openpyxl
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext
from playwright.sync_api import expect

from portal.accessioning.case_list.columns import MAX_BYTES, MAX_ROWS
from portal.accessioning.case_list.importing import import_case_list
from portal.accessioning.orders import place_order
from portal.accounts.roles import CONSOLE
from portal.audit.models import Event
from portal.cases.models import Case
from portal.cases.patients import Patient
from portal.refusals import Refused
from tests.browser import log_in
from tests.portal.forms import shown

pytestmark = pytest.mark.django_db

CLEAN = """Accession,Patient ID,Name,Date of birth,HPV
A1,007,Test Zoë,1980-02-01,positive
A2,010,Test Two,1975-12-25,
"""
EXPECTED = [
    ("A1", "007", "Test Zoë", date(1980, 2, 1), "positive"),
    ("A2", "010", "Test Two", date(1975, 12, 25), ""),
]


def stored():
    columns = ("accession", "patient__identifier", "patient__name", "patient__birth_date", "hpv")
    return list(Case.objects.order_by("accession").values_list(*columns))


def load(data, **options):
    return import_case_list(
        CONSOLE, data.encode() if isinstance(data, str) else data, preview=False, **options
    )


def workbook(*rows, sheets=1):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    for _ in range(sheets):
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        for cell in sheet["B"]:
            cell.number_format = "000"
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def with_dates(first, second):
    return CLEAN.replace("1980-02-01", first).replace("1975-12-25", second)


HEADER = ["Accession", "Patient ID", "Name", "Date of birth", "HPV"]
SAVED_AS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "BOM and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "headers": CLEAN.replace("Accession,Patient ID", " ACCESSION NO. , patient_id "),
    "title and blank rows": "Monday's list, clinic 4\n\n,,,,\n" + CLEAN.replace("\n", "\n\n"),
    "spaces": CLEAN.replace(",", " ,\xa0"),
    "wrapped name": CLEAN.replace("Test Two", '"Test\nTwo"'),
    "protected zeros": CLEAN.replace("007", '="007"'),
    "day first": with_dates("01/02/1980", "25/12/1975"),
    "month first": with_dates("2/1/80", "12/25/75"),
    "month names": with_dates("1-Feb-80", '"December 25, 1975"'),
    "workbook": workbook(
        ["Monday's list"],
        HEADER,
        ["A1", 7, "Test Zoë", datetime(1980, 2, 1), "Positive"],
        [],
        ["A2", "010", "Test Two", "1975-12-25"],
    ),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_list_gives_the_same_cases_however_it_was_saved(form):
    assert load(SAVED_AS[form]).imported
    assert stored() == EXPECTED


def test_importing_twice_adds_nothing():
    load(CLEAN)
    assert load(CLEAN).counts == {"new": 0, "updated": 0, "unchanged": 2, "problem": 0}
    assert stored() == EXPECTED


def test_a_later_list_fills_in_a_result_and_says_so():
    load(CLEAN)
    [row] = load("Accession,MRN,HPV,Ward\nA2,010,neg,3").rows
    assert (row.outcome, row.notes) == ("updated", ["HPV: (empty) → negative"])


@pytest.mark.parametrize(
    ("order", "born"), [("day-first", date(1980, 2, 1)), ("month-first", date(1980, 1, 2))]
)
def test_dates_that_could_be_either_are_asked_about(client_for, admin, order, born):
    client, url = client_for(admin), "/cases/import/"
    file = SimpleUploadedFile("list.csv", with_dates("01/02/1980", "03/04/1975").encode())

    question = client.post(url, {"file": file})
    assert "01/02/1980 could be day-first or month-first" in question.text
    preview = client.post(url, {**shown(question), "date_order": order})
    assert "2 new" in preview.text and not Case.objects.exists()
    client.post(url, {**shown(preview), "confirm": "on"})

    assert stored()[0][3] == born


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        (",3,,,", "Accession is missing"),
        ("A3,1.23457E+11,,,", "lost digits"),
        ("A3,3,,1980-02-30,", "not a date"),
        ("A3,3,,1980-25-02,", "not a date"),
        ("A3,3,,May 1980,", "not a date"),
        ("A3,3,,29252,", "day number"),
        ("A3,3,Test\0,,", "control character"),
        ("A3,3,,2099-01-01,", "in the future"),
        ("A3,3,,,maybe", "not one of"),
        ("A3,3,Three, Test,,positive", "no header"),
        ("a1,3,,,", "Line 2 has the same accession"),
        ("A3,007,Someone Else,,", "on record as Test Zoë"),
        (f"A3,{'3' * 101},,,", "at most 100"),
    ],
)
def test_one_bad_row_is_named_and_nothing_is_imported(row, problem):
    result = load(CLEAN + row)

    assert [(row.line, row.outcome) for row in result.rows] == [(2, "new"), (3, "new"), (4, "problem")]
    assert problem in " ".join(result.rows[2].notes)
    assert not (result.imported or Patient.objects.exists() or Event.objects.exists())


REFUSED = {
    "empty": b"",
    "No header row": "A1,007\n",
    "no cases": "Accession,Patient ID\n",
    "Two columns": "Accession,MRN,Patient ID\nA1,1,2",
    "line 2 is never closed": CLEAN.replace("Test Zoë", '"Test Zoë'),
    "mixes day-first": with_dates("25/12/1975", "12/25/1975"),
    "dates and text": workbook(HEADER, ["A1", 1, "", datetime(1980, 1, 2)], ["A2", 2, "", "25/12/1975"]),
    "Several sheets": workbook(HEADER, ["A1", 1], sheets=2),
    "damaged": workbook(HEADER, ["A1", 1])[:900],
    "old or password": b"\xd0\xcf\x11\xe0" + bytes(100),
    "limit": bytes(MAX_BYTES + 1),
    "in parts": "Accession,MRN\n" + "A,1\n" * (MAX_ROWS + 1),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_file_that_cannot_be_trusted_is_refused_with_the_cause(cause):
    with pytest.raises(Refused, match=cause):
        load(REFUSED[cause])


def test_a_lis_imports_through_the_api_with_its_own_issuer(client_for, lis):
    lis.issuer = "North"
    lis.save()

    def post(text, **options):
        return client_for(lis).post(
            "/api/v1/cases/import/", {"file": SimpleUploadedFile("l", text.encode()), **options}
        )

    refused = post(CLEAN + "A3,,,,")
    assert (refused.status_code, refused.json()["rows"][2]["notes"]) == (400, ["Patient ID is missing."])
    assert post(CLEAN, preview=True).json()["counts"]["new"] == 2 and not Case.objects.exists()
    assert post(CLEAN).json()["imported"]
    assert set(Patient.objects.values_list("issuer", flat=True)) == {"North"}


def test_the_preview_shows_every_column_that_was_read(client_for, admin, cytotech):
    text = (
        "MRN,Accession,Received,High risk,Priority,Requester,Assignee,HPV\n"
        f"007,A1,2025-05-12,no,STAT,Ward 3,{cytotech.username},\n"
    )
    page = client_for(admin).post("/cases/import/", {"file": SimpleUploadedFile("list.csv", text.encode())})
    titles, [(_, values)] = page.context["result"].as_read
    assert dict(zip(titles, values, strict=True)) == {
        "Accession": "A1",
        "Patient ID": "007",
        "Requester": "Ward 3",
        "Received": "12 May 2025",
        "High risk": "No",
        "Priority": "Urgent",
        "Assignee": cytotech.name,
    }
    assert all(f">{words}<" in page.text for words in [*titles, *values])


@pytest.mark.parametrize("words", ["postmenopausal", "2 years ago", "March 2020", "ménopause", "绝经"])
def test_words_for_the_last_period_are_kept_in_the_history(words):
    result = load(f"Accession,Patient ID,LMP,History\nA1,1,{words},Bleeding\nA2,2,3 May 2025,\n")
    history = f"Bleeding\nLast period: {words}"
    assert result.as_read[1][0][1][result.as_read[0].index("History")] == history
    assert list(Case.objects.order_by("accession").values_list("last_period", "history")) == [
        (None, history),
        (date(2025, 5, 3), ""),
    ]


def test_words_for_the_last_period_join_a_known_history_once():
    load("Accession,Patient ID,History\nA1,1,CIN 3 in 2019\n")
    outcomes = [load("Accession,Patient ID,LMP\nA1,1,pregnant\n").rows[0].outcome for _ in range(2)]
    assert outcomes == ["updated", "unchanged"]
    assert Case.objects.get().history == "CIN 3 in 2019\nLast period: pregnant"


@pytest.mark.parametrize("mistake", ["31 Feb 2025", "2025-02-31", "45678", "#VALUE!"])
def test_a_mistyped_last_period_is_still_a_problem(mistake):
    result = load(f"Accession,Patient ID,LMP\nA1,1,{mistake}\n")
    assert not result.imported and result.rows[0].notes[0].startswith(f"Last period: “{mistake}”")


@pytest.mark.parametrize(
    "footer", ["Total,17,,,", "Total,,,,", "TOTAL: 2 cases", ",,Grand total,2,", "Totals,2"]
)
def test_a_row_of_totals_is_not_a_case(footer):
    assert load(f"{CLEAN}{footer}\n").imported
    assert stored() == EXPECTED


def test_a_patient_named_total_is_a_case():
    load("Name,Accession,Patient ID\nTotal,1,2\n")
    assert stored() == [("1", "2", "Total", None, "")]


def hpv_of(*results, history=""):
    rows = "".join(f"A{n},{n},{history},{result}\n" for n, result in enumerate(results))
    return load(f"Accession,Patient ID,History,HPV\n{rows}")


@pytest.mark.parametrize("minus", ["-", "–", "\u2212", "-ve", "(-)"])
@pytest.mark.parametrize(("plus", "history"), [("+", ""), ("+", "-"), ("+VE", ""), ("positive", "")])
def test_a_minus_for_hpv_is_negative(minus, plus, history):
    assert hpv_of(plus, minus, "", history=history).imported
    assert list(Case.objects.order_by("id").values_list("hpv", "history")) == [
        (result, "") for result in ("positive", "negative", "")
    ]


@pytest.mark.parametrize(("other", "history"), [("negative", ""), ("positive", "-")])
def test_a_dash_that_may_mean_no_result_is_not_called_negative(other, history):
    result = hpv_of(other, "-", history=history)
    assert not result.imported and "could mean negative or no result" in result.rows[1].notes[0]


def post_list(client, data, **options):
    return client.post("/api/v1/cases/import/", {"file": SimpleUploadedFile("list.csv", data), **options})


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("cp1252", "Zoë Müller"),
        ("cp1250", "Růžena Dvořáková"),
        ("mac_roman", "Hélène Bézier"),
        ("Windows-1251", "Анна Иванова"),
        ("cp932", "山田 花子"),
        ("utf-16-le", "Jane Doe"),
        ("utf-16-be", "Zoë Müller"),
    ],
)
def test_an_older_encoding_is_asked_about_with_the_names_in_view(client_for, lis, encoding, name):
    client, data = client_for(lis), f"Accession,Patient ID,Name\nA1,1,{name}\n".encode(encoding)

    question = post_list(client, data)

    assert (question.status_code, question.json()["code"]) == (400, "encoding_needed")
    assert not Patient.objects.exists()
    right = [c for c in question.json()["encodings"] if c["samples"] == ([] if name.isascii() else [name])]
    for chosen in (right[0]["encoding"], encoding):
        assert post_list(client, data, encoding=chosen).json()["imported"]
        assert Patient.objects.get().name == name


def test_a_chosen_encoding_never_garbles_unicode_and_must_fit_the_file(client_for, lis):
    client = client_for(lis)
    assert post_list(client, CLEAN.encode(), encoding="windows-1250").json()["imported"]
    assert stored() == EXPECTED
    czech = CLEAN.replace("Two", "Šťastná").encode("cp1250")
    assert "not in this encoding" in post_list(client, czech, encoding="windows-1252").json()["detail"]
    for unknown in ("rot13", "none", "a\0"):
        assert list(post_list(client, czech, encoding=unknown).json()["fields"]) == ["encoding"]


def test_a_long_list_is_asked_about_with_the_one_name_that_needs_it(client_for, lis):
    rows = "".join(f"A{n},{n},Zoë,{'x' * 100}\n" for n in range(MAX_ROWS - 1))
    data = f"Accession,MRN,Name,History\n{rows}B,B,Dvořák,\n".encode("cp1250")
    choices = post_list(client_for(lis), data).json()["encodings"]
    assert [choice["samples"] for choice in choices[:2]] == [["Zoë", "Dvoøák"], ["Zoë", "Dvořák"]]


def test_a_name_that_was_garbled_before_is_a_problem():
    assert "lost a letter" in load(CLEAN.replace("ë", "\ufffd")).rows[0].notes[0]


def test_the_admin_picks_the_spelling_and_can_think_again(page, live_server, admin):
    text = "Accession;Patient ID;Name;DOB\nC-1;007;Růžena Dvořáková;03/04/1980\n"
    log_in(page, live_server.url, "admin")
    page.goto(f"{live_server.url}/cases/import/")
    page.set_input_files("[type=file]", {"name": "a.csv", "mimeType": "", "buffer": text.encode("cp1250")})
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_role("heading", name="Which spelling is right?")).to_be_visible()

    for name, then in (("Rùžena Dvoøáková", "Choose another encoding"), ("Růžena Dvořáková", "Import")):
        page.get_by_role("row", name=name).get_by_role("button").first.click()
        page.get_by_role("button", name="Day first").click()
        expect(page.get_by_role("cell", name=name)).to_be_visible()
        page.get_by_role("button", name=then).click()

    expect(page.get_by_text("Imported: 1 new")).to_be_visible()
    assert stored() == [("C-1", "007", "Růžena Dvořáková", date(1980, 4, 3), "")]


def test_a_long_list_takes_few_queries_and_files_what_an_order_would():
    header = "Accession,MRN,Name,DOB,Requester,HPV,Collected\n"
    rows = [
        f"C-{n},P{n},Demo {n},{date(1950, 1, 1) + timedelta(n)},Clinic,+,2024-01-02\n" for n in range(1200)
    ]
    for outcome in ("new", "unchanged"):
        with CaptureQueriesContext(connection) as queries:
            assert load(header + "".join(rows)).counts[outcome] == 1200
        assert len(queries) < 120

    def as_stored(case):
        ignored = ("id", "patient_id", "received_at", "created_at", "subject_key", "revision", "_state")
        fields = {**vars(case.patient), **vars(case), "found": case.patient.search_text}
        trail = Event.objects.filter(case_id=case.pk).values_list("action", "details")
        return str([{name: fields[name] for name in sorted(fields) if name not in ignored}, list(trail)])

    order = {"name": "Demo 0", "birth_date": date(1950, 1, 1), "requester": "Clinic", "hpv": "positive"}
    bulk = Case.objects.get(accession="C-0")
    single = place_order(
        CONSOLE, accession="C-X", patient_id="PX", **order, collected_on=date(2024, 1, 2)
    ).case
    assert as_stored(bulk) == re.sub("(?i)(c-|p)x", r"\g<1>0", as_stored(Case.objects.get(pk=single.pk)))
