"""`calo explain`"""

from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from calo_core.base.errors import CaloError, require_choice
from calo_core.commands.console import AsJson, print_json, print_lines, progress_line
from calo_core.commands.options import Paths, Run, RunDevice, option, output_option
from calo_core.commands.reading import reads_data

if TYPE_CHECKING:
    from calo_core.explain.casebook import Casebook

_MOST_DRAWN = 12
_PICKS = (
    "per-class, mistakes, least-certain, all, or nearest (to the first --case) of another class. "
    "A number's low, middle and high predictions stand in for classes. [default: per-class]"
)


class View(StrEnum):
    MAPS = "maps"
    LOCAL = "local"
    ATTENTION = "attention"
    CBAM = "cbam"
    LINKS = "links"
    CLASS_LINKS = "class-links"
    SOUGHT = "sought"
    OPINIONS = "opinions"
    DELETION = "deletion"
    RANDOMISED = "randomised"
    AVERAGES = "averages"
    CHANNELS = "channels"


_WITH_MAPS = (View.MAPS, View.LOCAL, View.SOUGHT, View.OPINIONS, View.RANDOMISED, View.AVERAGES)


@partial(reads_data, as_run=True, engine="runs.saved")
def explain(
    run: Run,
    data: Any,
    output: Annotated[
        Paths, output_option("As .html, .png, .svg, .pdf, .csv or .npz. Repeatable.")
    ] = None,
    cases: Annotated[
        list[str] | None, option("NAME", "As `calo predict` names it. Repeatable.", "--case")
    ] = None,
    pick: Annotated[str | None, option("HOW", _PICKS)] = None,
    labels: Annotated[
        list[str] | None,
        option("LABEL", "Explain this class, not the predicted. Repeatable.", "--class"),
    ] = None,
    against: Annotated[str | None, option("RUN", "Show each map beside this other run's.")] = None,
    view: Annotated[
        View,
        typer.Option(
            help="maps, deletion and randomised cover the chosen cases; averages, channels "
            "and class-links cover all classes; the rest show the first case."
        ),
    ] = View.MAPS,
    method: Annotated[
        str, typer.Option(help="grad-cam, original, integrated-gradients or occlusion.")
    ] = "grad-cam",
    device: RunDevice = None,
    as_json: AsJson = False,
) -> None:
    """Show which channel and which moment made a saved run decide as it did.

    On the data that the run was trained on, cases are picked among those that it held out.
    """
    from calo_core.explain.casebook import PICKS, open_casebook
    from calo_core.explain.methods import METHODS
    from calo_core.figures.explain.explanations import explained_view
    from calo_core.figures.explain.request import Request
    from calo_core.figures.figure import IMAGES
    from calo_core.figures.saving import check_output, save_figure
    from calo_core.runs.saved import load_run

    require_choice("--method", method, METHODS)
    require_choice("--pick", pick or "all", [*PICKS, "all"])
    if cases and pick not in (None, "nearest"):
        raise CaloError(f"Give either --case or --pick {pick}, not both.")
    if against and view != View.MAPS:
        raise CaloError(f"--against compares maps. Leave it out, or leave out --view {view}.")
    formats = ("html", "csv", *["npz"] * (view in _WITH_MAPS))
    drawn = any(check_output(path, formats) in ("html", *IMAGES) for path in output or [])

    with progress_line() as progress:
        opened = load_run(run, device=device)
        book = open_casebook(opened, data, progress=progress)
        if book.held_out and not set(cases or []) <= set(book.table["case"]):
            book = open_casebook(book.run, data, every_case=True, progress=progress)
        chosen = _chosen(book, cases or [], pick)
        count = len(chosen) * len(labels or [None]) * (2 if against else 1)
        if drawn and view == View.MAPS and count > _MOST_DRAWN:
            raise CaloError(
                f"A figure holds up to {_MOST_DRAWN} maps, and these are {count:,}. Choose fewer, "
                "or write .npz or .csv."
            )
        rival = book.under(load_run(against, device=device), data) if against else None
        found = explained_view(view, Request(book, chosen, labels, method, rival, progress))
    for path in output or []:
        save_figure(found.figure, path)
    if as_json:
        print_json({"view": view, "method": method, "findings": found.sentences, **found.facts})
    else:
        print_lines(found.sentences)


def _chosen(book: "Casebook", names: list[str], pick: str | None) -> list[int]:
    from calo_core.data.wording import absent

    known = book.table["case"]
    chosen = []
    for name in names:
        if not (known == name).any():
            named = [n for n in range(len(book.data.cases)) if book.data.case_name(n) == name]
            if not named:
                raise absent(book.data.name, "case", name, known)
            reason = book.run.classify(book.data.select(cases=named))["reason"][0]
            raise CaloError(f"“{name}” gets no answer, so there is nothing to explain. {reason}")
        chosen += known.index[known == name].tolist()
    if pick == "all":
        return known.index.tolist()
    if pick is not None or not chosen:
        chosen = book.pick(pick or "per-class", next(iter(chosen), None))
    if not chosen:
        raise CaloError("No case is known to be predicted wrongly. Try --pick per-class.")
    return chosen
