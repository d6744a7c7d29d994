import pytest

from tests.portal.reports.bench import HSIL, take

pytestmark = pytest.mark.usefixtures("no_pdf")


@pytest.fixture
def signed(make_case, pathologist):
    first, second = make_case(), make_case()
    take(pathologist, first, "sign")
    take(pathologist, second, "sign")
    take(pathologist, first, "amend", HSIL, reason="Looked again")
    return first, second


def test_a_lis_gets_each_version_once_in_order(signed, lis, client_for):
    client, cursor, received = client_for(lis), 0, []
    for more in (True, False, False):
        page = client.get("/api/v1/reports/feed/", {"after": cursor, "limit": 2}).json()
        cursor, received = page["cursor"], received + page["results"]
        assert page["more"] == more
    assert [(one["accession"], one["status"]) for one in received] == [
        ("C-0001", "final"),
        ("C-0002", "final"),
        ("C-0001", "amended"),
    ]
    assert client.get("/api/v1/reports/feed/", {"after": "yesterday"}).status_code == 400


def test_reports_are_filtered_and_paged(signed, lis, client_for, django_assert_max_num_queries):
    client = client_for(lis)
    counts = {
        "current=true": 2,
        "current=false": 1,
        "accession=c-0001": 2,
        "result=HSIL": 1,
        "patient_id=T0002": 1,
    }
    assert {query: client.get(f"/api/v1/reports/?{query}").json()["count"] for query in counts} == counts
    assert len(client.get("/api/v1/reports/?page_size=2").json()["results"]) == 2
    with django_assert_max_num_queries(5):
        client.get("/api/v1/reports/")
