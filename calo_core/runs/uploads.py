"""Uploaded files, which are common to all tabs.

An upload is named by its place in the uploads folder: a shelf, its content's digest and its name.
"""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calo_core.base.errors import CaloError
from calo_core.base.folders import home, in_home, write_atomically
from calo_core.base.names import file_name
from calo_core.runs import sources

MAX_UPLOADS_BYTES = 10 * 2**30


@dataclass(frozen=True)
class Entry:
    """One upload, or several that were read together."""

    uploads: list[str]
    options: dict[str, Any]
    """The keywords of `load` that it was last read with."""
    size: int
    uploaded: float
    """In seconds since 1970."""


def upload_path(upload: str) -> Path:
    return in_home("uploads", upload)


def store_upload(name: str, content: bytes, shelf: str) -> str:
    """Keep a file once, whichever tab brings it, and return its name as an upload."""
    digest = hashlib.sha256(content).hexdigest()[:24]
    for folder in in_home("uploads").glob(f"*/{digest}"):
        with suppress(FileNotFoundError):
            os.utime(folder / file_name(name))
            return f"{folder.parent.name}/{digest}/{file_name(name)}"
    if sum(status.st_size for status in _statuses().values()) + len(content) > MAX_UPLOADS_BYTES:
        raise CaloError(
            f"Uploads may take {MAX_UPLOADS_BYTES / 2**30:g} GB in all, and {name} would "
            "pass that. Delete earlier uploads on the Data page."
        )
    upload = f"{shelf}/{digest}/{file_name(name)}"
    write_atomically(home("uploads", shelf, digest) / file_name(name), content)
    if name != file_name(name):
        write_atomically(_name_path(upload), name.encode(errors="replace"))
    return upload


def given_name(upload: str) -> str:
    """The file's name on the user's disk, which may have characters that ours leaves out."""
    path = _name_path(upload)
    return path.read_text(encoding="utf-8") if path.exists() else upload_path(upload).name


def delete_uploads(uploads: list[str]) -> None:
    """With their readings and facts. One that has gone already is passed over."""
    for upload in uploads:
        upload_path(upload).unlink(missing_ok=True)
        _name_path(upload).unlink(missing_ok=True)
        with suppress(OSError):
            upload_path(upload).parent.rmdir()
    sources.forget(uploads)


def entries() -> list[Entry]:
    """Every upload, the newest first. Files that were read together also stand as one entry."""
    statuses, readings = _statuses(), sources.readings()
    groups = [files for files in readings if len(files) > 1 and statuses.keys() >= set(files)]
    found = [
        Entry(
            list(files),
            readings.get(files, {}),
            sum(statuses[upload].st_size for upload in files),
            max(statuses[upload].st_mtime for upload in files),
        )
        for files in (*groups, *zip(statuses))
    ]
    return sorted(found, key=lambda entry: entry.uploaded, reverse=True)


def _statuses() -> dict[str, os.stat_result]:
    root, found = in_home("uploads"), {}
    for path in root.glob("*/*/[!.]*"):
        with suppress(FileNotFoundError):  # Another tab is deleting it.
            found[path.relative_to(root).as_posix()] = path.stat()
    return found


def _name_path(upload: str) -> Path:
    return upload_path(upload).with_name(f".{upload_path(upload).name}.name")
