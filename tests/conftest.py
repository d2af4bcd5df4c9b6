import shutil

import pytest
from hypothesis import HealthCheck, settings

from stmstore import Store

from helpers import POSTS

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture
def store(tmp_path):
    with Store.open(tmp_path / "store", topics=8) as opened:
        yield opened


@pytest.fixture(scope="session")
def filled_template(tmp_path_factory):
    path = tmp_path_factory.mktemp("filled") / "store"
    with Store.open(path, topics=8, window=2000) as opened:
        opened.ingest(POSTS)
    return path


@pytest.fixture
def filled_path(filled_template, tmp_path):
    """A closed store of the synthetic stream, which the test may change."""
    return shutil.copytree(filled_template, tmp_path / "filled")


@pytest.fixture
def filled(filled_path):
    with Store.open(filled_path) as opened:
        yield opened
