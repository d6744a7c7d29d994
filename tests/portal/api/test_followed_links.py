"""Pages link to the API's downloads, so a person may meet a refusal there."""

from tests.desk import file_image

AS_A_BROWSER = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}


def test_a_case_offers_its_export_only_once_it_has_images(case, client, pathologist):
    client.force_login(pathologist)
    link, page = f"/api/v1/cases/{case.pk}/export/", case.get_absolute_url()
    assert link not in client.get(page).text
    file_image(case, ["LSIL"])
    assert link in client.get(page).text


def test_a_refused_download_is_a_page_for_a_person_and_json_for_a_program(case, client, pathologist):
    client.force_login(pathologist)
    link = f"/api/v1/cases/{case.pk}/export/?layout=coco"
    page, answer = client.get(link, headers=AS_A_BROWSER), client.get(link)
    assert (page.status_code, answer.status_code) == (400, 400)
    assert f"<p>{answer.json()['detail']}</p>" in page.text
    with_token = client.get(link, headers={**AS_A_BROWSER, "Authorization": "Bearer wrong"})
    assert with_token["Content-Type"] == "application/json"
    client.logout()
    after_idling = client.get(link, headers=AS_A_BROWSER)
    assert (after_idling.status_code, "That was not done" in after_idling.text) == (401, True)
