"""The script that Plotly ships, so that nothing is fetched from the internet."""

from importlib.resources import files
from pathlib import Path

PLOTLY = Path(str(files("plotly") / "package_data/plotly.min.js"))
