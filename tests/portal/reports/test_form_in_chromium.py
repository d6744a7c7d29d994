import io

import pytest
from PIL import Image
from playwright.sync_api import expect

from diagnosis.datasets.drawn import draw_field
from portal.accessioning.ranking import note_change, refresh_rank
from portal.reports.second_opinions import ask
from tests.browser import assert_accessible, log_in
from tests.factories import confirm, make_cell
from tests.portal.reports.bench import HSIL, LSIL, NILM, add_field, fix_the_draw, state_of, take

expect.set_options(timeout=30_000)


@pytest.fixture
def flagged(transactional_db, case):
    field, file = draw_field(1, normal=3, high_grade=2), io.BytesIO()
    Image.fromarray(field.pixels).save(file, "JPEG")
    image = add_field(case, data=file.getvalue(), suggestion="HSIL")
    for x, y, label in field.nuclei:
        make_cell(image, label, x=x, y=y)
    refresh_rank(case)
    return case


def fill_in(page):
    page.get_by_label("Specimen", exact=True).select_option("conventional")
    page.get_by_label("Adequacy", exact=True).select_option("satisfactory")
    page.get_by_label("I screened the glass slide").check()


def test_the_form_checks_keeps_and_signs(
    live_server, page, flagged, make_case, pathologist, second_pathologist
):
    take(pathologist, make_case(patient=flagged.patient), "sign", NILM)
    following = make_case()
    add_field(following, ["NILM"])
    refresh_rank(following)
    log_in(page, live_server.url, "pathologist")
    page.goto(f"{live_server.url}/cases/{flagged.pk}/review/#report")
    expect(page.locator("#bethesda:not([inert])")).to_be_visible()
    assert page.locator("#bethesda input:checked").count() == 0

    hint = page.locator("[data-command=confirm] kbd")
    page.locator("#gallery .tile").first.wait_for()
    page.locator("#report").focus()
    expect(hint).to_be_hidden()  # the form has the keys
    page.keyboard.press("r")
    expect(hint).to_be_visible()
    expect(page.locator("#bethesda")).to_be_hidden()
    page.keyboard.press("r")

    fill_in(page)
    page.get_by_label("Negative for intraepithelial").check()
    page.get_by_role("button", name="Sign report").click()
    expect(page.locator("#refusal")).to_contain_text("Not submitted")
    expect(page.locator("#concerns")).to_contain_text("2 cells flagged or uncertain")
    assert_accessible(page)

    page.get_by_label("Squamous abnormality").select_option("HSIL")
    expect(page.locator("#contradictions")).to_contain_text("cannot also name an abnormality")
    page.get_by_label("Negative for intraepithelial").uncheck()
    page.locator("#gallery .tile").first.click()
    page.keyboard.press("Enter")
    page.locator("#gallery .tile").first.click()
    page.get_by_role("button", name="Add selected cells").click()
    page.get_by_label("Comment").fill("<b>Colposcopy</b> is advised.")

    take(second_pathologist, flagged, "sign", LSIL)
    page.get_by_role("button", name="Sign report").click()
    expect(page.locator("#refusal")).to_contain_text("The case has changed")
    page.get_by_role("button", name="Reload").click()
    page.get_by_label("Reason for the amendment").wait_for()
    expect(page.get_by_label("Comment")).to_have_value("<b>Colposcopy</b> is advised.")
    expect(page.get_by_alt_text("Key cell 1")).to_be_visible()
    expect(page.locator("#amends")).to_contain_text("in: interpretation, key cells, comment.")
    page.get_by_label("Reason for the amendment").fill("High-grade cells are present.")
    assert_accessible(page)

    page.get_by_role("button", name="Sign amendment").dblclick()
    page.wait_for_url(f"**/cases/{following.pk}/review/")
    expect(page.get_by_text("is amended: HSIL. Earlier negatives to look at again: 1.")).to_be_visible()
    assert [report.result for report in flagged.reports.all()] == ["HSIL", "LSIL"]

    for path, words in (
        (f"/cases/{flagged.pk}/report/", "<b>Colposcopy</b> is advised."),
        ("/look-backs/", flagged.accession),
        ("/quality/", "Each reader against the lab"),
    ):
        page.goto(live_server.url + path)
        expect(page.get_by_text(words)).to_be_visible()
        assert_accessible(page)


@pytest.mark.usefixtures("no_pdf")
def test_a_rescreen_and_a_second_opinion(
    live_server, page, flagged, cytotech, rescreener, pathologist, monkeypatch
):
    fix_the_draw(monkeypatch, drawn=True)
    take(cytotech, flagged, "release", NILM | {"comment": "The first reading"})
    log_in(page, live_server.url, "rescreener")
    page.goto(f"{live_server.url}/cases/{flagged.pk}/review/#report")
    page.locator("#bethesda:not([inert])").wait_for()
    expect(page.get_by_text("The first reading")).to_have_count(0)
    fill_in(page)
    page.get_by_label("Negative for intraepithelial").check()
    expect(page.locator("#concerns")).to_contain_text("5 cells in the gallery without your label")
    page.get_by_label("I have seen these").check()
    assert_accessible(page)
    page.get_by_role("button", name="Submit rescreen").click()
    expect(page.get_by_text("is released: NILM")).to_be_visible()

    page.goto(f"{live_server.url}/cases/{flagged.pk}/review/#report")
    page.locator("#gallery .tile").first.wait_for()
    page.get_by_text("Ask for a blind second opinion").click()
    page.get_by_role("button", name="Ask", exact=True).click()
    expect(page.get_by_text("asked First Pathologist for a second opinion")).to_be_visible()
    assert_accessible(page)
    take(pathologist, flagged, "second-opinion", HSIL)
    assert flagged.state == "attention"


