import pytest

from portal.reports.models import CannedComment
from tests.desk import blindfold
from tests.factories import confirm
from tests.portal.reports.bench import NILM, add_field, attempt, client_of, codes, take

pytestmark = pytest.mark.usefixtures("no_pdf")


def preview(user, case, findings):
    return client_of(user).post(f"/api/v1/cases/{case.pk}/preview/", {"findings": findings}, format="json")


def test_the_specimen_comes_from_the_order_and_a_different_one_is_questioned(make_case, pathologist):
    case = make_case(specimen="liquid_based")
    assert codes(attempt(pathologist, case, "sign", NILM)) == ["specimen"]
    seen = preview(pathologist, case, NILM | {"specimen": ""}).json()
    assert (seen["step"], seen["problems"], seen["concerns"], case.drafts.count()) == ("sign", [], [], 0)
    report = take(pathologist, case, "sign", NILM | {"specimen": ""})
    assert report.found.specimen == "liquid_based" and seen["content"].items() <= report.content.items()


def test_a_preview_says_when_a_cytotechnologist_must_refer(case, cytotech):
    confirm(add_field(case, ["LSIL"]).cells.get(), reader=cytotech)
    assert "Refer the case" in preview(cytotech, case, NILM).json()["problems"][0]


def test_a_blind_reader_gets_no_colleagues_label(case, cytotech, pathologist):
    cell = confirm(add_field(case, ["HSIL"]).cells.get(), reader=pathologist)
    blindfold(cytotech, case, pathologist)
    assert "HSIL" not in preview(cytotech, case, NILM | {"key_cells": [cell.pk]}).text


def test_canned_comments_are_added_edited_and_removed(case, pathologist, cytotech, client_for):
    client = client_for(pathologist)
    client.post("/comments/", {"title": "Repeat", "text": "In a year."})
    comment = CannedComment.objects.get()
    client.post(f"/comments/{comment.pk}/", {"title": "Repeat", "text": 'In "six" months.'})
    assert "In &quot;six&quot; months." in client_for(cytotech).get(f"/cases/{case.pk}/review/").text
    client.post(f"/comments/{comment.pk}/remove/")
    assert not CannedComment.objects.exists()
