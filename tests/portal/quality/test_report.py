"""A half-year of fourteen cases, counted by hand."""

import csv
import html
import io
import re
from datetime import date, timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from annotations.models import ModelVersion, Promotion, Snapshot, Study
from portal.backups.files import stored_files
from portal.erasure.erasing import erase_patient
from portal.learning.models import Approval
from portal.quality.counting import catch_up
from portal.quality.discrepancies import discrepancies, record_cause, state_of
from portal.quality.history.importing import import_history
from portal.quality.models import Discrepancy, SignedQualityReport, Totals
from portal.reports.lookback import close_look_back
from portal.reports.models import LookBack, Report
from portal.reports.past_results import record_histology
from portal.reports.second_opinions import ask
from portal.workload.models import Screening, WorkDay
from tests.portal.reports.bench import (
    HSIL,
    LSIL,
    NILM,
    SCREENED,
    UNSATISFACTORY,
    client_of,
    correct,
    fix_the_draw,
    pages_of,
    take,
)

pytestmark = pytest.mark.usefixtures("no_pdf")

ASC_US, ASC_H = SCREENED | {"squamous": "ASC-US"}, SCREENED | {"squamous": "ASC-H"}
REJECTED = UNSATISFACTORY | {"adequacy": "rejected"}
HALF_YEAR = {"since": "2024-01-10", "until": "2024-06-30"}
# The screener's call, the rescreener's, the pathologist's, HPV, the day signed, days in the lab, the biopsy.
CASES = {
    "A": (NILM, None, None, "", (1, 10), 1, "CIN 3"),
    "B": (NILM, None, None, "negative", (1, 31), 1, None),
    "C": (NILM, NILM, None, "positive", (2, 1), 2, None),
    "D": (NILM, HSIL, HSIL, "positive", (2, 15), 2, "HSIL (CIN 2)"),
    "E": (ASC_US, None, ASC_US, "positive", (2, 29), 2, "CIN 1"),
    "F": (LSIL, None, ASC_US, "negative", (3, 1), 3, None),
    "G": (None, None, ASC_US, "positive", (3, 5), 3, None),
    "H": (None, None, ASC_US, "pending", (3, 9), 3, None),
    "I": (LSIL, None, LSIL, "", (4, 1), 4, None),
    "J": (ASC_H, None, HSIL, "", (4, 2), 4, "Chronic cervicitis"),
    "K": (None, None, HSIL, "", (5, 1), 5, "Squamous cell carcinoma"),
    "L": (None, None, HSIL, "", (5, 2), 6, "Insufficient tissue"),
    "M": (None, None, UNSATISFACTORY, "", (6, 1), 10, None),
    "N": (None, None, REJECTED, "", (6, 30), 20, None),
    "Before": (None, None, HSIL, "", (1, 9), 1, "CIN 3"),
    "After": (None, None, HSIL, "", (7, 1), 1, "CIN 3"),
}
HISTORY = b"Patient ID,Date,Cytology,HPV,Histology\nT0011,2022-03-01,NILM,,\nT0011,2023-03-01,NILM,,\n"
HISTORY += b"Elsewhere,2024-03-01,HSIL,positive,benign\n"


@pytest.fixture
def lab(make_case, backdate, admin, cytotech, rescreener, pathologist, monkeypatch):
    fix_the_draw(monkeypatch, drawn=False)
    cases = {}
    for name, (first, second, final, hpv, (month, day), days, biopsy) in CASES.items():
        cases[name] = case = make_case(accession=name, hpv=hpv)
        if first:
            take(cytotech, case, "release" if first is NILM else "refer", first)
        if second:
            take(rescreener, case, "rescreen", second)
        if final:
            take(pathologist, case, "sign", final)
        backdate(case, signed := date(2024, month, day), days)
        if biopsy:
            record_histology(admin, case.patient, taken_on=signed + timedelta(days=30), text=biopsy)
    import_history(admin, HISTORY)
    backdate(cases["K"], date(2024, 5, 1), 5)
    close_look_back(pathologist, LookBack.objects.first(), outcome="negative")
    seen = state_of(discrepancies(pathologist).get(case=cases["J"]))
    record_cause(pathologist, cases["J"], seen=seen, cause="biopsy_sampling")
    moment = Report.objects.get(case=cases["F"]).signed_at
    WorkDay.objects.update(day=date(2024, 3, 1), hours=2)
    Screening.objects.update(at=moment)

    blank = {"classes": [], "normal_ranges": {}, "card": {}, "files": {}}
    old, new = (ModelVersion.objects.create(name=name, **blank) for name in ("first", "second"))
    snapshot = Snapshot.objects.create(counts={}, patients={}, last_review=0)
    study = Study.objects.create(model=new, snapshot=snapshot, figures={"in_words": "It missed none of 60."})
    Approval.objects.create(study=study, signer=pathologist, signed_at=moment - timedelta(days=100))
    Promotion.objects.create(
        model=new, replaced=old, reader=pathologist.pk, reason="Better", created_at=moment
    )
    return cases


