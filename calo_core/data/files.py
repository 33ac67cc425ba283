"""From paths to the data files behind them, through folders, zips and compression."""

import bz2
import gzip
import io
import lzma
import mmap
import re
import tarfile
import zipfile
import zlib
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from calo_core.base.errors import CaloError
from calo_core.data import limits
from calo_core.data.decisions import Ambiguous, Reading
from calo_core.data.options import ENCODINGS
from calo_core.data.parsing.names import words
from calo_core.data.wording import listed

_ZIPS = (".zip", ".npz", ".tar", ".tgz")
_COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
PACKED = (*_ZIPS, *_COMPRESSED)

_NOT_DATA = {"readme", "license", "licence", "changelog", "citation", "description", "truth"}
_ENCODINGS = ["utf_8", "cp1252"]
"""In turn. Detectors that score a text as prose garble a table with one € or Ω in it."""
_SPELLED = {"utf-8": "utf_8", "utf-16le": "utf_16", "utf-16be": "utf_16"}
_DEEPEST = 3
_BLOCK = 1 << 24


@dataclass(frozen=True)
class File:
    path: PurePosixPath
    """From the folder or zip that was given, so that no message shows more of the disk."""
    open: Callable[[], IO[bytes]]
    size: int

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def read(self, size: int = -1) -> bytes:
        with _explained(self.name), self.open() as stream:
            return stream.read(size)

    def mapped(self) -> bytes | mmap.mmap:
        """The content. A file on the disk is not copied, and only what is used of it is read."""
        with _explained(self.name), self.open() as stream:
            if self.size and type(stream) is io.BufferedReader:
                return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
            return stream.read()

    def text(self, encoding: str | None, reading: Reading) -> bytes:
        """The content as UTF-8. Without `encoding`, a byte-order mark or `_ENCODINGS` tells it."""
        text = self._decoded(encoding, reading)
        return text if b"\n" in text else text.replace(b"\r", b"\n")

    def _decoded(self, encoding: str | None, reading: Reading) -> bytes:
        raw = self.read()
        if not raw or raw.isspace():
            raise CaloError(f"{self.name} is empty. Export it again.")
        if encoding is not None:
            words = ENCODINGS.get(encoding, encoding)
            reading.decide(f"The text's encoding is {words}.", encoding=encoding)
            try:
                return raw.decode(encoding).removeprefix("\ufeff").encode()
            except (LookupError, ValueError):
                raise CaloError(
                    f"{self.name} is not text in {words}. Choose another encoding."
                ) from None
        from bs4.dammit import UnicodeDammit  # Slow to import, and only the worker needs it.

        decoded = UnicodeDammit(raw, user_encodings=_ENCODINGS)
        text, found = decoded.unicode_markup or "", decoded.original_encoding or ""
        found = found if found in _ENCODINGS else _SPELLED.get(found, "")
        if "\x00" in text[:8] or (not found and b"\x00" in raw[:512]):
            raise CaloError(
                f"{self.name} is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding, or "
                "save it as CSV (UTF-8), xlsx or Parquet."
            )
        unsaid = f"{self.name} doesn't say how its text is encoded."
        if not found or decoded.contains_replacement_characters:
            choices = {f"{ENCODINGS[key]}: {line}": key for key, line in spellings(raw).items()}
            raise Ambiguous(f"{unsaid} Which of these reads right?", "encoding", choices)
        reading.decide(encoding=found)
        if found == "cp1252" and not reading.spellings:
            reading.spellings = spellings(raw)
            reading.note(
                f"{unsaid} {ENCODINGS[found]} is assumed, so that it reads "
                f"{reading.spellings[found]!r}. If that is garbled, choose another encoding."
            )
        return raw if found == "utf_8" and not raw.startswith(BOM_UTF8) else text.encode()


def spellings(raw: bytes) -> dict[str, str]:
    """By each encoding that can be meant, how the first line with unusual characters then reads."""
    odd = re.search(rb"[\x80-\xff]", raw)
    first = odd.start() if odd else 0
    start = max(raw.rfind(b"\n", 0, first) + 1, first - 20)
    sample = b"\n".join(raw[start : start + (1 << 16)].splitlines()[:20])
    found = {}
    for encoding in (name for name in ENCODINGS if not name.startswith("utf")):
        with suppress(UnicodeDecodeError):
            found[encoding] = sample.decode(encoding).partition("\n")[0][:60].replace("\t", " ")
    return found


