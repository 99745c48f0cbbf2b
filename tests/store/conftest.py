from contextlib import ExitStack, closing

import pytest

from softstep.store import folder
from softstep.store.db.sqlite import Sqlite


@pytest.fixture(params=["sqlite", "postgresql"])
def connect(request, tmp_path):
    """Opens another connection to the test's own database. A test that uses it runs on both kinds."""
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    with ExitStack() as stack:

        def connect(*, writable=True):
            db = folder.connect(url, writable=writable) if url else Sqlite(tmp_path / "crawl.db", writable=writable)
            return stack.enter_context(closing(db))

        yield connect


@pytest.fixture
def db(connect):
    with (db := connect()).transaction():
        yield db