def figures_for(user, period=HALF_YEAR):
    return client_of(user).get("/api/v1/dashboard/", period).json()


def by_name(rows, *measures):
    found = {row["name"]: tuple(row[measure] for measure in measures) for row in rows}
    return {name: values if len(values) > 1 else values[0] for name, values in found.items() if any(values)}


def links_in(page):
    found = re.findall(r'href="(/quality/cases/[^"]+)">([^<]+)<', page)
    return {html.unescape(url): text for url, text in reversed(found)}


def listed(client, url):
    return "".join(sorted(row["case"].accession for row in client.get(url).context["rows"]))


def test_the_report_matches_a_count_by_hand(lab, admin, pathologist, cytotech, client_for):
    found = figures_for(admin)
    assert by_name(found["results"], "cases") == {
        **{"NILM": 3, "ASC-US": 4, "LSIL": 1, "HSIL": 4},
        **{"Unsatisfactory": 1, "Rejected": 1},
    }
    whole = found["lab"]
    assert (whole["cases"], whole["abnormal_percent"], whole["unsatisfactory_percent"]) == (14, 69.23, 7.69)
    assert (whole["asc"], whole["sil"], whole["asc_sil_ratio"]) == (4, 5, 0.8)
    assert by_name([found["hpv_in_asc_us"]], "cases", "of", "percent").popitem()[1] == (2, 3, 66.67)
    assert by_name(found["readers"], "cases", "abnormal", "asc", "sil", "agreed") == {
        "First Cytotechnologist": (8, 4, 2, 2, 5),
        "First Pathologist": (11, 9, 4, 5, 11),
    }
    calls = by_name(
        found["against_the_pathologist"], "reviewed", "same", "undercalled", "overcalled", "major"
    )
    assert calls == {"First Cytotechnologist": (5, 2, 2, 1, 1)}
    assert (whole["negatives"], whole["rescreened"], whole["upgraded"]) == (4, 2, 1)
    assert by_name(found["draws"], "rescreened", "upgraded") == {"High risk": (2, 1)}
    assert by_name(found["look_backs"], "cases") == {"Still to do": 1, "Still negative": 1}
    assert by_name(found["correlation"], "inadequate", "benign", "lsil", "hsil", "ais", "cancer") == {
        "NILM": (0, 0, 0, 1, 0, 0),
        "ASC-US": (0, 0, 1, 0, 0, 0),
        "HSIL": (1, 1, 0, 1, 0, 1),
    }
    assert by_name([found["hsil_predictive_value"]], "cases", "of").popitem()[1] == (2, 3)
    assert by_name(found["discrepancies"], "cases") == {
        "Cause not yet recorded": 1,
        "Sampling: the biopsy missed the lesion": 1,
    }
    # The log's days were all moved into the period, with those of the two cases outside it.
    assert by_name(found["workload"], "days", "slides", "slides_an_hour") == {
        "First Cytotechnologist": (1, 8, 4),
        "First Pathologist": (1, 8, 4),
        "Senior Cytotechnologist": (1, 2, 1),
    }
    assert (found["turnaround"]["median_days"], found["turnaround"]["p90_days"]) == (3, 8.8)
    assert by_name(found["turnaround_by_month"], "cases", "median_days") == {
        **{"Jan": (2, 1), "Feb": (3, 2), "Mar": (3, 3)},
        **{"Apr": (2, 4), "May": (2, 5.5), "Jun": (2, 15)},
    }
    assert by_name(found["model_changes"], "change", "reason", "study_signed_by", "study_found") == {
        "second": ("Promoted in place of first", "Better", "First Pathologist", "It missed none of 60.")
    }
    assert figures_for(admin, {"year": 2024})["lab"]["cases"] == 16
    assert figures_for(admin, {"since": "2024-02-01", "until": "2024-02-01"})["lab"]["cases"] == 1

    rows = list(csv.reader(io.StringIO(client_for(admin).get("/dashboard/figures.csv", HALF_YEAR).text)))
    assert ["correlation", "HSIL", "cancer", "1"] in [row[1:] for row in rows]

    client = client_for(pathologist)
    links = links_in(client.get("/quality/", HALF_YEAR).text)
    by = f"by%3A{cytotech.pk}%3A"
    for figure, accessions in {
        "HSIL": "DJKL",
        "asc%7Csil": "DEFGHIJKL",
        "ascus%3Apositive": "EG",
        f"{by}undercalled": "DJ",
        f"{by}major": "D",
        "draw%3Ahigh_risk%3Arescreened": "CD",
        "pair%3AHSIL%3Abenign": "J",
        "hsil%3Aconfirmed": "DK",
        "cause%3Aopen": "A",
        "look-backs%3Adue": "K",
        f"screened%3A{cytotech.pk}": "ABCDEFIJ",
    }.items():
        url = f"/quality/cases/?figure={figure}&since=2024-01-10&until=2024-06-30"
        assert (url in links, listed(client, url)) == (True, accessions), figure
    assert listed(client, "/quality/cases/?figure=cases&since=2024-02-01&until=2024-02-29") == "CDE"

    own = client_for(cytotech)
    assert "First Pathologist</th>" not in own.get("/quality/", HALF_YEAR).text
    assert own.get("/quality/cases/", HALF_YEAR | {"figure": f"by:{pathologist.pk}:cases"}).status_code == 404


