"""Looking deeper into one map, and across many."""

from functools import partial

import streamlit as st

from calo_core.data.wording import counted
from calo_core.explain import trust
from calo_core.explain.casebook import MOST_COMPARED, MOST_SUMMARISED
from calo_core.explain.links import link_contributions
from calo_core.explain.maps import Maps
from calo_core.explain.methods import METHODS
from calo_core.explain.segments import attention_of, ties, top_segments
from calo_core.explain.summaries import channel_ranking
from calo_core.figures.explain import correlations, explained
from calo_core.figures.explain.heatmaps import Frame
from calo_core.figures.explain.trust import channel_figure, deletion_figure, ranking_finding
from calo_core.ui.cache import cached
from calo_core.ui.explain.subject import Shown, Subject
from calo_core.ui.export import show
from calo_core.ui.state import kept
from calo_core.ui.text import escaped, subhead

_MOST_CHECKED = 60
_VERDICTS = {
    True: (st.success, ":material/check_circle:"),
    False: (st.warning, ":material/warning:"),
    None: (st.info, ":material/help:"),
}


def one_of(shown: list[Shown]) -> Shown:
    """The map that a tab looks into."""
    places = list(range(len(shown)))
    if len(shown) == 1:
        return shown[0]
    place = st.segmented_control(
        "Map",
        places,
        format_func=lambda place: escaped(shown[place].panel.heading[0].partition(" · true")[0]),
        required=True,
        label_visibility="collapsed",
        **kept("explain.map", 0, among=places),
    )
    return shown[place]


def local_tab(one: Shown, frame: Frame) -> None:
    case = one.panel.about["case"]
    attention = cached(
        ("explain.attention", one.subject.key, one.case),
        lambda: attention_of(one.subject.model, one.panel.series),
    )
    segments = top_segments(one.panel.heat)
    tied = ties(segments, attention)
    subhead(*correlations.local_finding(segments, tied, attention))
    show(correlations.local_figure(one.panel, frame, segments, tied), "local")
    if attention.blocks and st.toggle(
        "Show the attention and CBAM", **kept("explain.inner", False)
    ):
        left, right = st.columns([3, 2], gap="large")
        with left:
            caption = "Which moments each moment attends to. Blank pairs are masked."
            show(
                correlations.attention_figure(attention, frame, case), "attention", caption=caption
            )
        with right:
            caption = "CBAM's weights for moments and for learned features."
            show(correlations.cbam_figure(attention, frame, case), "cbam", caption=caption)


def links_tab(one: Shown, frame: Frame) -> None:
    links = cached(
        ("explain.links", one.key),
        lambda: link_contributions(one.subject.model, one.panel.series, one.label),
    )
    subhead(
        correlations.links_finding(links, one.label),
        "The network is given this case's net transfer entropy, which is untested. "
        "Orange links speak for the class and blue ones against it, by the amount shown.",
    )
    figure = correlations.links_figure(links, frame, one.panel.about["case"], one.label)
    picture, numbers = st.columns([2, 1], gap="large")
    with picture:
        show(figure, "case-links")
    formats = {"bits": "%.3f", "contribution": "%+.4f"}
    columns = {name: st.column_config.NumberColumn(format=how) for name, how in formats.items()}
    order = ["contribution", "source", "target", "bits"]
    numbers.dataframe(
        figure.data().head(1000), hide_index=True, column_config=columns, column_order=order
    )


def class_averages(subject: Subject, frame: Frame) -> None:
    chosen, maps = _across_classes(subject, MOST_SUMMARISED)
    if maps is None:
        return
    panels = cached(
        ("explain.averages", subject.key, subject.method),
        lambda: explained.average_panels(subject.book.cases(chosen), maps),
    )
    st.caption(
        f"Means of {counted(len(chosen), 'case')}, each explained for its own class and stretched "
        "to one length. A pattern that moves about blurs, in the series even more than in the map.",
    )
    labels = [panel.about["class"] for panel in panels]
    if len(labels) > MOST_COMPARED:
        wanted = st.multiselect(
            "Classes to average",
            labels,
            max_selections=MOST_COMPARED,
            label_visibility="collapsed",
            **kept("explain.averaged", labels[:MOST_COMPARED], among=labels),
        )
        panels = [panels[labels.index(label)] for label in wanted or labels[:MOST_COMPARED]]
    show(explained.averages_figure(panels, frame, subject.book.data.name), "averages")
    if maps.per_channel:
        channels_tab(subject, frame)


def channels_tab(subject: Subject, frame: Frame) -> None:
    chosen, maps = _across_classes(subject, MOST_SUMMARISED)
    if maps is not None:
        ranking = channel_ranking(maps, frame.channels)
        detail = f"Over {counted(len(chosen), 'case')}, each explained for its own class."
        subhead(ranking_finding(ranking, frame), detail)
        show(channel_figure(ranking, frame), "channels")


def opinions_tab(one: Shown, frame: Frame) -> None:
    subject = one.subject
    subhead(
        "The same case by four methods",
        "Where they agree, the finding does not hinge on the method. Occlusion misses evidence "
        "that is repeated elsewhere.",
    )
    found = [subject.maps(method, [one.case], [one.label], method) for method in METHODS]
    panels = [explained.case_panels(subject.book, [one.case], maps)[0] for maps in found if maps]
    if panels:
        show(explained.opinions_figure(panels, frame), "opinions")


def trust_tab(one: Shown, frame: Frame) -> None:
    subject, book = one.subject, one.subject.book
    many = st.toggle(
        f"Check up to {_MOST_CHECKED} cases of all classes instead",
        help="One case's verdict is noisy. This tells you about the method on these data.",
        **kept("explain.check_many", False),
    )
    chosen = book.spread_over_classes(_MOST_CHECKED) if many else [one.case]
    maps = subject.maps("checked", chosen, None if many else [one.label])
    if maps is None:
        return
    given, variant = (subject.model, book.cases(chosen), maps), (many or one.key, subject.method)
    left, right = st.columns(2, gap="large")
    with left:
        subhead("Delete what it marks")
        task = partial(trust.deletion_curve, *given, fill=book.means)
        passes = len(trust.SHARES) * (trust.DRAWS + 1)
        if deletion := subject.result("deletion", variant, task, chosen, passes):
            _verdict(deletion)
            show(deletion_figure(deletion), "deletion")
    with right:
        subhead("Randomise the weights")
        passes = trust.DRAWS * subject.passes(subject.method)
        shuffling = partial(trust.randomisation_check, *given)
        if check := subject.result("randomised", variant, shuffling, chosen, passes):
            _verdict(check)
            first = explained.case_panels(book, chosen, maps)[0]
            show(explained.randomised_figure(first, check, frame), "randomised")


def _verdict(check: trust.Deletion | trust.Randomisation) -> None:
    say, icon = _VERDICTS[check.passed]
    say(escaped(check.verdict), icon=icon)


def _across_classes(subject: Subject, most: int) -> tuple[list[int], Maps | None]:
    chosen = subject.book.spread_over_classes(most)
    return chosen, subject.maps("classes", chosen, subject.book.groups[chosen].tolist())