def gather(paths: Sequence[Path], families: Mapping[str, str], reading: Reading) -> list[File]:
    """Every data file, with the limits on bytes and files checked before anything is parsed.

    `families` says by suffix which files hold data, and which can be read together.
    """
    files, size = [], 0
    for path in paths:
        with _explained(path.name):
            if path.is_dir():
                inside = [on_disk(one, path) for one in path.rglob("*") if one.is_file()]
                members = _data_files(inside, path.name, families, reading)
            else:
                members = [on_disk(path, path.parent)]
        for file in (file for one in members for file in _unpacked(one, families, reading)):
            files.append(file)
            limits.check_bytes(size := size + file.size, paths[0].name)
            limits.check_files(len(files), paths[0].name)
    return files


def on_disk(path: Path, folder: Path) -> File:
    with _explained(path.name):
        name = PurePosixPath(path.relative_to(folder).as_posix())
        return File(name, lambda: path.open("rb"), path.stat().st_size)


def _unpacked(
    file: File, families: Mapping[str, str], reading: Reading, depth: int = 0
) -> Iterator[File]:
    if file.suffix not in PACKED:
        yield file
        return
    if depth == _DEEPEST:
        raise CaloError(f"{file.path.parts[0]} is packed too many times over. Unpack it first.")
    limits.check_bytes(file.size, file.name)
    inner = file.path.with_suffix("")
    with _explained(file.name):
        if file.suffix in _COMPRESSED:
            content = io.BytesIO()
            with file.open() as packed, _COMPRESSED[file.suffix](packed) as stream:
                while content.write(stream.read(_BLOCK)):
                    limits.check_bytes(content.tell(), file.name)
            members = [File(inner, partial(io.BytesIO, content.getvalue()), content.tell())]
        else:
            chosen = _data_files(list(_members(file)), file.name, families, reading)
            members = [replace(member, path=inner / member.path) for member in chosen]
    for member in members:
        yield from _unpacked(member, families, reading, depth + 1)


def _members(archive: File) -> Iterator[File]:
    """Neither library yields more than the size that a member declares. No link is followed."""
    content = io.BytesIO(archive.read())
    found: list[tuple[str, Any, int]]
    if archive.suffix in (".tar", ".tgz"):
        tar = tarfile.open(fileobj=content)  # noqa: SIM115
        found = [(one.name, partial(tar.extractfile, one), one.size) for one in tar if one.isreg()]
    else:
        zipped = zipfile.ZipFile(content)
        entries = (one for one in zipped.infolist() if not one.is_dir())
        found = [(one.filename, partial(zipped.open, one), one.file_size) for one in entries]
    for name, opened, size in found:
        yield File(PurePosixPath(name.replace("\\", "/").lstrip("/")), opened, size)


def _data_files(
    files: list[File], owner: str, families: Mapping[str, str], reading: Reading
) -> list[File]:
    """Those worth reading, in the order that a person would number them.

    Beside the family with the most bytes, the others only describe it.
    """
    limits.check_files(len(files), owner)
    names = {file.path: file for file in files}
    shown = [n for n in names if not any(p.startswith((".", "~$", "__MACOSX")) for p in n.parts)]
    chosen = [
        name
        for name in shown
        if name.suffix.lower() in (*families, *PACKED) and _NOT_DATA.isdisjoint(words(name.stem))
    ]
    sizes: Counter[str] = Counter()
    for name in chosen:
        sizes[families.get(name.suffix.lower(), "")] += names[name].size
    largest = max(set(sizes) - {""}, key=lambda family: (sizes[family], family), default="")
    most = [name for name in chosen if families.get(name.suffix.lower(), largest) == largest]
    # The archives ship a set in several formats, and in equal-length and filled-in versions.
    if archive := [name for name in chosen if name.suffix.lower() == ".ts"]:
        chosen = [n for n in archive if {"eq", "nmv"}.isdisjoint(words(n.stem))] or archive
    elif not chosen:
        raise CaloError(f"{owner} holds no data file. Add a CSV, xlsx, Parquet, .ts or .npy file.")
    elif left := set(shown) - set(chosen := most):
        reading.note(f"Not read from {owner}: {listed(sorted(name.name for name in left))}.")
    chosen.sort(key=lambda name: ([word.zfill(20) for word in words(str(name))], name))
    return [names[name] for name in chosen]


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise CaloError(f"There is no file named {name}. Check its name and folder.") from None
    except PermissionError:
        raise CaloError(f"{name} may not be read. Close it in other programs.") from None
    except (
        OSError,
        EOFError,
        zipfile.BadZipFile,
        tarfile.TarError,
        zlib.error,
        lzma.LZMAError,
    ) as error:
        raise CaloError(f"{name} is damaged or cut short ({error}). Save it again.") from None
    except RuntimeError:
        raise CaloError(
            f"{name} has a password or is packed in an unusual way. Unpack it first."
        ) from None
