"""An authenticator app, written from RFC 6238 and not with the product's library."""

import base64
import hmac
import re
import time

from portal.accounts.models import SecondFactor
from tests.portal.forms import fill


def code_from(key, steps_ahead=0):
    counter = int(time.time()) // 30 + steps_ahead
    digest = hmac.digest(base64.b32decode(key.replace(" ", "")), counter.to_bytes(8), "sha1")
    start = digest[-1] & 15
    return f"{(int.from_bytes(digest[start : start + 4]) & 0x7FFFFFFF) % 10**6:06}"


def next_code(user):
    """As if a minute had passed since the last one."""
    SecondFactor.objects.filter(user=user).update(last_step=0)
    return code_from(SecondFactor.objects.get(user=user).secret)


def set_up(client, url="/login/code/", **more):
    """Gives the recovery codes."""
    page = client.get(url)
    answer = fill(client, url, tab=page, code=code_from(re.search(r'id="key">([^<]+)', page.text)[1]), **more)
    return re.search(r'id="secret">([^<]+)', answer.text)[1].split()


def is_in(client):
    page, api = client.get("/patients/").status_code, client.get("/api/v1/patients/").status_code
    assert (page, api) in ((200, 200), (302, 401))
    return page == 200