def test_late_news_changes_the_count_and_a_signed_report_stays(lab, admin, pathologist, client_for):
    client, address = client_for(pathologist), "/quality/sign/?since=2024-01-10&until=2024-06-30"

    def form():
        return client.get("/quality/", HALF_YEAR).context["form"].initial | {"comment": "Retrain <all> staff"}

    stale = form()
    correct(admin, lab["H"], hpv="negative")
    take(pathologist, lab["A"], "amend", HSIL, reason="Seen on review")
    found = figures_for(admin)
    assert (found["hpv_in_asc_us"]["percent"], found["amended"], found["lab"]["sil"]) == (50, 1, 6)
    assert found["correlation"][1] == {**found["correlation"][1], "name": "NILM", "hsil": 1}

    refused = client.post(address, stale)
    assert (refused.status_code, "Retrain &lt;all&gt; staff" in refused.text) == (409, True)
    assert [client.post(address, form()).status_code for _ in range(2)] == [302, 302]
    signed = SignedQualityReport.objects.get()
    take(pathologist, lab["B"], "amend", LSIL, reason="Seen on review")
    pdf = client_for(admin).get(f"/quality/signed/{signed.pk}.pdf").getvalue()
    words = " ".join(" ".join(pages_of(pdf)).split())
    for said in (
        "10 Jan 2024 to 30 Jun 2024",
        "4 ASC, 6 SIL",
        "Retrain <all> staff",
        "It missed none of 60.",
    ):
        assert said in words
    assert ("Signed by First Pathologist" in words, "Test Patient" in words) == (True, False)
    assert signed.pdf.name in [file.name for file in stored_files(SignedQualityReport._meta.apps)]

    # An erased patient leaves the totals, with her biopsies, causes and look-backs. The work was still done.
    for name in "JK":
        her = lab[name].patient
        erase_patient(
            admin, her, patient_id=her.identifier, reason="Asked", decided_by="Court", decision="Order"
        )
    found = figures_for(admin)
    assert (found["lab"]["cases"], found["hsil_predictive_value"]["of"], found["workload"][0]["slides"]) == (
        12,
        1,
        8,
    )
    assert (Discrepancy.objects.count(), LookBack.objects.count()) == (0, 0)


