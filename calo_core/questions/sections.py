"""The sections of a report that no question gives: the data, the graph and a trained run."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from calo_core.base.progress import Progress, silent
from calo_core.causal.diagnosis import diagnose, is_thin
from calo_core.causal.evidence import switch_timing
from calo_core.causal.facts import facts_of
from calo_core.causal.graph import CausalGraph
from calo_core.causal.methods.registry import method_of
from calo_core.causal.wording import confidence_text, weight
from calo_core.data.dataset import Dataset
from calo_core.data.health import check_health, summary
from calo_core.data.wording import counted
from calo_core.evaluate.ablations import graph_verdict, has_ablations
from calo_core.evaluate.record import Record
from calo_core.evaluate.record import Settings as TrainingSettings
from calo_core.evaluate.scores import Scores
from calo_core.figures.answer import Answer, Figures, call
from calo_core.figures.causal.findings import (
    basis,
    graph_title,
    hidden_text,
    input_sentences,
    kind_sentences,
    link_sentence,
    links_in_words,
    main_finding,
    scope_text,
    with_twins,
)
from calo_core.figures.causal.link import lag_profile_figure, pair_figure, steps_used, timing_figure
from calo_core.figures.causal.matrix import links_matrix_figure
from calo_core.figures.data.series import case_figure
from calo_core.figures.figure import Figure
from calo_core.figures.graph.network import graph_figure
from calo_core.figures.report.document import MOST_ROWS
from calo_core.figures.train import training
from calo_core.questions.drivers.figures import ranking_figure

if TYPE_CHECKING:
    from calo_core.evaluate.run import Run

_CHANNELS_DRAWN, _CASES_DRAWN = 10, 4
_LINKS_TOLD = 8
_ECHOES = "Set aside"


def data_section(data: Dataset, source: str | list[str], options: Mapping[str, Any]) -> Answer:
    """`source` and `options` are what `load` was given, with files named as the user knows them."""
    health = check_health(data)
    one = source[0] if isinstance(source, list) and len(source) == 1 else source
    return Answer(
        f"{data.name}: {summary(data)}",
        notes=[*data.notes, *health.findings],
        figures=Figures(case_figure(data, 0, data.channels[:_CHANNELS_DRAWN])),
        tables={"Channels": health.channels},
        worded={"Channels": _channels_in_words(health.channels)},
        code=[f"chosen = data = {call('calo.load', repr(one), **options)}"],
        settings={**(data.reading.settings if data.reading else {}), **data.preparation},
        heading="Data",
    )


def _channels_in_words(channels: pd.DataFrame) -> pd.DataFrame:
    shown = channels.assign(missing=channels["missing"].map("{:.1%}".format))
    columns = ["min", "mean", "max"]
    shown[columns] = [_told_apart(row) for row in channels[columns].to_numpy(float)]
    return shown


def _told_apart(values: np.ndarray) -> list[str]:
    """With the decimals that give their range three digits, however far from zero it lies."""
    if not np.isfinite(values).all():
        return ["" if np.isnan(value) else f"{value:g}" for value in values]
    largest, spread = np.abs(values).max(), np.ptp(values)
    if spread <= 1e-12 * largest:
        return [f"{value:,.10g}" for value in values]
    decimals = 2 - int(np.floor(np.log10(spread)))
    if 1e-4 <= largest < 1e12:
        return [f"{value:z,.{max(decimals, 0)}f}" for value in values]
    return [f"{value:.{max(decimals + int(np.floor(np.log10(largest))), 2)}e}" for value in values]


def graph_section(
    data: Dataset,
    graph: CausalGraph,
    network: Figure | None = None,
    threshold: float = 0.0,
    selection: Mapping[str, Any] | None = None,
) -> Answer:
    """`data` is what the graph came from: the loaded data after `Dataset.select(**selection)`."""
    links = with_twins(graph, graph.links(threshold))
    knowledge = graph.knowledge
    scope, told = scope_text(data, selection or {}, graph.settings), links.head(_LINKS_TOLD)
    part = scope_text(data, selection or {}, {"knowledge": knowledge})  # `basis` says the rest
    sentences = list(filter(None, [part, basis(graph), hidden_text(graph, threshold)]))
    pairs = list(zip(*(ends.tolist() for ends in graph.pairs_of(told)), strict=True))
    sentences += [
        f"{link_sentence(graph, pair)} ({weight(score)} {graph.unit}). "
        f"{confidence_text(graph, pair)}".strip().removesuffix(".")
        + "."
        for pair, score in zip(pairs, told.score, strict=True)
    ]
    sentences += kind_sentences(graph) + input_sentences(graph)
    tables, figures = {"Links": links}, [links_matrix_figure(graph, threshold)]
    worded = {"Links": links_in_words(graph, links.head(MOST_ROWS))}
    if graph.echoes:
        tables[_ECHOES] = graph.echo_edges()
        worded[_ECHOES] = links_in_words(graph, tables[_ECHOES].head(MOST_ROWS))
    if facts := [fact.sentence for fact in facts_of(knowledge)]:
        sentences.append(f"The graph rests on {counted(len(facts), 'stated fact')}, listed below.")
        tables["What was stated"] = pd.DataFrame({"fact": facts})
    if is_thin(graph):
        sentences += [hint.sentence for hint in diagnose(data, graph)]
    if graph.holds(threshold).any():
        figures.append(ranking_figure(graph, threshold))
    for source, target in pairs[:1]:
        pair, lag = (source, target), int(graph.as_drawn.lags[source, target])
        timing = switch_timing(data, graph, pair)
        figures += [
            pair_figure(steps_used(data, graph), *pair, lag),
            timing_figure(timing, graph.step) if timing else lag_profile_figure(graph, *pair),
        ]
    caveat = "An arrow means that the source helps to predict the target, given the other "
    caveat += "channels. A cause that was not measured can draw one too."
    usual = method_of({"method": graph.method}).settings() | {"method": "te"}
    chosen = _changed(graph.settings, usual)
    code = [f"chosen = {call('data.select', **selection)}"] if selection else []
    arguments = ["chosen"]
    if stated := chosen.pop("knowledge", None):
        code.append(f"knowledge = {call('calo.Knowledge', **stated)}")
        arguments.append("knowledge=knowledge")
    code += [
        f"graph = {call('calo.discover', *arguments, **chosen)}",
        f"print({call('graph.links', **({'threshold': threshold} if threshold else {}))})",
    ]
    settings = {**graph.settings, "max_lag": graph.max_lag, "threshold": threshold}
    del settings["knowledge"]
    title = graph_title(graph, data.name)
    network = network or graph_figure(graph, title, threshold=threshold, scope=scope)
    drawn = Figures(network, *(figure.within(scope) for figure in figures))
    parts = "", sentences, [*graph.notes, caveat], drawn, tables, worded, code, settings
    return Answer(main_finding(graph), *parts, heading="Causal graph")


def run_section(record: Record) -> Answer:
    finding, detail = record.summary()
    results, scores, name = record.results, record.results.scores, record.source.name
    sentences = [detail, *record.notes]
    figures = [
        training.comparison_figure(record),
        training.outcome_figure(record),
        training.curves_figure(record.history, name),
    ]
    tables = {"Largest errors": results.mistakes()}
    if isinstance(scores, Scores):
        tables = {"Scores by class": scores.per_class(), "Misclassified cases": results.mistakes()}
    if results.alarms:
        figures.append(training.alarm_figure(record))
    if has_ablations(record.results):
        sentences.append(". ".join(graph_verdict(record)))
        figures.append(training.ablations_figure(record))
    settings = asdict(record.settings)
    chosen = call("Settings", **_changed(settings, asdict(TrainingSettings())))
    return Answer(
        finding,
        findings=sentences,
        figures=Figures(*figures),
        tables=tables,
        code=[
            "from calo_core.evaluate.record import Settings",
            "from calo_core.evaluate.run import train_and_test",
            f"run = train_and_test(data, {chosen})",
            f"print(run.results.scores.{scores.measure})",
        ],
        settings={**settings, **asdict(record.recipe), "device": record.device},
        heading="Regression" if record.number else "Classification",
    )


def evidence_section(run: "Run", data: Dataset, progress: Progress = silent) -> Answer:
    """Grad-CAM for a test case of each of the first classes, and across all classes."""
    from calo_core.explain.casebook import open_casebook  # These load torch.
    from calo_core.figures.explain.explanations import explained_view
    from calo_core.figures.explain.request import Request

    book = open_casebook(run, data, progress=progress)
    chosen = book.pick("per-class", None)[:_CASES_DRAWN]
    request = Request(book, chosen, progress=progress)
    maps, channels = (explained_view(view, request) for view in ("maps", "channels"))
    cases = f"run.prepare(data).select(cases={list(map(int, chosen))}).cases"
    return Answer(
        channels.sentences[0],
        findings=maps.sentences,
        figures=Figures(maps.figure, channels.figure),
        code=[f"maps = calo.grad_cam(run.model, {cases})"],
        heading="Evidence",
    )


def _changed(settings: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value != defaults[name]}
