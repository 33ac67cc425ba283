import pytest
from hypothesis import settings

from calo_core.base.parallel import tune_own_process

tune_own_process()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def calo_home(tmp_path, monkeypatch):
    """Keep every test away from the user's own runs and uploads."""
    monkeypatch.setenv("CALO_HOME", str(tmp_path / "calo-home"))
    return tmp_path / "calo-home"
