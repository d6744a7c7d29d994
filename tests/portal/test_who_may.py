"""Walks every URL and method as each role, a camera, a LIS and a stranger."""

import uuid

import pytest
from django.db import transaction
from django.urls import URLResolver, converters, get_resolver, reverse

from tests.portal.who_may import ANYONE, WHO_MAY

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
EXAMPLES = {converters.IntConverter: 1, converters.UUIDConverter: uuid.UUID(int=1)}


def routes(patterns=None, arguments=None):
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        own = {name: EXAMPLES.get(type(kind), "1") for name, kind in entry.pattern.converters.items()}
        own = {**dict.fromkeys(entry.pattern.regex.groupindex, "1"), **own, **(arguments or {})}
        if isinstance(entry, URLResolver):
            yield from routes(entry.url_patterns, own)
        else:
            yield entry.name or str(entry.pattern), own


def test_every_url_has_exactly_one_row():
    assert sorted(name for name, _ in routes()) == sorted(WHO_MAY)


@pytest.mark.parametrize("who", sorted(ANYONE))
def test_each_may_do_what_the_table_says_and_no_more(who, request, client_for, monkeypatch):
    monkeypatch.setattr("portal.demo.cases.DRAWN", [])  # Drawing them takes longer than all the rest.
    actor = None if who == "stranger" else request.getfixturevalue(who)
    client = client_for(actor)
    wrong = []
    for name, arguments in routes():
        for method in METHODS:
            cookies = {key: morsel.value for key, morsel in client.cookies.items()}
            with transaction.atomic():
                response = client.generic(method, reverse(name, kwargs=arguments))
                transaction.set_rollback(True)
            client.cookies.load(cookies)  # in case that was the logout
            sent_to_login = response.get("Location", "").startswith("/login/?next=")
            let_in = response.status_code not in (401, 403, 405) and not sent_to_login
            if response.status_code >= 500 or let_in != (who in WHO_MAY.get(name, {}).get(method, ())):
                wrong.append((name, method, response.status_code))
    assert wrong == []
