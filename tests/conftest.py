import pytest
from hypothesis import settings

from calo_core.base.parallel import tune_own_process

tune_own_process()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share a worker. So do all browser tests, which go first: their server and tabs
    are slow to start, and together they take as long as the rest."""
    for item in items:
        group = "browser" if item.path.parent.name == "browser" else item.module.__name__
        item.add_marker(pytest.mark.xdist_group(group))
    items.sort(key=lambda item: item.path.parent.name != "browser")


@pytest.fixture(autouse=True)
def calo_home(tmp_path, monkeypatch):
    """Keep every test away from the user's own runs and uploads."""
    monkeypatch.setenv("CALO_HOME", str(tmp_path / "calo-home"))
    return tmp_path / "calo-home"
