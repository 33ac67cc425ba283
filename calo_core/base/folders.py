"""Where things are kept, and writing that never leaves half a file."""

import errno
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_data_path

from calo_core.base.errors import CaloError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the dashboard inside the package; a checkout has it alongside.
DASHBOARD = _PACKAGE / "dashboard" if (_PACKAGE / "dashboard").is_dir() else _PACKAGE.parent
ASSETS = DASHBOARD / "assets"
_PAUSES = (0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
"""Seconds between the tries of a rename."""
_PROBE_BYTES = 2**16


def in_home(*parts: str) -> Path:
    """A place in the user's data folder, or in `CALO_HOME`. Nothing is made, so a disk that can't
    be written can still be read."""
    root = os.environ.get("CALO_HOME") or user_data_path("calo-explorer", appauthor=False)
    return Path(root, *parts)


def home(*parts: str) -> Path:
    """A private folder there, made ready for writing."""
    with writing(folder := in_home(*parts)):
        in_home().mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Yield a hidden path to write a file or a new folder to; it becomes `target` when whole."""
    draft = target.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with writing(target):
            yield draft
            _rename(draft, target)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        elif draft.exists():
            draft.unlink()


def _rename(draft: Path, target: Path) -> None:
    """Windows refuses for as long as a virus scanner, an indexer or a reader holds either file."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            draft.replace(target)
            return
        time.sleep(pause)
    draft.replace(target)


def write_atomically(target: Path, content: bytes) -> None:
    with atomically(target) as draft:
        draft.write_bytes(content)


def check_writable(target: Path) -> None:
    """Try it out before long work. Only writing tells a full disk, a quota or a locked share."""
    if target.is_dir():
        raise CaloError(f"{target} is a folder. Name a file.")
    if not target.parent.is_dir():
        raise CaloError(
            f"There is no folder {target.parent} to write {target.name} to. Name a folder that "
            "exists."
        )
    probe = target.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with writing(target):
            probe.write_bytes(bytes(_PROBE_BYTES))
    finally:
        with suppress(OSError):
            probe.unlink()


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """Put the system's refusals into plain words."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise CaloError(
                f"The disk is full, so {target} cannot be saved. Free some space and try again."
            ) from error
        raise CaloError(f"Could not write {target}: {error.strerror or error}.") from error
