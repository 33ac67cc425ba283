"""The data sets that have a name: the simulated river and the UEA multivariate archive."""

import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from http.client import HTTPException
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

import psutil

from calo_core.base.errors import CaloError
from calo_core.base.folders import atomically, home, in_home
from calo_core.base.progress import Progress, silent
from calo_core.data.wording import absent

ZENODO = "https://zenodo.org/api/records/"
_HEADERS = {"User-Agent": "calo-explorer"}
_PAUSES = (1, 4, 15)
"""Seconds before each further try."""
_ELSEWHERE = "You can also get its TRAIN and TEST files from timeseriesclassification.com."


@dataclass(frozen=True)
class Entry:
    name: str
    kind: str
    train: int
    test: int
    channels: int
    length: int
    """Of the longest case."""
    classes: int
    in_paper: bool
    """Whether it is one of the 21 sets of the CaLoNet paper."""

    @property
    def megabytes(self) -> float:
        """Roughly, at nine characters a number."""
        return (self.train + self.test) * self.channels * self.length * 9 / 1e6


# Sizes: Table 1 of the CaLoNet paper, and for the other nine Bagnall et al. (2018), whose
# division into training and test cases differs a little between releases of the archive.
ARCHIVE = {
    entry.name: entry
    for entry in (
        Entry("ArticularyWordRecognition", "Motion", 275, 300, 9, 144, 25, True),
        Entry("AtrialFibrillation", "ECG", 15, 15, 2, 640, 3, True),
        Entry("BasicMotions", "Human activity", 40, 40, 6, 100, 4, True),
        Entry("CharacterTrajectories", "Motion", 1422, 1436, 3, 182, 20, True),
        Entry("Cricket", "Human activity", 108, 72, 6, 1197, 12, True),
        Entry("DuckDuckGeese", "Audio spectra", 60, 40, 1345, 270, 5, False),
        Entry("EigenWorms", "Motion", 128, 131, 6, 17984, 5, False),
        Entry("Epilepsy", "Human activity", 137, 138, 3, 206, 4, False),
        Entry("ERing", "Human activity", 30, 270, 4, 65, 6, False),
        Entry("EthanolConcentration", "Other", 261, 263, 3, 1751, 4, True),
        Entry("FaceDetection", "EEG/MEG", 5890, 3524, 144, 62, 2, True),
        Entry("FingerMovements", "EEG/MEG", 316, 100, 28, 50, 2, False),
        Entry("HandMovementDirection", "EEG/MEG", 160, 74, 10, 400, 4, True),
        Entry("Handwriting", "Human activity", 150, 850, 3, 152, 26, False),
        Entry("Heartbeat", "Audio spectra", 204, 205, 61, 405, 2, True),
        Entry("InsectWingbeat", "Audio spectra", 30000, 20000, 200, 22, 10, False),
        Entry("JapaneseVowels", "Audio spectra", 270, 370, 12, 29, 9, True),
        Entry("Libras", "Human activity", 180, 180, 2, 45, 15, True),
        Entry("LSST", "Other", 2459, 2466, 6, 36, 14, True),
        Entry("MotorImagery", "EEG/MEG", 278, 100, 64, 3000, 2, True),
        Entry("NATOPS", "Human activity", 180, 180, 24, 51, 6, True),
        Entry("PEMS-SF", "Other", 267, 173, 963, 144, 7, True),
        Entry("PenDigits", "Motion", 7494, 3498, 2, 8, 10, True),
        Entry("PhonemeSpectra", "Audio spectra", 3315, 3353, 11, 217, 39, False),
        Entry("RacketSports", "Human activity", 151, 152, 6, 30, 4, False),
        Entry("SelfRegulationSCP1", "EEG/MEG", 268, 293, 6, 896, 2, True),
        Entry("SelfRegulationSCP2", "EEG/MEG", 200, 180, 7, 1152, 2, True),
        Entry("SpokenArabicDigits", "Audio spectra", 6599, 2199, 13, 93, 10, True),
        Entry("StandWalkJump", "ECG", 12, 15, 4, 2500, 3, True),
        Entry("UWaveGestureLibrary", "Human activity", 120, 320, 3, 315, 8, True),
    )
}