def test_a_blind_reader_learns_nothing(lab, admin, pathologist, second_pathologist, client_for):
    case = lab["J"]
    signed = SignedQualityReport.objects.create(
        since=date(2024, 1, 1), until=date(2024, 12, 31), signer=pathologist, signed_at=timezone.now()
    )
    for one in (case, lab["K"], lab["L"]):
        ask(pathologist, one, second_pathologist.pk)
    second_pathologist.is_admin = True
    second_pathologist.save()
    client = client_for(second_pathologist)

    for path in ("/api/v1/dashboard/", "/dashboard/figures.csv", "/quality/report.pdf"):
        assert client.get(path, {"year": 2023}).status_code == 409, path
    for path in (
        "/quality/cases/?year=2024",
        "/quality/discrepancies/?explained",
        "/quality/follow-up/",
        "/look-backs/",
    ):
        page = client.get(path)
        assert ("page_obj" in page.context, [count for *_, count in page.context["tabs"] if count]) == (
            False,
            [],
        )
        assert client_for(pathologist).get(path).context["page_obj"], path
    assert "withheld" in client.get("/quality/").text
    biopsy = case.patient.past_results.get()
    for path in (
        f"/quality/discrepancies/{case.pk}/",
        f"/quality/follow-up/{case.pk}/",
        f"/patients/history/{biopsy.pk}/grade/",
    ):
        assert client.get(path).status_code == 404, path
    for path in (
        case.patient.get_absolute_url(),
        f"/cases/{case.pk}/review/",
        f"/api/v1/patients/{case.patient_id}/history/",
        f"/audit/?search={case.patient.identifier}",
    ):
        told = [re.search("(?i)benign", one.get(path).text) for one in (client, client_for(admin))]
        assert (bool(told[0]), bool(told[1])) == (False, True), path
    assert client.get(f"/quality/signed/{signed.pk}.pdf").status_code == 409
    assert client.post("/quality/sign/?year=2024", {"seen": "any"}).status_code == 409


def test_the_page_reads_totals_and_no_signed_case(make_case, backdate, pathologist, client_for):
    client, counts = client_for(pathologist), []
    for month in (1, 2):
        for day in range(1, month * 2):
            take(pathologist, case := make_case(), "sign", LSIL)
            backdate(case, date(2024, month, day))
        client.get("/quality/?year=2024")
        with CaptureQueriesContext(connection) as queries:
            assert client.get("/quality/?year=2024").context["figures"].lab.sil == month**2
        counts.append(len(queries))
        assert not [
            one for one in queries if re.match('SELECT [^(]* FROM "reports_(report|opinion)"', one["sql"])
        ]
    assert counts[0] == counts[1]


def test_a_new_time_zone_moves_cases_to_its_own_days(case, backdate, pathologist, settings):
    take(pathologist, case, "sign")
    backdate(case, date(2023, 12, 31))
    assert figures_for(pathologist, {"year": 2023})["lab"]["cases"] == 1
    settings.TIME_ZONE = "Pacific/Kiritimati"
    assert [figures_for(pathologist, {"year": year})["lab"]["cases"] for year in (2023, 2024)] == [0, 1]


@pytest.mark.parametrize(
    "query", ["since=2024-05-02&until=2024-05-01", "since=0001-01-01", "until=9999-12-31", "since=x"]
)
def test_a_bad_range_is_refused(query, admin, client_for):
    for path in ("/quality/", "/quality/cases/", "/quality/report.pdf", "/api/v1/dashboard/"):
        assert client_for(admin).get(f"{path}?{query}").status_code == 400


@pytest.mark.parametrize(("part", "whole", "shown", "sent"), [(4, 21, "19.0%", 19.05), (1, 16, "6.3%", 6.25)])
def test_a_figure_is_rounded_once(admin, client_for, part, whole, shown, sent):
    catch_up()
    counts = {"cases": whole, "examined": whole, "unsatisfactory": part}
    Totals.objects.create(day=date(2024, 1, 1), whole_month=True, demo=True, counts=counts)
    assert client_for(admin).get("/quality/?year=2024").context["headlines"][1].value.text == shown
    assert figures_for(admin, {"year": 2024})["lab"]["unsatisfactory_percent"] == sent
