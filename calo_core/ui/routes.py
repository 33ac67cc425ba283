"""What the server offers beside the pages: scripts, and the files of the export control."""

import json
from base64 import b64decode
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from plotly.io.json import to_json_plotly
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

from calo_core.base.errors import CaloError
from calo_core.figures.figure import PLOTLY, Figure
from calo_core.figures.pdf import svg_to_pdf

if TYPE_CHECKING:  # It brings the engine along, which the server need not wait for.
    from calo_core.figures.report.document import Report

on_screen: WeakValueDictionary[str, "Figure | Report"] = WeakValueDictionary()
"""Figures by a secret that only their own tab knows. The tab's session keeps them alive."""


def _script(request: Request) -> Response:
    from calo_core.figures.graph.live import VIS_NETWORK  # not before the server listens

    path = {"plotly.js": PLOTLY, "vis-network.js": VIS_NETWORK}.get(request.path_params["name"])
    if path is None:
        return PlainTextResponse("No such script.", 404)
    return FileResponse(path, media_type="text/javascript")


async def _export(request: Request) -> Response:
    shown, suffix = on_screen.get(request.path_params["secret"]), request.path_params["suffix"]
    if shown is None:
        return PlainTextResponse("This figure is out of date. Refresh the page.", 404)
    body = await request.body()
    writers = (
        _figure_files(shown, body) if isinstance(shown, Figure) else _report_files(shown, body)
    )
    if suffix not in writers:
        return PlainTextResponse("There is no such format.", 404)
    try:
        content = await run_in_threadpool(writers[suffix])
    except CaloError as error:
        return PlainTextResponse(str(error), 400)
    return Response(content, media_type="application/octet-stream")


def _figure_files(figure: Figure, svg: bytes) -> dict[str, Callable[[], Any]]:
    """The browser draws images from the "json", and sends its SVG back for the "pdf"."""
    return {
        "json": lambda: to_json_plotly(figure.spec()),
        "pdf": lambda: svg_to_pdf(svg),
        **figure.writers,
    }


def _report_files(report: "Report", drawn: bytes) -> dict[str, Callable[[], Any]]:
    def archive() -> bytes:
        images = {}
        for name, files in json.loads(drawn).items():
            svg = files["svg"].encode()
            images[name] = {"png": b64decode(files["png"]), "svg": svg, "pdf": svg_to_pdf(svg)}
        return report.zip(images)

    figures = report.figures.items()
    return {"json": lambda: to_json_plotly({name: f.spec() for name, f in figures}), "zip": archive}


ROUTES = [
    Route("/calo/scripts/{name}", _script),
    Route("/calo/export/{secret}/{suffix}", _export, methods=["POST"]),
]
