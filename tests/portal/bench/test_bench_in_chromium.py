"""From a barcode to a signed report."""

import cv2
import pytest
import requests
from playwright.sync_api import expect

from diagnosis.datasets.drawn import draw_field
from portal.audit.models import Event
from portal.reports.models import CannedComment
from tests.browser import assert_accessible, log_in
from tests.desk import file_image
from tests.portal.reports.bench import correct, pages_of

NEW_FRAME = "new Promise((done) => document.getElementById('live').requestVideoFrameCallback(() => done()))"


def scan(page, accession):
    page.keyboard.type(f"{accession}\n")
    expect(page).to_have_title(f"Bench {accession} · Cytodesk")
    expect(page.locator("#loading")).to_be_hidden()


def preview(page, key="q"):
    page.keyboard.press(key)
    expect(page.locator("#preview-words dl").first).to_be_visible()


class TestWithACamera:
    @pytest.fixture
    def chromium_options(self, tmp_path):
        """Chromium plays this film as its camera. No two frames are the same."""
        field = draw_field(7, normal=8, high_grade=3).pixels
        height, width = field.shape[:2]
        with (film := tmp_path / "camera.y4m").open("wb") as file:
            file.write(f"YUV4MPEG2 W{width} H{height} F1:1 Ip A1:1 C420jpeg\n".encode())
            for turn in range(17):
                moved = cv2.copyMakeBorder(field, 0, 0, 2 * turn, 0, cv2.BORDER_REFLECT)[:, :width]
                file.write(b"FRAME\n" + cv2.cvtColor(moved, cv2.COLOR_RGB2YUV_I420).tobytes())
        fake = ("ui-for-media-stream", "device-for-media-stream")
        return [*(f"--use-fake-{part}" for part in fake), f"--use-file-for-fake-video-capture={film}"]

    def test_a_barcode_three_captures_and_a_signed_report(self, site, page):
        lis = {"Authorization": f"Bearer {site.run('token', 'Bench LIS', '--lis').split()[-1]}"}
        order = {
            "accession": "BENCH-1",
            "patient_id": "B1",
            "name": "Bench Patient",
            "specimen": "liquid_based",
        }
        assert requests.post(f"{site.url}/api/v1/cases/", json=order, headers=lis).ok
        log_in(page, site.url, "pathologist")
        page.get_by_role("link", name="Bench", exact=True).click()
        expect(page.get_by_label("Barcode or accession")).to_be_focused()
        scan(page, "BENCH-1")
        page.get_by_role("button", name="Use the camera").click()
        expect(page.locator("#capture")).to_be_enabled()
        page.get_by_role("button", name="Pedal").click()
        page.keyboard.press("PageDown")

        for key in ("Space", "PageDown", "Space"):
            page.evaluate(NEW_FRAME)
            page.keyboard.press(key)
        expect(page.locator(".images .tile")).to_have_count(3, timeout=120_000)
        expect(page.locator("#markers .marker.high").first).to_be_visible()
        expect(page.locator(".gallery-row.high .tile").first).to_be_in_viewport()
        assert_accessible(page)

        page.locator(".gallery-row.high .tile").first.click()
        page.keyboard.press("5")
        expect(page.locator(".caption.confirmed")).to_have_text("HSIL")
        page.keyboard.press("r")
        expect(page.get_by_label("Specimen", exact=True)).to_have_value("liquid_based")
        page.get_by_label("Adequacy", exact=True).select_option("satisfactory")
        page.get_by_label("I screened the glass slide").check()
        page.get_by_label("Squamous abnormality").select_option("HSIL")
        preview(page, "Control+Enter")
        page.keyboard.press("Enter")
        expect(page.get_by_text("BENCH-1 is signed: HSIL.")).to_be_visible()
        expect(page.get_by_label("Barcode or accession")).to_be_focused()

        [report] = requests.get(f"{site.url}/api/v1/reports/?accession=BENCH-1", headers=lis).json()[
            "results"
        ]
        [text] = pages_of(requests.get(report["pdf"], headers=lis).content)
        assert text.index("(HSIL)") < text.index("Liquid-based")
        assert any(
            "Glass screened" in line and "3 of 3" in line and "whole slide." in line
            for line in text.splitlines()
        )


@pytest.fixture
def at_bench(page, live_server, transactional_db, pathologist):
    log_in(page, live_server.url, "pathologist")
    page.goto(f"{live_server.url}/bench/")
    return page


