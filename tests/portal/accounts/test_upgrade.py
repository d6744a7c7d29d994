"""Tokens, links and audit rows from before the rules that now govern them."""

from importlib import import_module

from axes.models import AccessAttempt
from django.apps import apps
from django.contrib.auth.tokens import default_token_generator
from django.db.migrations import RunPython
from django.utils.http import urlsafe_base64_encode

from portal.accounts.models import Device, Token
from portal.accounts.roles import CONSOLE
from portal.accounts.tokens import issue_token
from portal.audit.models import Event
from portal.audit.trail import record
from tests.portal.accounts.test_logins import set_password
from tests.portal.accounts.test_tokens import status


def migrate(name="accounts.migrations.0003_close_old_doors"):
    for operation in import_module(f"portal.{name}").Migration.operations:
        if isinstance(operation, RunPython):
            operation.code(apps, None)


def test_only_the_tokens_that_should_have_ended_do(admin, cytotech, camera, lis):
    away = Device.objects.create(name="Lost camera")
    ended = [issue_token(cytotech, cytotech), issue_token(admin, camera), issue_token(admin, away)]
    kept = [issue_token(admin, admin), issue_token(CONSOLE, lis)]
    record(cytotech, "user.password_set", cytotech)
    record(admin, "device.changed", lis, issuer="(empty) → North")
    for change in ("True → False", "False → True"):
        record(admin, "device.changed", camera, is_active=change)
    kept += [issue_token(cytotech, cytotech), issue_token(admin, camera)]
    Device.objects.filter(pk=away.pk).update(is_active=False)
    issuers = list(Token.objects.values_list("issued_by"))
    Token.objects.update(issued_by=None)

    migrate()

    Device.objects.update(is_active=True)
    assert [status(token) for token in ended + kept] == [401] * 3 + [200] * 4
    assert Event.objects.filter(action="token.revoked").count() == 3
    assert list(Token.objects.values_list("issued_by")) == issuers


def test_a_user_s_only_link_still_works_and_rival_links_do_not(admin, cytotech, pathologist):
    def old_link(user):
        record(admin, "user.reset_link_issued", user)
        return (
            f"/password/{urlsafe_base64_encode(b'%d' % user.pk)}/{default_token_generator.make_token(user)}/"
        )

    links = [old_link(user) for user in (cytotech, pathologist, pathologist)]
    migrate()
    assert list(map(set_password, links)) == [True, False, False]


def test_a_stored_name_that_may_be_a_password_is_forgotten(cytotech):
    for name in ("cytotech", "hunter2"):
        AccessAttempt.objects.create(username=name, failures_since_start=5)
    migrate()
    assert AccessAttempt.objects.get().username == "cytotech"


def test_an_earlier_correction_is_found_by_its_old_value(client_for, admin, case):
    record(admin, "patient.changed", case.patient, identifier="4 → 217 → T0001", name="A → B")
    record(admin, "case.changed", case, accession="X-1 → C-0001")

    migrate("audit.migrations.0003_former_identifiers")

    found = [client_for(admin).get("/api/v1/audit/", {"search": text}) for text in ("4 → 217", "x-1", "A")]
    assert [answer.json()["count"] for answer in found] == [2, 1, 0]
