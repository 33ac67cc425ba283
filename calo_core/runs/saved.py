"""Saved runs: a folder, or a zip, of `run.json` and `weights.safetensors`.

Listing runs and reading their records needs no torch.
"""

import hashlib
import io
import json
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from calo_core.base.errors import CaloError
from calo_core.base.folders import check_writable, home, in_home, write_atomically, writing
from calo_core.evaluate.record import Record
from calo_core.evaluate.results import Column

if TYPE_CHECKING:
    from calo_core.evaluate.run import Run

FORMAT = 3
RECORD, WEIGHTS = "run.json", "weights.safetensors"
MAX_FILE_BYTES = 2 * 10**9
_UNPACKED_BYTES, _UNPACKED_A_BYTE = 2 * 10**7, 12
"""Parsed JSON takes up to 25 times its size, so a zip gets the memory that a data file does."""
_ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")
_CHECKSUM = "weights_sha256"
_DAMAGE = ValueError, TypeError, OSError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error
_RECORDS = TypeAdapter(Record)


def check_room() -> None:
    """Refuse now what could not be saved after the work."""
    check_writable(home("runs") / RECORD)


def save_run(run: "Run") -> str:
    """Add a run to the saved ones, whole or not at all. Return its id."""
    return _store(*_packed(run))


def zip_of(run: "Run") -> bytes:
    """What `zipped_run` gives, of a run that need not be saved."""
    return _zipped(*_packed(run))


def load_run(path: str | os.PathLike[str], *, device: str | None = None) -> "Run":
    """Open a trained run, on any device.

    Args:
        path: Its folder, its zip, or the id of a saved one.
        device: Where it runs. None is the one chosen for its training, if this machine has it.
    """
    path = _located(path)
    with _reading(path.name):
        return _opened(*_files(path), device, path.name)


def record_of(path: str | os.PathLike[str]) -> Record:
    """The record of anything that `load_run` takes."""
    path = _located(path)
    with _reading(path.name):
        return _record(_stored(_files(path)[0]))


def saved_runs() -> dict[str, Record]:
    """By id, the newest first. A damaged run is passed over, and hides no other."""
    found = {}
    for folder in in_home("runs").glob("*"):
        if _ID.fullmatch(folder.name):
            with suppress(CaloError):
                found[folder.name] = read_record(folder.name)
    return dict(sorted(found.items(), key=lambda item: item[1].created.timestamp(), reverse=True))


def read_record(id: str) -> Record:
    path = run_folder(id) / RECORD
    with _reading(id):
        status = path.stat()
        return _record_at(path, status.st_mtime_ns, status.st_size)


def run_folder(id: str) -> Path:
    folder = in_home("runs") / id
    if not _ID.fullmatch(id) or not folder.is_dir():
        raise CaloError(f"There is no saved run {id}. It may have been deleted.")
    return folder


def add_rivals(id: str, predictions: dict[str, Column]) -> None:
    """Keep baselines' or ablations' test predictions with a run."""
    with _changing(id):
        path = run_folder(id) / RECORD
        with _reading(id):
            stored = _stored(path.read_bytes())
            stored["results"]["rivals"] = _record(stored).results.rivals | predictions
            _record(stored)
        write_atomically(path, json.dumps(stored).encode())


def delete_run(id: str) -> None:
    with writing(folder := run_folder(id)):
        shutil.rmtree(folder)


def zipped_run(id: str) -> bytes:
    with _reading(id):
        record, weights = _files(run_folder(id))
        _check_weights(_stored(record), weights, id)
    return _zipped(record, weights)


def import_run(name: str, content: bytes) -> str:
    """Add a downloaded run, once it has been seen to open. Return its id."""
    with _reading(name):
        record, weights = _unzipped(io.BytesIO(content))
        _opened(record, weights, "cpu", name)
    return _store(record, weights)


def _located(path: str | os.PathLike[str]) -> Path:
    if _ID.fullmatch(str(path)) and not os.path.exists(path):
        return run_folder(str(path))
    if not (path := Path(path).expanduser()).exists():
        raise CaloError(f"There is no run at {path}. Give a run's folder, its zip or its id.")
    return path


def _files(path: Path) -> tuple[bytes, bytes]:
    if path.is_dir():
        return (path / RECORD).read_bytes(), (path / WEIGHTS).read_bytes()
    return _unzipped(path)