def offline_files(name: str) -> list[Path] | None:
    """The TRAIN and TEST file, if aeon ships them or they have been downloaded."""
    # Importing aeon.datasets takes seconds; finding its folder takes none.
    aeon = find_spec("aeon")
    shipped = [Path(aeon.origin).parent / "datasets" / "data"] if aeon and aeon.origin else []
    for root in (*shipped, in_home("archive")):
        if all(file.is_file() for file in _pair(root / name, name)):
            return _pair(root / name, name)
    return None


def download(name: str, progress: Progress = silent) -> list[Path]:
    """Fetch a set of the archive into the user's data folder: all of it or nothing."""
    if name not in ARCHIVE:
        raise absent("The UEA archive", "data set", name, ARCHIVE)
    if files := offline_files(name):
        return files
    clear_unfinished()
    progress(0, f"Asking Zenodo for {name}")
    with tempfile.TemporaryDirectory(
        dir=home("archive"), prefix=f".{os.getpid()}-", ignore_cleanup_errors=True
    ) as scratch:
        fetched = _pair(Path(scratch), name)
        listing = _retried(name, partial(_listing, name))
        known = {entry["key"]: entry for entry in listing.get("files", ())}
        if lacking := [file.name for file in fetched if file.name not in known]:
            raise CaloError(f"Zenodo's record of {name} lacks {lacking[0]}. {_ELSEWHERE}")
        sizes = [known[file.name]["size"] for file in fetched]
        for before, file in zip((0, sizes[0]), fetched, strict=True):

            def report(size: int, before: int = before) -> None:
                done = before + size
                progress(min(done / sum(sizes), 1), f"Downloading {name}: {done / 1e6:,.0f} MB")

            _retried(name, partial(_fetch, known[file.name], file, report))
        target = home("archive") / name
        shutil.rmtree(target, ignore_errors=True)
        with atomically(target) as draft:
            draft.mkdir()
            for file in fetched:
                file.rename(draft / file.name)
    return _pair(target, name)


def clear_unfinished() -> None:
    """Remove what a download had fetched when its process was ended."""
    for scratch in in_home("archive").glob(".*-*"):
        owner = scratch.name[1:].partition("-")[0]
        if owner.isdigit() and not psutil.pid_exists(int(owner)):
            shutil.rmtree(scratch, ignore_errors=True)


def _pair(folder: Path, name: str) -> list[Path]:
    return [folder / f"{name}_{split}.ts" for split in ("TRAIN", "TEST")]


def _listing(name: str) -> dict[str, Any]:
    from aeon.datasets.tsc_datasets import tsc_zenodo

    with urlopen(Request(f"{ZENODO}{tsc_zenodo[name]}", headers=_HEADERS), timeout=30) as response:
        return json.load(response)


def _fetch(entry: dict[str, Any], file: Path, report: Callable[[int], None]) -> None:
    """aeon's own download never retries, and also fetches versions that we don't use."""
    request, digest = (
        Request(entry["links"]["self"], headers=_HEADERS),
        hashlib.md5(usedforsecurity=False),
    )
    with urlopen(request, timeout=120) as response, file.open("wb") as target:
        while block := response.read(1 << 20):
            target.write(block)
            digest.update(block)
            report(target.tell())
    if entry["checksum"] != f"md5:{digest.hexdigest()}":
        raise OSError(f"{file.name} arrived incomplete")


def _retried(name: str, attempt: Callable[[], Any]) -> Any:
    for pause in (*_PAUSES, None):
        try:
            return attempt()
        except (OSError, HTTPException, json.JSONDecodeError) as error:
            final = isinstance(error, HTTPError) and error.code in (403, 404, 410)
            if isinstance(error, HTTPError):
                error.close()
            if pause is None or final:
                cause = error.reason if type(error) is URLError else error
                raise CaloError(
                    f"{name} could not be downloaded ({cause}). Check the connection and try "
                    f"again. {_ELSEWHERE}"
                ) from None
            time.sleep(pause)
    return None
