"""The files that release 0.1.0 wrote."""

import json
import shutil
from pathlib import Path

FOLDER = Path(__file__).parent
FILES = FOLDER / "files"
RUNS = json.loads((FOLDER / "runs.json").read_text("utf-8"))
WORKSPACE = "0123456789abcdef"


def restore(calo_home):
    shutil.copytree(FOLDER / "home", calo_home, dirs_exist_ok=True)
