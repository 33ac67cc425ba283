import errno
from pathlib import Path

import pytest

from calo_core.base.errors import CaloError
from calo_core.base.folders import atomically, write_atomically


def test_a_full_disk_is_named_and_the_earlier_file_stays(tmp_path):
    target = tmp_path / "kept.json"
    target.write_text("earlier")
    with pytest.raises(CaloError, match="disk is full"), atomically(target) as draft:
        draft.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_refused_rename_is_tried_again(tmp_path, monkeypatch):
    rename, refusals = Path.replace, [PermissionError(13, "Access is denied")] * 2

    def held_by_a_scanner(draft, target):
        if refusals:
            raise refusals.pop()
        return rename(draft, target)

    monkeypatch.setattr(Path, "replace", held_by_a_scanner)
    write_atomically(tmp_path / "file", b"kept")
    assert (tmp_path / "file").read_bytes() == b"kept"
