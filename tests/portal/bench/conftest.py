import pytest

from portal.accounts.roles import CONSOLE
from portal.bench.benches import add_bench


@pytest.fixture
def bench(db):
    return add_bench(CONSOLE)
