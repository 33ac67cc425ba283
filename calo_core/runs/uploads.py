"""Uploaded files, and how each was last read. Both are common to all tabs.

An upload is named by its place in the uploads folder: a shelf, its content's digest and its name.
"""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calo_core.base.errors import CaloError
from calo_core.base.folders import home, write_atomically
from calo_core.base.names import file_name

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
    return home("uploads") / upload


def store_upload(name: str, content: bytes, shelf: str) -> str:
    """Keep a file once, whichever tab brings it, and return its name as an upload."""
    digest = hashlib.sha256(content).hexdigest()[:24]
    for folder in home("uploads").glob(f"*/{digest}"):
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
    """With their readings, which name their columns. One that has gone already is passed over."""
    for upload in uploads:
        upload_path(upload).unlink(missing_ok=True)
        _name_path(upload).unlink(missing_ok=True)
        with suppress(OSError):
            upload_path(upload).parent.rmdir()
    for files in _readings():
        if not set(files).isdisjoint(uploads):
            _reading_path(list(files)).unlink(missing_ok=True)
            _knowledge_path(list(files)).unlink(missing_ok=True)


def entries() -> list[Entry]:
    """Every upload, the newest first. Files that were read together also stand as one entry."""
    statuses, readings = _statuses(), _readings()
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


def keep_reading(uploads: list[str], options: dict[str, Any]) -> None:
    content = json.dumps({"format": 1, "uploads": uploads, "options": options})
    write_atomically(_reading_path(uploads), content.encode())


def last_reading(uploads: list[str]) -> dict[str, Any] | None:
    """The keywords of `load` that these files last had: their corrections and preparation."""
    return next(iter(_read(_reading_path(uploads)).values()), None)


def keep_knowledge(uploads: list[str], knowledge: dict[str, Any]) -> None:
    content = json.dumps({"format": 1, "knowledge": knowledge})
    write_atomically(_knowledge_path(uploads), content.encode())


def last_knowledge(uploads: list[str]) -> dict[str, Any]:
    """What the user last stated about these files, as `Knowledge.as_dict` gives it."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return dict(json.loads(_knowledge_path(uploads).read_bytes())["knowledge"])
    return {}


def _knowledge_path(uploads: list[str]) -> Path:
    return _reading_path(uploads).with_suffix(".knowledge")


def _statuses() -> dict[str, os.stat_result]:
    root, found = home("uploads"), {}
    for path in root.glob("*/*/[!.]*"):
        with suppress(FileNotFoundError):  # Another tab is deleting it.
            found[path.relative_to(root).as_posix()] = path.stat()
    return found


def _name_path(upload: str) -> Path:
    return upload_path(upload).with_name(f".{upload_path(upload).name}.name")


def _reading_path(uploads: list[str]) -> Path:
    name = hashlib.sha256(json.dumps(sorted(uploads)).encode()).hexdigest()[:24]
    return home("readings") / f"{name}.json"


def _readings() -> dict[tuple[str, ...], dict[str, Any]]:
    paths = home("readings").glob("*.json")
    return {files: options for path in paths for files, options in _read(path).items()}


def _read(path: Path) -> dict[tuple[str, ...], dict[str, Any]]:
    """Empty where the file is absent or damaged: the upload is then read afresh."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads(path.read_bytes())
        return {tuple(stored["uploads"]): dict(stored["options"])}
    return {}
