"""The data sets that have a name: the simulated river and the UEA multivariate archive."""

import os
import shutil
import tempfile
import threading
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from urllib.error import HTTPError, URLError

import psutil

from calo_core.base.errors import CaloError
from calo_core.base.folders import atomically, home
from calo_core.base.progress import Progress, silent
from calo_core.data.readers.ts_format import read_ts
from calo_core.data.wording import absent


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
    for root in (*shipped, home("archive")):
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
        fetched = Path(scratch) / name
        _fetch(ARCHIVE[name], fetched, progress)
        progress(0.97, f"Checking {name}")
        _check(ARCHIVE[name], _pair(fetched, name))
        target = home("archive") / name
        shutil.rmtree(target, ignore_errors=True)
        with atomically(target) as draft:
            draft.mkdir()
            for file in _pair(fetched, name):
                file.rename(draft / file.name)
    return _pair(target, name)


def clear_unfinished() -> None:
    """Remove what a download had fetched when its process was ended."""
    for scratch in home("archive").glob(".*-*"):
        owner = scratch.name[1:].partition("-")[0]
        if owner.isdigit() and not psutil.pid_exists(int(owner)):
            shutil.rmtree(scratch, ignore_errors=True)


def _pair(folder: Path, name: str) -> list[Path]:
    return [folder / f"{name}_{split}.ts" for split in ("TRAIN", "TEST")]


def _fetch(entry: Entry, folder: Path, progress: Progress) -> None:
    """aeon reports no progress, so it works in a thread while the folder is watched."""
    # Its public loader would go on to parse the files, which takes minutes for the large sets.
    from aeon.datasets._data_loaders import _download_all_zenodo_files
    from aeon.datasets.tsc_datasets import tsc_zenodo

    failures: list[Exception] = []

    def fetch() -> None:
        try:
            _download_all_zenodo_files(tsc_zenodo[entry.name], str(folder))
        except Exception as error:
            failures.append(error)

    worker = threading.Thread(target=fetch, daemon=True)
    worker.start()
    running = True
    while running:
        worker.join(0.2)
        running = worker.is_alive()
        done = sum(file.stat().st_size for file in folder.glob("*")) / 1e6
        progress(0.95 * min(done / entry.megabytes, 1), f"Downloading {entry.name}: {done:,.0f} MB")
    if failures:
        cause = failures[0].__cause__ or failures[0]
        if isinstance(cause, HTTPError):
            cause.close()
        elif isinstance(cause, URLError):
            cause = OSError(cause.reason)
        raise CaloError(
            f"{entry.name} could not be downloaded ({cause}). Check the connection and try again, "
            "or get its TRAIN and TEST files from timeseriesclassification.com and load those."
        )


def _check(entry: Entry, files: list[Path]) -> None:
    """aeon takes a connection that closes early for the end of the file."""
    try:
        cases = sum(len(read_ts(file.read_bytes(), file.name).cases) for file in files)
    except (OSError, ValueError):
        cases = 0
    if cases < entry.train + entry.test:
        raise CaloError(f"The download of {entry.name} is incomplete. Try again.")
