import pytest
from django.core.management import call_command


def test_the_schema_is_valid_and_has_no_warnings(db, tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")
    assert "/api/v1/images/{id}/" in (tmp_path / "schema.yaml").read_text()


@pytest.mark.parametrize("name", ["patients", "cases", "reports", "images", "audit"])
def test_lists_are_filtered_and_paged_and_name_the_error_shape(client, db, name):
    listing = client.get("/api/v1/schema/?format=json").json()["paths"][f"/api/v1/{name}/"]["get"]
    assert {parameter["name"] for parameter in listing["parameters"]} > {"page", "page_size"}
    assert listing["responses"]["4XX"]["content"]["application/json"]["schema"] == {
        "$ref": "#/components/schemas/Error"
    }


def test_every_error_has_one_shape(client_for, admin, camera):
    client = client_for(admin)
    errors = [
        client_for().get("/api/v1/patients/"),
        client_for(camera).get("/api/v1/patients/"),
        client.get("/api/v1/patients/999/"),
        client.get("/api/v1/nothing/"),
        client.delete("/api/v1/patients/1/"),
        client.post("/api/v1/patients/", "{", content_type="application/json"),
        client.post("/api/v1/patients/", "x", content_type="text/plain"),
        client.post("/api/v1/patients/", {}),
        client.get("/api/v1/cases/?state=lost"),
    ]
    assert [(error.status_code, error.json()["code"]) for error in errors] == [
        (401, "not_authenticated"),
        (403, "permission_denied"),
        (404, "not_found"),
        (404, "not_found"),
        (405, "method_not_allowed"),
        (400, "parse_error"),
        (415, "unsupported_media_type"),
        (400, "invalid"),
        (400, "invalid"),
    ]
    assert all(isinstance(error.json()["detail"], str) for error in errors)
