"""Writing a figure to a file without the dashboard."""

import asyncio
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from calo_core.base.errors import CaloError
from calo_core.base.folders import write_atomically
from calo_core.figures.figure import IMAGES, PLOTLY, Figure

_PRINT = {"width": 1000, "scale": 3}


def check_output(path: Path, formats: tuple[str, ...], images: bool = True) -> str:
    """The format that `path` asks for. Call it before long work, so that a slip costs nothing."""
    suffix = path.suffix.removeprefix(".").lower()
    if suffix not in (formats := (*formats, *IMAGES * images)):
        endings = ", ".join(f".{name}" for name in formats)
        raise CaloError(f"The format follows the name of {path.name}. End it in one of {endings}.")
    if suffix in IMAGES and not can_draw_images():
        raise CaloError(
            f"Writing .{suffix} here needs Chrome and `pip install kaleido`. Without them, "
            "write .html, or export from the dashboard."
        )
    return suffix


def save_figure(figure: Figure, path: Path) -> None:
    """The format follows the suffix."""
    suffix = check_output(path, tuple(figure.writers))
    if suffix in IMAGES:
        write_atomically(path, images({path.name: figure}, (suffix,))[path.name][suffix])
    else:
        write_atomically(path, figure.writers[suffix]())


def can_draw_images() -> bool:
    return find_spec("kaleido") is not None


def images(figures: Mapping[str, Figure], suffixes: tuple[str, ...]) -> dict[str, dict[str, bytes]]:
    """Each figure in each format, all drawn by one Chrome."""
    from kaleido import Kaleido
    from kaleido.errors import ChromeNotFoundError

    async def draw() -> dict[str, dict[str, bytes]]:
        files: dict[str, dict[str, bytes]] = {name: {} for name in figures}
        # By default Kaleido loads MathJax from the internet.
        async with Kaleido(plotlyjs=str(PLOTLY), mathjax=False) as chrome:
            for name, figure in figures.items():
                spec = figure.spec()
                size = _PRINT | {
                    k: v for k, v in spec["layout"].items() if k in ("width", "height")
                }
                for suffix in suffixes:
                    files[name][suffix] = await chrome.calc_fig(spec, {**size, "format": suffix})
        return files

    try:
        return asyncio.run(draw())
    except ChromeNotFoundError as error:
        raise CaloError("Images need Chrome or Chromium. Install one, or write .html.") from error
