import pytest

from tests.browser import log_in


@pytest.fixture
def open_case(page, live_server, pathologist, case):
    log_in(page, live_server.url, "pathologist")

    def visit(path=f"/cases/{case.pk}/review/", tab=page):
        tab.goto(live_server.url + path)
        tab.wait_for_selector(".tile[aria-selected=true]")
        return tab

    return visit


@pytest.fixture
def no_worker(monkeypatch):
    """The factories' model has no files with which to outline an added cell."""
    monkeypatch.setattr("portal.review.decisions.send", lambda *task: None)
