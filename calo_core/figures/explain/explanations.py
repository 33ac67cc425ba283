"""Each view of the Explain page in one call, for `calo explain` and for scripts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from calo_core.base.errors import CaloError
from calo_core.base.progress import Progress, silent
from calo_core.data.wording import absent
from calo_core.explain import trust
from calo_core.explain.casebook import MOST_SUMMARISED, Casebook
from calo_core.explain.links import link_contributions
from calo_core.explain.maps import Maps, explain
from calo_core.explain.methods import METHODS
from calo_core.explain.segments import attention_of, ties, top_segments
from calo_core.explain.summaries import channel_ranking
from calo_core.figures.explain import correlations, explained
from calo_core.figures.explain.heatmaps import Frame, Panel, comparison_figure
from calo_core.figures.explain.trust import channel_figure, deletion_figure, ranking_finding
from calo_core.figures.figure import Figure

if TYPE_CHECKING:
    from calo_core.evaluate.run import Run


@dataclass(frozen=True, eq=False)
class Request:
    book: Casebook
    chosen: list[int]
    labels: list[str] | None = None
    """The classes to explain each case for. None takes the predicted one."""
    method: str = "grad-cam"
    rival: "Run | None" = None
    progress: Progress = silent

    @property
    def frame(self) -> Frame:
        return Frame.of(self.book.data)

    def maps(self) -> tuple[list[int], Maps]:
        """The case of each map, and the maps."""
        cases = [case for case in self.chosen for _ in self.labels or [""]]
        targets = self.labels * len(self.chosen) if self.labels else None
        return cases, self._explain(cases, targets)

    def panels(self) -> list[Panel]:
        return explained.case_panels(self.book, *self.maps())

    def first(self) -> Panel:
        return replace(self, chosen=self.chosen[:1], labels=(self.labels or [])[:1]).panels()[0]

    def across_classes(self) -> tuple[list[int], Maps]:
        cases = self.book.spread_over_classes(MOST_SUMMARISED)
        return cases, self._explain(cases, self.book.groups[cases].tolist())

    def _explain(self, cases: list[int], targets: list[str] | None) -> Maps:
        model, given = self.book.run.model, self.book.cases(cases)
        return explain(model, given, targets, method=self.method, progress=self.progress)


@dataclass(frozen=True, eq=False)
class Explained:
    figure: Figure
    sentences: list[str]
    facts: dict[str, Any]


def explained_view(view: str, request: Request) -> Explained:
    return _VIEWS[view](request)


def _maps(request: Request) -> Explained:
    book, frame, panels = request.book, request.frame, request.panels()
    if request.rival is not None:
        ours, theirs = book.run.record.source, request.rival.record.source
        if (ours.channels, ours.preparation) != (theirs.channels, theirs.preparation):
            raise CaloError(
                "The two runs take different channels or windows, so have no case in common."
            )
        other = replace(book, run=request.rival)
        pairs = zip(panels, replace(request, book=other).panels(), strict=True)
        panels = [panel for pair in pairs for panel in explained.run_panels(pair, [book, other])]
    sentences = [f"{explained.finding(one, frame)} [{'; '.join(one.heading)}]" for one in panels]
    described = [
        one.about
        | {"per_channel": one.per_channel}
        | {
            "segments": correlations.segment_table(one, frame, top_segments(one.heat), []).iloc[
                :, :-1
            ]
        }
        for one in panels
    ]
    figure = comparison_figure(panels, frame, f"{METHODS[request.method]} on {book.data.name}")
    return Explained(figure, sentences + explained.remarks(panels), {"maps": described})


def _local(request: Request) -> Explained:
    panel, frame = request.first(), request.frame
    attention, segments = (
        attention_of(request.book.run.model, panel.series),
        top_segments(panel.heat),
    )
    tied = ties(segments, attention)
    figure = correlations.local_figure(panel, frame, segments, tied)
    lines = [
        f"{number}. {explained.place(one, panel, frame)}: {one.share:.0%} of the evidence"
        for number, one in enumerate(segments, 1)
    ]
    lead = correlations.local_finding(segments, tied, attention)[0]
    return Explained(figure, [lead, *lines], {"segments": figure.data()})


def _weights(draw: Callable[..., Figure]) -> Callable[[Request], Explained]:
    def view(request: Request) -> Explained:
        book, case = request.book, request.chosen[0]
        attention = attention_of(book.run.model, book.data.cases[case])
        if not attention.blocks:
            raise CaloError("This run is the causal-only ablation, which has no attention or CBAM.")
        figure = draw(attention, request.frame, book.table.loc[case, "case"])
        return Explained(figure, [figure.title], {"weights": figure.data()})

    return view


def _links(request: Request) -> Explained:
    panel = request.first()
    label = panel.about["explained"]
    links = link_contributions(request.book.run.model, panel.series, label)
    figure = correlations.links_figure(links, request.frame, panel.about["case"], label)
    facts = {"probability": links.probability, "without_links": links.without_links}
    sentences = [correlations.links_finding(links, label)]
    return Explained(figure, sentences, facts | {"links": figure.data()})


def _opinions(request: Request) -> Explained:
    panels = [replace(request, method=method).first() for method in METHODS]
    figure = explained.opinions_figure(panels, request.frame)
    sentences = [
        f"{METHODS[one.about['method']]}: {explained.finding(one, request.frame)}" for one in panels
    ]
    return Explained(figure, sentences, {})


def _deletion(request: Request) -> Explained:
    book, (cases, maps) = request.book, request.maps()
    curve = trust.deletion_curve(
        book.run.model, book.cases(cases), maps, fill=book.means, progress=request.progress
    )
    facts = {"passed": curve.passed, "curve": curve.table()}
    return Explained(deletion_figure(curve), [curve.verdict], facts)


def _randomised(request: Request) -> Explained:
    book, (cases, maps) = request.book, request.maps()
    model, given = book.run.model, book.cases(cases)
    check = trust.randomisation_check(model, given, maps, progress=request.progress)
    panel = explained.case_panels(book, cases, maps)[0]
    facts = {"passed": check.passed, "squared_correlation": check.likeness.mean()}
    return Explained(
        explained.randomised_figure(panel, check, request.frame), [check.verdict], facts
    )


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
        for segment in top_segments(panel.heat, 1)
    ]
    return Explained(explained.averages_figure(panels, frame, book.data.name), sentences, {})


def _channels(request: Request) -> Explained:
    ranking = channel_ranking(request.across_classes()[1], request.frame.channels)
    sentences = [ranking_finding(ranking, request.frame)]
    return Explained(channel_figure(ranking, request.frame), sentences, {"channels": ranking})


_VIEWS: dict[str, Callable[[Request], Explained]] = {
    "maps": _maps,
    "local": _local,
    "attention": _weights(correlations.attention_figure),
    "cbam": _weights(correlations.cbam_figure),
    "links": _links,
    "opinions": _opinions,
    "deletion": _deletion,
    "randomised": _randomised,
    "averages": _averages,
    "channels": _channels,
}
