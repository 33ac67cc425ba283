"""Maps as panels, and in words. The Explain page and `calo explain` share these."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from calo_core.base.names import short_names, shortened
from calo_core.data.wording import counted, listed
from calo_core.explain.casebook import Casebook
from calo_core.explain.grounds import deciding_link, wins_by_absence
from calo_core.explain.link_evidence import LinkEvidence
from calo_core.explain.maps import Maps
from calo_core.explain.methods import METHODS
from calo_core.explain.segments import Segment, top_segments
from calo_core.explain.summaries import class_averages
from calo_core.explain.trust import Randomisation, correlation
from calo_core.figures.explain.heatmaps import Frame, Panel, comparison_figure
from calo_core.figures.figure import Figure
from calo_core.figures.theme import class_name

_LEARNED = "seen in training"
_NEGLIGIBLE = 0.05
"""Evidence for a class, as a share of the evidence against it."""


def percent(probability: float) -> str:
    """Never a rounded certainty."""
    return ">99%" if probability > 0.995 else "<1%" if probability < 0.005 else f"{probability:.0%}"


def case_panels(book: Casebook, chosen: Sequence[int], maps: Maps) -> list[Panel]:
    """Each with its true class, prediction and confidence, and the explained class if another."""
    panels, short = [], dict(zip(book.classes, short_names(book.classes, 15), strict=True))
    for at, case in enumerate(chosen):
        heat, target, probabilities = maps.values[at], maps.targets[at], maps.probabilities[at]
        name, true = book.table.loc[case, ["case", "true"]]
        predicted, explained = (str(maps.classes[k]) for k in (probabilities.argmax(), target))
        heading = [
            f"Case {book.names[case]}",
            *[f"true: {short.get(true, true)}"] * bool(true),
            f"predicted: {short[predicted]} ({percent(probabilities.max())})",
            *[_LEARNED] * int(book.learned[case]),
        ]
        about = {
            "case": name,
            "true": true,
            "predicted": predicted,
            "confidence": float(probabilities.max()),
            "explained": explained,
            "probability": float(probabilities[target]),
            "method": maps.method,
            "trained_on": bool(book.learned[case]),
        }
        # Only the map of the mistaken class shows a mistake.
        wrong = bool(true) and true != predicted == explained
        series, absent = book.data.cases[case], wins_by_absence(maps, at)
        link = deciding_link(maps, at) if book.run.record.design.link_lags else None
        panels.append(Panel(heading, series, heat, about, wrong, absent, book.names[case], link))
    if all(panel.about["explained"] == panel.about["predicted"] for panel in panels):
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


def averages_figure(panels: Sequence[Panel], frame: Frame, name: str) -> Figure:
    return comparison_figure(panels, replace(frame, span=None), f"Class-average maps of {name}")


def average_panels(cases: Sequence[np.ndarray], maps: Maps) -> list[Panel]:
    return [
        Panel(
            [average.label, f"mean of {counted(average.n_cases, 'case')}"],
            average.series,
            average.heat,
            {"class": average.label, "cases": average.n_cases, "method": maps.method},
        )
        for average in class_averages(cases, maps)
    ]


def place(segment: Segment, panel: Panel, frame: Frame) -> str:
    """Such as "acc_x, steps 20 to 45"."""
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
    case, label = panel.name, class_name(shortened(panel.about["explained"], 40))
    segments, predicted = (
        top_segments(panel.heat),
        panel.about["explained"] == panel.about["predicted"],
    )
    if panel.link and predicted:
        return f"Case {case} looks like {label}, because {link_words(panel.link, frame)}"
    if panel.absent:
        return f"Case {case} counts as {label}, because too little in it speaks for another class"
    if not segments or _only_against(panel):
        return f"No part of case {case} speaks for {label}"
    where = place(segments[0], panel, frame)
    if predicted:
        return f"Case {case} looks like {label}, most of all in {where}"
    return f"In case {case}, the best evidence for {label} is in {where}"


def mark(panel: Panel, frame: Frame) -> str:
    """Such as "the mark of leak (as in case 7: press, 2 to 3 s)"."""
    places = [place(segment, panel, frame) for segment in top_segments(panel.heat, 1)]
    where = [link_words(panel.link, frame)] if panel.link else places
    label = class_name(shortened(panel.about["explained"], 40))
    return f"the mark of {label} (as in {': '.join([f'case {panel.name}', *where])})"


def basis(book: Casebook, method: str) -> str:
    """What the maps rest on."""
    record, count = book.run.record, len(book.table)
    cases = counted(count, "test case" if book.held_out else "case")
    origin = "" if book.trained_here else f", trained on other data ({record.source.name})"
    return f"{METHODS[method]} on {cases} of {book.data.name}. Run: {run_name(book)}{origin}"


def run_name(book: Casebook) -> str:
    record = book.run.record
    return record.title.removeprefix(f"{record.source.name} · ")


def remarks(panels: Sequence[Panel]) -> list[str]:
    """What a reader could otherwise misread."""
    found = []
    if any(panel.about.get("trained_on") for panel in panels):
        found.append(
            f"The run learned the label of a case marked “{_LEARNED}”, so its confidence there "
            "is flattering."
        )
    if not all(panel.per_channel for panel in panels):
        found.append(
            "With the paper's preset, Grad-CAM as published reads a layer that has mixed the "
            "channels. It gives a map over time only, drawn as a strip of its own."
        )
    opposed = [panel for panel in panels if _only_against(panel) and not panel.absent]
    if against := _named(opposed, len(panels)):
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


def _support(panel: Panel) -> float:
    return float(panel.heat.clip(min=0).sum())


def _only_against(panel: Panel) -> bool:
    return bool(_support(panel) <= -_NEGLIGIBLE * panel.heat.clip(max=0).sum())
