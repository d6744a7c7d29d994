import pytest

from portal.reports import freezing


@pytest.fixture
def no_pdf(monkeypatch):
    """Typesetting takes most of a signature's time, and has its own tests."""
    monkeypatch.setattr(freezing, "render_pdf", lambda content, tiles: content["uuid"].encode())
