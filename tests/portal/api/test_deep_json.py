import pytest

from portal.accounts.models import User


def nested(depth, field="name"):
    return f'{{"{field}": {"[" * (depth - 1)}{"]" * (depth - 1)}}}'


@pytest.mark.parametrize("depth", [33, 900, 2000, 200_000])
@pytest.mark.parametrize("door", ["patients/", "reviews/", "uploads/", "cases/1/sign/"])
def test_deep_nesting_is_refused_with_its_cause(client_for, pathologist, case, door, depth):
    door = door.replace("1", str(case.pk))
    User.objects.update(is_admin=True)
    answer = client_for(pathologist).post(f"/api/v1/{door}", nested(depth), content_type="application/json")
    assert (answer.status_code, answer.json()["code"]) == (400, "parse_error")
    assert "nested more than 32" in answer.json()["detail"]


def test_nesting_up_to_the_limit_is_read(client_for, admin):
    answer = client_for(admin).patch("/api/v1/lab/", nested(32), content_type="application/json")
    assert list(answer.json()["fields"]) == ["name"]
