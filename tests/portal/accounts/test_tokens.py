import re

import pytest
from django.core.exceptions import PermissionDenied
from django.core.management import CommandError, call_command
from django.test import Client

from portal.accounts.models import Device, Lab, Token
from portal.accounts.tokens import issue_token
from portal.audit.models import Event
from tests.portal.forms import fill


def status(token, url="/api/v1/images/"):
    return Client().get(url, headers={"Authorization": f"Bearer {token}"}).status_code


def test_the_command_prints_only_a_camera_s_token_and_keeps_only_its_hash(db, capsys):
    call_command("token", "bench", "--mpp", "0.25")
    [token] = capsys.readouterr().out.splitlines()

    assert (status(token), status(token, "/api/v1/patients/"), status(token + "x")) == (200, 403, 401)
    assert Device.objects.get().microns_per_pixel == 0.25
    assert token not in str([*Token.objects.values(), *Event.objects.values()])


@pytest.mark.parametrize("arguments", [("LIS",), ("bench", "--mpp", "40"), ("",)])
def test_the_command_refuses_a_wider_scope_or_a_bad_device(lis, arguments):
    with pytest.raises(CommandError):
        call_command("token", *arguments)
    assert not Token.objects.exists()


def test_an_admin_adds_a_device_and_revokes_its_token(client_for, admin):
    client = client_for(admin)
    token = re.search(r"cyt_[\w-]+", fill(client, "/devices/new/", name="Lab system", scope="lis").text)[0]
    assert status(token, "/api/v1/patients/") == 200
    assert token not in client.get(f"/devices/{Device.objects.get().pk}/").text

    client.post(f"/tokens/{Token.objects.get().pk}/revoke/")

    assert status(token) == 401


def test_a_deactivated_device_is_turned_away(client_for, admin, camera):
    client = client_for(admin)
    token = client.post(f"/api/v1/devices/{camera.pk}/tokens/").json()["token"]
    client.patch(f"/api/v1/devices/{camera.pk}/", {"is_active": False}, format="json")
    assert status(token) == 401


def test_nobody_gets_a_colleague_s_token_or_revokes_it_without_being_an_admin(
    client_for, admin, cytotech, pathologist
):
    with pytest.raises(PermissionDenied):
        issue_token(admin, pathologist)
    token = issue_token(pathologist, pathologist)
    url = f"/api/v1/tokens/{Token.objects.get().pk}/"

    assert (client_for(cytotech).delete(url).status_code, status(token)) == (404, 200)
    assert (client_for(admin).delete(url).status_code, status(token)) == (204, 401)


def test_an_admin_names_the_lab(client_for, admin):
    fill(client_for(admin), "/lab/", name="Test Lab", address="1 Test Street")
    client_for(admin).patch("/api/v1/lab/", {"phone": "123"})
    assert list(Lab.objects.values_list("name", "address", "phone")) == [("Test Lab", "1 Test Street", "123")]
