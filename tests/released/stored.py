"""The files that earlier releases wrote."""

import json
import shutil
from pathlib import Path

FOLDER = Path(__file__).parent
RELEASES = {"0.1.0": FOLDER, "0.2.0": FOLDER / "0.2.0"}
FILES = FOLDER / "files"
RUNS = json.loads((FOLDER / "runs.json").read_text("utf-8"))
WORKSPACE = "0123456789abcdef"


def restore(calo_home, release="0.1.0"):
    shutil.copytree(RELEASES[release] / "home", calo_home, dirs_exist_ok=True)
