import pytest

from calo_core.data.loading import load


@pytest.fixture
def saved(tmp_path):
    """Write text, bytes or lines to a file, and give its path."""

    def save(content, name="table.csv"):
        if not isinstance(content, str | bytes):
            content = "".join(f"{line}\n" for line in content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def in_this_process(monkeypatch):
    """Read files here, where a test's changes to the readers hold."""
    monkeypatch.setattr(
        "calo_core.data.loading.bounded", lambda read, name, size, progress: read(progress)
    )


@pytest.fixture
def read(saved):
    return lambda content, name="table.csv", **keywords: load(saved(content, name), **keywords)