@pytest.mark.usefixtures("no_pdf")
def test_many_opinions_leave_the_form_in_view(live_server, page, flagged, pathologist):
    long = {"comment": "A line of comment.\n" * 20}
    take(pathologist, flagged, "sign", HSIL | long)
    for findings in (LSIL, NILM, HSIL, LSIL):
        take(pathologist, flagged, "amend", findings | long, reason="A second look")
    log_in(page, live_server.url, "pathologist")
    page.goto(f"{live_server.url}/cases/{flagged.pk}/review/#report")
    page.locator("#bethesda:not([inert])").wait_for()
    first, buttons = page.get_by_label("Specimen", exact=True), page.locator(".signout .verdict")
    assert first.bounding_box()["y"] + first.bounding_box()["height"] < buttons.bounding_box()["y"]
    expect(page.locator(".earlier summary")).to_have_text("4 earlier opinions HSIL LSIL NILM HSIL")
    assert_accessible(page)

    page.locator(".earlier summary").click()
    page.get_by_role("button", name="Copy to the form").first.click()
    expect(page.get_by_label("Squamous abnormality")).to_have_value("HSIL")


def open_form(page, url, case):
    log_in(page, url, "pathologist")
    page.goto(f"{url}/cases/{case.pk}/review/#report")
    page.locator("#bethesda:not([inert])").wait_for()
    page.locator("#gallery .tile").first.wait_for()


@pytest.mark.usefixtures("no_pdf")
def test_the_report_stands_asks_before_it_discards_the_form(live_server, page, flagged, pathologist):
    take(pathologist, flagged, "sign", HSIL)
    note_change(flagged, reopen=True)
    open_form(page, live_server.url, flagged)
    page.get_by_label("I screened the glass slide").check()
    page.get_by_label("Reason for the amendment").fill("A new image")
    page.get_by_role("button", name="Sign amendment").click()
    expect(page.locator("#refusal")).to_contain_text("changes nothing")

    discard = page.get_by_label("Tick to discard these changes")
    for comment in ("Long in the writing", "Longer still"):  # A tick does not cover later typing.
        page.get_by_label("Comment", exact=True).fill(comment)
        page.get_by_role("button", name="The report stands").click()
        expect(page.locator("#refusal")).to_contain_text("Not submitted")
        assert (state_of(flagged), flagged.drafts.get().findings["comment"]) == ("attention", comment)
        discard.check()
    assert_accessible(page)
    page.get_by_role("button", name="The report stands").click()
    expect(page.get_by_text(f"The report on {flagged} stands.")).to_be_visible()


@pytest.mark.usefixtures("no_pdf")
def test_the_form_says_which_key_cells_it_left_out(live_server, page, transactional_db, case, pathologist):
    for cell in add_field(case, ["HSIL"] * 9).cells.all():
        confirm(cell, "HSIL", pathologist)
    add_field(case, ["LSIL"])
    open_form(page, live_server.url, case)
    tiles, notice = page.locator("#gallery .tile"), page.locator("#key-cells-notice")
    tiles.nth(9).click()
    page.get_by_role("button", name="Add selected cells").click()
    expect(notice).to_contain_text("1 cell not added: a key cell must be reviewed first")
    expect(page.locator("#key-cells li")).to_have_count(0)
    tiles.first.click()
    tiles.nth(8).click(modifiers=["Shift"])
    page.get_by_role("button", name="Add selected cells").click()
    expect(notice).to_contain_text("1 cell not added: a report shows at most 8 key cells")
    expect(notice).to_be_in_viewport()
    expect(page.locator("#key-cells li")).to_have_count(8)
    assert_accessible(page)


@pytest.mark.usefixtures("no_pdf")
@pytest.mark.parametrize("blind", [True, False])
def test_a_reader_labels_a_signed_negative_and_submits_from_the_same_page(
    live_server, page, transactional_db, case, pathologist, second_pathologist, blind
):
    add_field(case, ["NILM"])
    take(second_pathologist, case, "sign")
    if blind:
        ask(second_pathologist, case, pathologist.pk)
    open_form(page, live_server.url, case)
    page.locator("#gallery .tile").first.click()
    with page.expect_response("**/api/v1/reviews/"):
        page.keyboard.press("5")
    fill_in(page)
    page.get_by_label("Negative for intraepithelial").uncheck()
    page.get_by_label("Squamous abnormality").select_option("HSIL")
    page.get_by_label("Glandular abnormality").select_option(label="Adenocarcinoma, endometrial")
    page.get_by_label("Atrophy", exact=True).check()
    if not blind:
        page.get_by_label("Reason for the amendment").fill("A missed cell")
    page.get_by_role("button", name="Submit opinion" if blind else "Sign amendment").click()
    expect(page.get_by_text("is recorded" if blind else "is amended")).to_be_visible()
    assert state_of(case) == ("attention" if blind else "signed")
