"""Each view of an explanation, for the Explain page, `calo explain` and the report alike."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from calo_core.base.errors import CaloError
from calo_core.data.wording import absent, counted, listed
from calo_core.explain import trust
from calo_core.explain.grounds import least_evidence
from calo_core.explain.links import link_contributions
from calo_core.explain.methods import METHODS
from calo_core.explain.segments import Attention, attention_of, ties
from calo_core.explain.summaries import channel_ranking, link_ranking
from calo_core.figures.explain import correlations, explained, links
from calo_core.figures.explain.heatmaps import Frame, Panel, comparison_figure
from calo_core.figures.explain.request import Request
from calo_core.figures.explain.trust import channel_figure, deletion_figure, ranking_finding
from calo_core.figures.figure import Figure

_MOST_SOUGHT = 3


@dataclass(frozen=True, eq=False)
class Explained:
    figure: Figure
    sentences: list[str]
    facts: dict[str, Any]
    detail: str = ""
    """How to read the figure."""
    panels: list[Panel] = field(default_factory=list)


def explained_view(view: str, request: Request) -> Explained:
    """Of a run at chance, the figure stays and the claims go."""
    found = _VIEWS[view](request)
    if not request.book.at_chance or view in ("maps", "attention", "cbam"):
        return found
    facts = {"telling": False, "passed": None}
    facts = found.facts | {name: facts[name] for name in facts if name in found.facts}
    return replace(found, sentences=[explained.AT_CHANCE], facts=facts)


def _maps(request: Request) -> Explained:
    book, frame, panels = request.book, request.frame, request.panels("comparison")
    if (rival := request.rival) is not None:
        pairs = zip(panels, replace(request, book=rival).panels("rival"), strict=True)
        panels = [panel for pair in pairs for panel in explained.run_panels(pair, [book, rival])]
    sentences = [f"{explained.finding(one, frame)} [{'; '.join(one.heading)}]" for one in panels]
    described = []
    for one in panels:
        segments = correlations.segment_table(one, frame, frame.segments(one), [])
        facts = {"per_channel": one.per_channel, "segments": segments.drop(columns="tied_to")}
        described.append(one.about | facts)
    figure = comparison_figure(panels, frame, f"{METHODS[request.method]} on {book.data.name}")
    sentences += explained.remarks(panels, frame)
    if sought := sought_for(request, panels):
        sentences += sought.sentences
    return Explained(figure, sentences, {"maps": described}, explained.colours(frame), panels)


def sought_for(request: Request, panels: list[Panel]) -> Explained | None:
    """What was looked for in the first of `panels` that wins by absence, if it can be shown."""
    for one, panel in zip(request.each(), panels, strict=True):
        if panel.absent and one.book.typical(set(one.book.classes) - {panel.about["explained"]}):
            return _sought(one)
    return None


def _attention(request: Request) -> Attention:
    case = request.chosen[0]
    series = request.book.data.cases[case]
    return request.result("attention", partial(attention_of, request.model, series), [case])


def _local(request: Request) -> Explained:
    panel, frame, attention = request.first(), request.frame, _attention(request)
    segments = frame.segments(panel)
    tied = ties(segments, attention)
    figure = correlations.local_figure(panel, frame, segments, tied)
    lines = [
        f"{number}. {explained.place(one, panel, frame)}: {one.share:.0%} of the evidence"
        for number, one in enumerate(segments, 1)
    ]
    lead, detail = correlations.local_finding(segments, tied, attention)
    return Explained(figure, [lead, *lines], {"segments": figure.data()}, detail)


def _weights(draw: Callable[..., Figure], detail: str, request: Request) -> Explained:
    attention = _attention(request)
    if not attention.blocks:
        raise CaloError("This run is the causal-only ablation, which has no attention or CBAM.")
    figure = draw(attention, request.frame, request.book.names[request.chosen[0]])
    return Explained(figure, [figure.title], {"weights": figure.data()}, detail)


def _links(request: Request) -> Explained:
    panel = request.first()
    label, frame = panel.about["explained"], request.frame
    task = partial(link_contributions, request.model, panel.series, None if frame.number else label)
    found = request.result("links", task, request.chosen[:1])
    figure = links.links_figure(found, frame, panel.name, label)
    facts = {"predicted" if frame.number else "probability": found.answer}
    facts |= {"without_links": found.without_links}
    detail = (
        "The network is given this case's own transfer entropy, which is untested. "
        "Orange links add the amount shown, and blue ones take it away."
    )
    sentences = [links.links_finding(found, frame, label)]
    return Explained(figure, sentences, facts | {"links": figure.data()}, detail)


def _over(cases: list[int], frame: Frame) -> str:
    each = "in thirds by their prediction" if frame.number else "each explained for its own class"
    return f"Means of {counted(len(cases), 'case')}, {each}."


def _class_links(request: Request) -> Explained:
    frame, (cases, maps) = request.frame, request.across_classes()
    ranking = link_ranking(maps, frame.channels)
    figure = links.class_links_figure(ranking, frame)
    sentences = links.class_links_finding(ranking, frame, least_evidence(maps.task))
    facts = {"telling": bool(sentences), "links": figure.data()}
    return Explained(
        figure, sentences or ["No link tells the cases apart"], facts, _over(cases, frame)
    )


def _sought(request: Request) -> Explained:
    """What the first case lacks: the evidence in typical cases of its closest other classes."""
    book, frame, one = request.book, request.frame, request.each()[0]
    if frame.number:
        raise CaloError("This run predicts a number, so it looked for no other class.")
    maps = one.maps("absent")[1]
    rivals = [book.classes[k] for k in np.argsort(-maps.probabilities[0]) if k != maps.targets[0]]
    typical = book.typical(rivals)[:_MOST_SOUGHT]
    if not typical:
        raise CaloError("No case here is given another class, so there is none to compare.")
    panels = replace(one, chosen=typical, labels=None).panels("sought")
    panels = [panel for panel in panels if not panel.absent] or panels
    figure = comparison_figure(panels, frame, "What the network looked for")
    sentence = f"It looked for {listed(explained.mark(panel, frame) for panel in panels)}."
    return Explained(figure, [sentence], {}, panels=panels)


def _opinions(request: Request) -> Explained:
    panels = [replace(request, method=method).first() for method in METHODS]
    figure = explained.opinions_figure(panels, request.frame)
    sentences = [
        f"{METHODS[one.about['method']]}: {explained.finding(one, request.frame)}" for one in panels
    ]
    detail = (
        "Where they agree, the finding does not hinge on the method. Occlusion misses evidence "
        "that is repeated elsewhere, and only the first method colours the evidence in links."
    )
    return Explained(figure, sentences, {}, detail)


def _deletion(request: Request) -> Explained:
    book, (cases, maps) = request.book, request.maps("checked")
    task = partial(trust.deletion_curve, request.model, book.cases(cases), maps, fill=book.means)
    curve = request.result("deletion", task, cases, len(trust.SHARES) * (trust.DRAWS + 1))
    facts = {"passed": curve.passed, "curve": curve.table()}
    return Explained(deletion_figure(curve), [curve.verdict], facts)


def _randomised(request: Request) -> Explained:
    book, (cases, maps) = request.book, request.maps("checked")
    task = partial(trust.randomisation_check, request.model, book.cases(cases), maps)
    check = request.result("randomised", task, cases, trust.DRAWS * request.passes)
    panel = explained.case_panels(book, cases, maps)[0]
    facts = {"passed": check.passed, "squared_correlation": check.likeness.mean()}
    figure = explained.randomised_figure(panel, check, request.frame)
    return Explained(figure, [check.verdict], facts)


def _averages(request: Request) -> Explained:
    book, frame, (cases, maps) = request.book, request.frame, request.across_classes()
    panels = explained.average_panels(book.cases(cases), maps)
    if request.labels:
        by_class = {panel.about["class"]: panel for panel in panels}
        for label in set(request.labels) - set(by_class):
            raise absent(book.data.name, "class", label, by_class)
        panels = [by_class[label] for label in request.labels]
    sentences = [
        f"{panel.about['class']}: {explained.place(segment, panel, frame)}"
        for panel in panels
        for segment in frame.segments(panel, 1)
    ]
    detail = (
        f"{_over(cases, frame)} They are stretched to one length. A pattern that moves about "
        "blurs, in the series even more than in the map."
    )
    title = f"{'Average' if frame.number else 'Class-average'} maps of {book.data.name}"
    figure = comparison_figure(panels, replace(frame, span=None), title)
    return Explained(figure, sentences, {}, detail, panels)


def _channels(request: Request) -> Explained:
    frame, (cases, maps) = request.frame, request.across_classes()
    ranking = channel_ranking(maps, frame.channels)
    sentences, detail = [ranking_finding(ranking, frame)], _over(cases, frame)
    return Explained(channel_figure(ranking, frame), sentences, {"channels": ranking}, detail)


_VIEWS: dict[str, Callable[[Request], Explained]] = {
    "maps": _maps,
    "local": _local,
    "attention": partial(
        _weights,
        correlations.attention_figure,
        "Which moments each moment attends to. Blank pairs are masked.",
    ),
    "cbam": partial(
        _weights, correlations.cbam_figure, "CBAM's weights for moments and for learned features."
    ),
    "links": _links,
    "class-links": _class_links,
    "sought": _sought,
    "opinions": _opinions,
    "deletion": _deletion,
    "randomised": _randomised,
    "averages": _averages,
    "channels": _channels,
}
