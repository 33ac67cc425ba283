"""From paths to the data files behind them, through folders, zips and compression."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import charset_normalizer

from calo_core.base.errors import CaloError
from calo_core.data import limits
from calo_core.data.decisions import Reading
from calo_core.data.options import ENCODINGS
from calo_core.data.parsing.names import words
from calo_core.data.wording import listed

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
_TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ".asc", ".log", ".lvm", ".prn", ".arff")
_ZIPS = (".zip", ".npz")
_COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
SUFFIXES = (*_TEXT, *WORKBOOKS, *PARQUET, ".ts", ".npy", *_ZIPS, *_COMPRESSED)

_NOT_DATA = {"readme", "license", "licence", "changelog", "citation", "description", "truth"}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_DEEPEST = 3
_BLOCK = 1 << 24
_KEPT_WHILE_COUNTING = 1 << 28


@dataclass(frozen=True)
class File:
    path: PurePosixPath
    """From the folder or zip that was given, so that no message shows more of the disk."""
    open: Callable[[], IO[bytes]]

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def read(self, size: int = -1) -> bytes:
        with _explained(self.name), self.open() as stream:
            return stream.read(size)

    def text(self, encoding: str | None, reading: Reading) -> bytes:
        """The content as UTF-8."""
        raw = self.read()
        if not raw or raw.isspace():
            raise CaloError(f"{self.name} is empty. Export it again.")
        if encoding is None and raw.isascii() and b"\x00" not in raw[:8]:  # Already UTF-8.
            reading.decide(encoding="utf_8")
            return raw
        known = [encoding] if encoding else _ENCODINGS
        fits = charset_normalizer.from_bytes(raw, cp_isolation=known, threshold=10)
        # Its own ranking is for prose, and takes a table's few UTF-8 signs for Windows text.
        match = min(fits, key=lambda fit: fit.encoding == "cp1252", default=None)
        if match is None or "\x00" in str(match)[:8]:
            raise CaloError(
                f"{self.name} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Name "
                "its encoding, or save it as CSV (UTF-8), xlsx, Parquet, .ts or .npy."
            )
        plain = match.encoding == "utf_8"
        sentence = f"The text's encoding is {ENCODINGS.get(match.encoding, encoding)}."
        reading.decide("" if plain else sentence, encoding=match.encoding)
        return raw if plain and not match.bom else str(match).encode()


def gather(paths: Sequence[Path], reading: Reading) -> list[File]:
    """Every data file, with the limits on bytes and files checked before anything is parsed."""
    budget = _Budget(paths[0].name)
    files = []
    for path in paths:
        with _explained(path.name):
            if path.is_dir():
                inside = {PurePosixPath(p.relative_to(path).as_posix()): p for p in path.rglob("*")}
                names = [name for name, member in inside.items() if member.is_file()]
                members = {name: inside[name] for name in _data_files(names, path.name, reading)}
            else:
                members = {PurePosixPath(path.name): path}
            for name, member in members.items():
                file = File(name, partial(_open_binary, member))
                files += _unpacked(file, member.stat().st_size, budget, reading)
    return files


def _open_binary(path: Path) -> IO[bytes]:
    return path.open("rb")


@dataclass
class _Budget:
    name: str
    size: int = 0
    files: int = 0

    def spend(self, size: int, files: int = 0) -> None:
        self.size += size
        self.files += files
        limits.check_bytes(self.size, self.name)
        limits.check_files(self.files, self.name)


def _unpacked(file: File, size: int, budget: _Budget, reading: Reading, depth: int = 0) -> list:
    if file.suffix not in (*_ZIPS, *_COMPRESSED):
        budget.spend(size, files=1)
        return [file]
    if depth == _DEEPEST:
        raise CaloError(f"{budget.name} is packed too many times over. Unpack it first.")
    limits.check_bytes(size, file.name)
    if file.suffix in _COMPRESSED:
        content = _decompressed(file, size, budget)
        inner = File(file.path.with_suffix(""), partial(io.BytesIO, content))
        return _unpacked(inner, len(content), budget, reading, depth + 1)
    with _explained(file.name):
        archive = zipfile.ZipFile(io.BytesIO(file.read()))
    # zipfile never yields more than the size that a member declares.
    entries = {
        PurePosixPath(entry.filename.replace("\\", "/").lstrip("/")): entry
        for entry in archive.infolist()
        if not entry.is_dir()
    }
    folder = file.path.with_suffix("")
    files = []
    for name in _data_files(list(entries), file.name, reading):
        member = File(folder / name, partial(archive.open, entries[name]))
        files += _unpacked(member, entries[name].file_size, budget, reading, depth + 1)
    return files


def _decompressed(file: File, size: int, budget: _Budget) -> bytes:
    """A large content is only counted at first, so that refusing it takes little memory."""
    with _explained(file.name), file.open() as packed:
        declared = 0
        if file.suffix == ".gz":
            packed.seek(max(size - 4, 0))
            declared = int.from_bytes(packed.read(4), "little")
            packed.seek(0)
        with _COMPRESSED[file.suffix](packed) as stream:
            blocks, total = [], 0
            while block := stream.read(_BLOCK):
                total += len(block)
                # gzip's last bytes give its size modulo 4 GiB, but are noise in a file that is cut
                # short. So they count only as far as the ratio of packing bears them out.
                expected = min(declared, total * size // packed.tell())
                limits.check_bytes(budget.size + max(total, expected), budget.name)
                if total <= _KEPT_WHILE_COUNTING:
                    blocks.append(block)
            if total <= _KEPT_WHILE_COUNTING:
                return b"".join(blocks)
            del blocks
            stream.seek(0)
            return stream.read(total)


def _data_files(names: list[PurePosixPath], owner: str, reading: Reading) -> list[PurePosixPath]:
    """Those worth reading, in the order that a person would number them."""
    limits.check_files(len(names), owner)
    shown = [n for n in names if not any(p.startswith((".", "~$", "__MACOSX")) for p in n.parts)]
    chosen = [
        name
        for name in shown
        if name.suffix.lower() in SUFFIXES and _NOT_DATA.isdisjoint(words(name.stem))
    ]
    # The archives ship a set in several formats, and in equal-length and filled-in versions.
    if archive := [name for name in chosen if name.suffix.lower() == ".ts"]:
        chosen = [n for n in archive if {"eq", "nmv"}.isdisjoint(words(n.stem))] or archive
    elif not chosen:
        raise CaloError(f"{owner} holds no data file. Add a CSV, xlsx, Parquet, .ts or .npy file.")
    elif left := set(shown) - set(chosen):
        reading.note(f"Not read from {owner}: {listed(sorted(name.name for name in left))}.")
    return sorted(chosen, key=lambda n: ([word.zfill(20) for word in words(str(n))], n))


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise CaloError(f"There is no file named {name}. Check its name and folder.") from None
    except PermissionError:
        raise CaloError(f"{name} may not be read. Close it in other programs.") from None
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise CaloError(f"{name} is damaged or cut short ({error}). Save it again.") from None
    except RuntimeError:
        raise CaloError(
            f"{name} has a password or is packed in an unusual way. Unpack it first."
        ) from None
