"""Maps as panels, and in words. The Explain page and `calo explain` share these."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calo_core.base.names import short_names, shortened
from calo_core.calonet.task import Number
from calo_core.data.wording import counted, listed
from calo_core.explain.casebook import Casebook
from calo_core.explain.grounds import Ground
from calo_core.explain.link_evidence import LinkEvidence
from calo_core.explain.maps import Maps
from calo_core.explain.methods import METHODS
from calo_core.explain.segments import Segment
from calo_core.explain.summaries import class_averages
from calo_core.explain.trust import Randomisation, correlation
from calo_core.figures.explain.heatmaps import Frame, Panel, comparison_figure
from calo_core.figures.figure import Figure
from calo_core.figures.theme import class_name

AT_CHANCE = "This run is not clearly better than chance, so it explains nothing"
_LEARNED = "seen in training"
_NEGLIGIBLE = 0.05
"""Evidence for a class, as a share of the evidence against it."""


def percent(probability: float) -> str:
    """Never a rounded certainty."""
    return ">99%" if probability > 0.995 else "<1%" if probability < 0.005 else f"{probability:.0%}"


def case_panels(
    book: Casebook, chosen: Sequence[int], maps: Maps, grounds: Sequence[Ground] = ()
) -> list[Panel]:
    """Each with its truth and its prediction, and the explained class if that is another."""
    panels, short = [], dict(zip(book.classes, short_names(book.classes, 15), strict=True))
    for at, (case, predicted) in enumerate(zip(chosen, maps.predictions.tolist(), strict=True)):
        name, true = book.table.loc[case, ["case", "true"]]
        about = {"case": name, "true": true, "predicted": predicted}
        if number := maps.number:
            said = number.text(true) * (not np.isnan(true)), number.text(predicted)
            about["explained"] = number.name
        else:
            chances, target, predicted = maps.probabilities[at], maps.targets[at], str(predicted)
            said = short.get(true, true), f"{short[predicted]} ({percent(chances.max())})"
            about |= {"predicted": predicted, "confidence": float(chances.max())}
            about |= {"explained": book.classes[target], "probability": float(chances[target])}
        about |= {"method": maps.method, "trained_on": bool(book.learned[case])}
        heading = [f"Case {book.names[case]}", *[f"true: {said[0]}"] * bool(said[0])]
        heading += [f"predicted: {said[1]}", *[_LEARNED] * about["trained_on"]]
        # Only the map of the mistaken class shows a mistake.
        wrong = not number and bool(true) and true != predicted == about["explained"]
        series, ground = book.data.cases[case], grounds[at] if grounds else None
        panels.append(
            Panel(heading, series, maps.values[at], about, wrong, book.names[case], ground)
        )
    if maps.number or all(panel.about["explained"] == panel.about["predicted"] for panel in panels):
        return panels
    return [
        titled(one, f"For {short[one.about['explained']]} ({percent(one.about['probability'])})")
        for one in panels
    ]


def titled(panel: Panel, title: str, **about: str) -> Panel:
    """For one case shown in several ways: what differs becomes the title."""
    return replace(panel, heading=[title, *panel.heading], about=about | panel.about)


def run_panels(panels: Sequence[Panel], books: Sequence[Casebook]) -> list[Panel]:
    names = map(run_name, books)
    return [titled(panel, name, run=name) for panel, name in zip(panels, names, strict=True)]


def opinions_figure(panels: Sequence[Panel], frame: Frame) -> Figure:
    """One case by several methods, each measured against the first."""
    shown: list[Panel] = []
    for panel in panels:
        likeness = f"correlation with the first: {correlation(panels[0].heat, panel.heat):.2f}"
        heading = [METHODS[panel.about["method"]], likeness if shown else panel.heading[0]]
        shown.append(replace(panel, heading=heading, wrong=False))
    title = f"Evidence for {panels[0].about['explained']} in case {panels[0].name}, by method"
    return comparison_figure(shown, frame, title, own_scales=True)


def randomised_figure(panel: Panel, check: Randomisation, frame: Frame) -> Figure:
    """`panel` is the first of the checked maps."""
    panels = [
        Panel(
            [f"{kind.capitalize()} weights", f"Case {panel.name}, for {panel.about['explained']}"],
            panel.series,
            heat,
            {"weights": kind} | {name: panel.about[name] for name in ("case", "explained")},
        )
        for kind, heat in (("trained", panel.heat), ("randomised", check.example.values[0]))
    ]
    title = "The map with trained and with randomised weights"
    return comparison_figure(panels, frame, title, own_scales=True)


def average_panels(cases: Sequence[np.ndarray], maps: Maps) -> list[Panel]:
    return [
        Panel(
            [
                average.label + " predictions" * bool(maps.number),
                f"mean of {counted(average.n_cases, 'case')}",
            ],
            average.series,
            average.heat,
            {"class": average.label, "cases": average.n_cases, "method": maps.method},
        )
        for average in class_averages(cases, maps)
    ]


def place(segment: Segment, panel: Panel, frame: Frame) -> str:
    """Such as "acc_x, steps 20 to 45"."""
    if segment.stop - segment.start == panel.heat.shape[1] and panel.per_channel:
        return f"{frame.name(segment.row)} as a whole"
    first, last = (f"{step * frame.step_size:.6g}" for step in (segment.start, segment.stop - 1))
    times = first if first == last else f"{first} to {last}"
    when = f"{times} {frame.unit}" if frame.unit else f"step{'s' * (first != last)} {times}"
    return f"{frame.name(segment.row)}, {when}" if panel.per_channel else when


def link_words(link: LinkEvidence, frame: Frame) -> str:
    """Such as "C3 drives C4 after 12 ms"."""
    source, target = frame.name(link.source), frame.name(link.target)
    if not link.lag:
        return f"{source} and {target} move together"
    subject = source if link.form == "linear" else f"the size of {source}'s swings"
    driven = f"how much {target} varies" if link.form == "spread" else target
    return f"{subject} drives {driven} after {frame.delay(link.lag)}"


def finding(panel: Panel, frame: Frame) -> str:
    if (ground := panel.ground) is None:
        return AT_CHANCE
    case, label = panel.name, class_name(shortened(panel.about["explained"], 40))
    link = ground.link and link_words(ground.link, frame)
    where = ground.stretch and place(ground.stretch, panel, frame)
    if number := frame.number:
        predicted = f"Case {case} is predicted at {number.text(panel.about['predicted'])}"
        pushed = f"{predicted}, pushed {pushed_by(ground.amount, number)}"
        if link or where:
            return f"{pushed} by how {link}" if link else f"{pushed} by {where}"
        return f"{predicted}, and no single place moves that much"
    if panel.about["explained"] != panel.about["predicted"]:
        if link or where:
            best = f"that {link}" if link else f"in {where}"
            return f"In case {case}, the best evidence for {label} is {best}"
        return f"No part of case {case} clearly speaks for {label}"
    if ground.absent:
        return f"Case {case} counts as {label}, because too little in it speaks for another class"
    if link or where:
        why = f"because {link}" if link else f"most of all in {where}"
        return f"Case {case} looks like {label}, {why}"
    return f"Case {case} looks like {label}, but no single place decides it"


def pushed_by(amount: float, number: Number) -> str:
    """Such as "down 21 cycles"."""
    return f"{'up' if amount > 0 else 'down'} {number.text(abs(amount))}"


def colours(frame: Frame) -> str:
    if frame.number:
        return (
            f"Orange pushes {frame.number.name} up, and blue down, against a channel at its mean."
        )
    return "Orange speaks for the class, blue against it."


def mark(panel: Panel, frame: Frame) -> str:
    """Such as "the mark of leak (as in case 7: press, 2 to 3 s)"."""
    ground, label = panel.ground or Ground(), class_name(shortened(panel.about["explained"], 40))
    where = f": {place(ground.stretch, panel, frame)}" if ground.stretch else ""
    where = f": {link_words(ground.link, frame)}" if ground.link else where
    return f"the mark of {label} (as in case {panel.name}{where})"


def basis(book: Casebook, method: str) -> str:
    """What the maps rest on."""
    record, count = book.run.record, len(book.table)
    cases = counted(count, "test case" if book.held_out else "case")
    origin = "" if book.trained_here else f", trained on other data ({record.source.name})"
    return f"{METHODS[method]} on {cases} of {book.data.name}. Run: {run_name(book)}{origin}"


def run_name(book: Casebook) -> str:
    record = book.run.record
    return record.title.removeprefix(f"{record.source.name} · ")


def remarks(panels: Sequence[Panel], frame: Frame) -> list[str]:
    """What a reader could otherwise misread."""
    found = []
    if any(panel.ground is None for panel in panels):
        found.append(
            "On the cases that tested it, the run did no better than guessing might. Its colours "
            "show what it reacts to, which may be noise. More cases or other channels may help."
        )
    if any(panel.about.get("trained_on") for panel in panels):
        found.append(
            f"The run learned the label of a case marked “{_LEARNED}”, so its answer there is "
            "flattering."
        )
    if not all(panel.per_channel for panel in panels):
        found.append(
            "With the paper's preset, Grad-CAM as published reads a layer that has mixed the "
            "channels. It gives a map over time only, drawn as a strip of its own."
        )
    opposed = [one for one in panels if one.ground and _only_against(one) and not one.absent]
    if not frame.number and (against := _named(opposed, len(panels))):
        found.append(
            f"Next to nothing speaks for {against}: the evidence is against it, or absent."
        )
    if by_default := _named([panel for panel in panels if panel.absent], len(panels)):
        found.append(
            f"The network chose {by_default} by absence: it is the answer unless enough speaks for "
            "another class. Blue marks what came closest."
        )
    if any(panel.link for panel in panels):
        painted = all(panel.about["method"] == "grad-cam" for panel in panels)
        found.append(
            "Green boxes mark the link that a decision rests on. "
            + (
                "Its evidence is shared between them."
                if painted
                else "Only the default Grad-CAM colours it."
            )
        )
    return found


def _named(panels: Sequence[Panel], shown: int) -> str:
    """Such as "Standing (2 of the maps)"."""
    counts = Counter(class_name(panel.about["explained"]) for panel in panels)
    return listed(name + f" ({count} of the maps)" * (shown > 1) for name, count in counts.items())


def _only_against(panel: Panel) -> bool:
    return bool(panel.heat.clip(min=0).sum() <= -_NEGLIGIBLE * panel.heat.clip(max=0).sum())
