"""What a test needs from the machine. In CI a missing need fails; elsewhere the test is skipped."""

import os
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parent.parent
REAL_DATA = Path(os.environ.get("CYTODESK_TEST_DATA", CHECKOUT.parent / "shared" / "data"))


def need(present, what):
    if present:
        return
    if os.environ.get("CI") == "true":
        pytest.fail(f"CI needs {what}.")
    pytest.skip(f"Needs {what}.")