def _packed(run: "Run") -> tuple[bytes, bytes]:
    from calo_core.runs.saved_weights import weights_of

    weights = weights_of(run)
    stored = {"format": FORMAT, _CHECKSUM: hashlib.sha256(weights).hexdigest()}
    stored |= _RECORDS.dump_python(run.record, mode="json")
    return json.dumps(stored).encode(), weights


def _zipped(record: bytes, weights: bytes) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(RECORD, record)
        archive.writestr(WEIGHTS, weights)
    return content.getvalue()


@contextmanager
def _changing(id: str) -> Iterator[Path]:
    """A run's folder, for one process at a time. Taking the lock is a write too."""
    with writing(folder := home("runs") / id), FileLock(folder.with_name(".lock")):
        yield folder


def _store(content: bytes, weights: bytes) -> str:
    """No rename is needed, which Windows might refuse: a run counts once its record is whole."""
    # The id follows from the content, so importing a run twice keeps it once.
    created = _record(_stored(content)).created
    id = f"{created:%Y%m%d-%H%M%S}-{hashlib.sha256(weights).hexdigest()[:6]}"
    with _changing(id) as folder:
        is_new = not folder.exists()
        try:
            folder.mkdir(exist_ok=True)
            if not (folder / WEIGHTS).exists() or (folder / WEIGHTS).read_bytes() != weights:
                (folder / WEIGHTS).write_bytes(weights)
            if id not in saved_runs():
                (folder / RECORD).write_bytes(content)
        except OSError:
            if is_new:
                shutil.rmtree(folder, ignore_errors=True)
            raise
    return id


def _stored(content: bytes) -> dict[str, Any]:
    stored = json.loads(content)
    version = stored.get("format") if isinstance(stored, dict) else None
    if not isinstance(version, int):
        raise ValueError(f"its {RECORD} has no format version")
    if version > FORMAT:
        raise ValueError(f"it has format {version}, from a later release. Upgrade CaLo Explorer")
    return stored


def _record(stored: dict[str, Any]) -> Record:
    """What an earlier format lacks has a default."""
    return _RECORDS.validate_python(stored)


@lru_cache(1024)
def _record_at(path: Path, *stamp: int) -> Record:
    return _record(_stored(path.read_bytes()))


def _opened(content: bytes, weights: bytes, device: str | None, name: str) -> "Run":
    stored = _stored(content)
    record = _record(stored)
    _check_weights(stored, weights, name)

    from calo_core.runs.saved_weights import restore

    return restore(record, weights, device)


def _check_weights(stored: dict[str, Any], weights: bytes, name: str) -> None:
    """Format 1 has no checksum, but the id in its folder's name ends in the start of one."""
    expected = stored.get(_CHECKSUM)
    if stored["format"] == 1:
        expected = name[-6:] if _ID.fullmatch(name) else ""
    if not hashlib.sha256(weights).hexdigest().startswith(str(expected)):
        raise ValueError("its weights are damaged, and do not match their checksum")


def _unzipped(file: Path | io.BytesIO) -> tuple[bytes, bytes]:
    """The two files, from whichever folder of the zip: people unpack a run and zip it again."""
    size = file.stat().st_size if isinstance(file, Path) else len(file.getbuffer())
    most = _UNPACKED_BYTES + _UNPACKED_A_BYTE * size
    with zipfile.ZipFile(file) as archive:
        members = {member.filename.rpartition("/")[2]: member for member in archive.infolist()}
        for name in (RECORD, WEIGHTS):
            if name not in members:
                raise ValueError(f"it holds no {name}")
            if members[name].file_size > MAX_FILE_BYTES:
                raise ValueError(f"its {name} is larger than {MAX_FILE_BYTES // 10**9} GB")
            # zipfile stops at the declared size only with deflate, and only if asked for that size.
            if members[name].file_size > most or members[name].compress_type > zipfile.ZIP_DEFLATED:
                raise ValueError(f"its {name} is packed more tightly than a run's is")
        record, weights = (
            archive.open(members[n]).read(members[n].file_size) for n in (RECORD, WEIGHTS)
        )
        return record, weights


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except CaloError:
        raise
    except _DAMAGE as error:
        reason = str(error)
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            reason = f"{'.'.join(map(str, first['loc'])) or RECORD}: {first['msg']}"
        raise CaloError(
            f"{name} cannot be opened as a run ({reason}). Download the run again from the Train "
            "page, or save it with `calo train -o`."
        ) from error
