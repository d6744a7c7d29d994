"""Generated requests, valid and not, for every operation in the schema. None may cause a server error."""

import pytest
import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from django.core.signals import request_finished, request_started
from django.db import close_old_connections, transaction
from drf_spectacular.generators import SchemaGenerator
from hypothesis import HealthCheck, Phase, given, settings

from portal.accessioning.moving import slide_of
from portal.accounts.tokens import issue_token
from tests.factories import make_image

EXAMPLES_PER_OPERATION = 6


@pytest.fixture
def application(db):
    # As Django's own test client does, so that the test's transaction outlives a request.
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield WSGIHandler()
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


def test_no_generated_request_causes_a_server_error(application, pathologist, case, camera):
    pathologist.is_admin = True
    pathologist.save()
    image = make_image(slide_of(case, ""), ["HSIL", "NILM"])
    headers = {"Authorization": f"Bearer {issue_token(pathologist, pathologist)}"}
    known = {"cases": case, "patients": case.patient, "images": image, "cells": image.cells.first()}
    known |= {"users": pathologist, "devices": camera}
    schema = schemathesis.openapi.from_dict(SchemaGenerator().get_schema(public=True))
    schema.app = application
    called = set()

    @settings(
        max_examples=EXAMPLES_PER_OPERATION,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    def call(generated):
        # A made-up id stops at 404, so aim at records that exist.
        if record := known.get(generated.path.split("/")[3]):
            generated.path_parameters = dict.fromkeys(generated.path_parameters or {}, record.pk)
        generated.query = {name: value for name, value in (generated.query or {}).items() if name != "wait"}
        with transaction.atomic():
            response = generated.call(headers=headers)
            transaction.set_rollback(True)
        assert response.status_code < 500, generated.as_curl_command()
        called.add(generated.operation.label)

    operations = [result.ok() for result in schema.get_all_operations()]
    for operation in operations:
        for mode in schemathesis.GenerationMode:
            if mode.is_positive or operation.body or operation.query:
                given(operation.as_strategy(generation_mode=mode))(call)()

    assert called == {operation.label for operation in operations}