def test_an_ordered_negative_takes_two_keys(at_bench, make_case):
    page, case = at_bench, make_case(specimen="conventional")
    file_image(case, ["NILM"] * 3)
    scan(page, case.accession)
    preview(page)
    expect(page.locator("#preview")).to_contain_text(case.patient.name)
    expect(page.locator("#preview")).to_contain_text("Negative for intraepithelial lesion")
    assert_accessible(page)
    page.keyboard.press("Enter")
    expect(page.get_by_text(f"{case} is signed: NILM.")).to_be_visible()
    found = case.reports.get().found
    assert (found.specimen, found.adequacy, found.glass_screened) == ("conventional", "satisfactory", True)

    # With no specimen on the order, it takes three.
    passed, bare = make_case(), make_case(accession="L-2003")
    scan(page, passed.accession)
    preview(page)
    page.keyboard.type("L-2003\n", delay=5)  # Its L must not pick a specimen, nor its Enter sign.
    expect(page).to_have_title("Bench L-2003 · Cytodesk")
    expect(page.locator("#loading")).to_be_hidden()
    assert not passed.reports.exists()
    preview(page)
    page.keyboard.press("l")
    expect(page.locator("#preview-submit")).to_be_enabled()
    page.keyboard.press("Enter")
    expect(page.get_by_text(f"{bare} is signed: NILM.")).to_be_visible()
    assert bare.reports.get().found.specimen == "liquid_based"


def test_one_tick_covers_the_list_and_the_audit_keeps_each_concern(at_bench, make_case):
    page, case = at_bench, make_case(specimen="conventional")
    file_image(case, ["HSIL"] * 26)
    file_image(case, status="not_assessable")
    scan(page, case.accession)
    preview(page)
    expect(page.locator("#preview-concerns li")).to_have_count(2)
    page.keyboard.press("Enter")
    expect(page.locator("#preview-problems")).to_contain_text("Not submitted")
    page.keyboard.press("Space")  # as a pedal may
    expect(page.get_by_label("I have seen these")).not_to_be_checked()
    page.keyboard.press("y")
    page.keyboard.press("Enter")
    expect(page.get_by_text(f"{case} is signed: NILM.")).to_be_visible()
    audited = Event.objects.get(action="report.signed").details["acknowledged"]
    assert set(audited) == {"unreviewed_cells", "folded_high_grade_cells", "not_assessable_images"}


def test_the_short_way_signs_nothing_unseen(at_bench, make_case, admin):
    page, case, following = at_bench, make_case(specimen="conventional"), make_case(accession="27-5Q")
    image = file_image(case, ["NILM"])
    CannedComment.objects.create(title="Repeat", text="Repeat in <b>a year</b>.")
    scan(page, case.accession)
    preview(page)
    page.keyboard.press("Escape")
    page.keyboard.press("r")
    page.locator("#bethesda:not([inert])").wait_for()
    expect(page.locator("#bethesda input:checked")).to_have_count(0)
    page.get_by_text("Canned comments").last.click()
    page.get_by_role("button", name="Repeat").click()
    expect(page.get_by_label("Comment", exact=True)).to_be_in_viewport(ratio=1)
    expect(page.locator("#field")).to_be_in_viewport()
    page.get_by_label("Squamous abnormality").select_option("LSIL")
    page.keyboard.press("Escape")
    preview(page)
    expect(page.locator("#preview-words")).to_contain_text("Repeat in <b>a year</b>.")
    expect(page.locator("#preview-problems")).to_contain_text("cannot also name an abnormality")
    page.keyboard.press("r")
    page.get_by_label("Squamous abnormality").select_option("")

    preview(page, "Control+Enter")
    correct(admin, case, hpv="positive")
    page.keyboard.press("Enter")
    expect(page.locator("#preview-problems")).to_contain_text("The case has changed")
    page.keyboard.press("Escape")
    page.locator("#gallery .tile").first.click()
    scan(page, following.accession)  # Its digits, its Q and its Enter are not this case's.
    assert (case.reports.count(), image.cells.get().reviews.count()) == (0, 0)

    second_tab = page.context.new_page()
    second_tab.goto(page.url.replace(f"/{following.pk}/", f"/{case.pk}/"))
    expect(page.locator("#bench-trouble")).to_contain_text("no longer the one that is open")


@pytest.mark.parametrize("control", ["Squamous abnormality", "Comment"])
def test_a_scan_in_the_form_changes_nothing_there(at_bench, make_case, control):
    page, case, following = at_bench, make_case(), make_case(accession="S26-1002")
    scan(page, case.accession)
    page.keyboard.press("r")
    page.locator("#bethesda:not([inert])").wait_for()
    page.get_by_label("Squamous abnormality").select_option("HSIL")
    page.get_by_label("Comment", exact=True).fill("Colposcopy.")
    page.get_by_label(control, exact=True).focus()
    scan(page, following.accession)
    assert [case.drafts.get().findings[name] for name in ("squamous", "comment")] == ["HSIL", "Colposcopy."]

    page.keyboard.press("/")
    page.get_by_label("The next slide's accession").fill(case.accession)
    page.keyboard.press("Enter")
    expect(page).to_have_title(f"Bench {case} · Cytodesk")
