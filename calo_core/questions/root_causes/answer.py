"""Where a fault began, as an answer."""

from functools import partial
from typing import Any

import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.data.dataset import Dataset
from calo_core.figures.answer import Answer, Figures, call
from calo_core.questions.root_causes.causes import root_causes
from calo_core.questions.root_causes.result import RootCauses
from calo_core.questions.root_causes.spread import spread_figure
from calo_core.questions.root_causes.timelines import onset_figure, prediction_figure

RANKING, CHANGED, EPISODES = "Root causes", "Links that act differently", "Episodes"


def _keywords(
    start: Any = None, end: Any = None, case: int = 1, episode: int | None = None, **others: Any
) -> dict[str, Any]:
    """Those of `root_causes`."""
    if case < 1 or (episode is not None and episode < 1):
        raise CaloError("Cases and episodes are counted from 1.")
    period = None if start is None and end is None else (start, end)
    if period and others.get("normal"):
        raise CaloError("Give either --normal or the incident's --start and --end.")
    return {"period": period, "case": case - 1, "episode": episode and episode - 1, **others}


def compute(data: Dataset, graph: None, incident: Any = None, **options: Any) -> RootCauses:
    """`data` is normal running if an `incident` is given."""
    recordings = (incident, data) if incident else (data,)
    return root_causes(*recordings, **_keywords(**options))


def answer(
    found: RootCauses, data: Dataset, graph: None, incident: Any = None, **options: Any
) -> Answer:
    keywords = {k: v for k, v in _keywords(**options).items() if v or (k, v) == ("episode", 0)}
    table, changed = found.table(), found.changed_links()
    facts = {name: getattr(found, name) for name in ("sentence", "cause", "confidence", "period")}
    code = call("calo.root_causes", *[repr(incident)] * bool(incident), "data", **keywords)
    onsets = [found.time_text(each.onset or 0) for each in found.abnormal]
    ranking = table.assign(onset=onsets + [""] * (len(table) - len(onsets))).drop(columns="score")
    episodes = found.episodes()
    ends = pd.DataFrame([each.texts for each in found.listed], columns=["start", "end"])
    worded = {
        RANKING: ranking.assign(confidence=_chances(table)),
        CHANGED: changed.drop(columns="gain"),
        EPISODES: episodes.assign(**ends, confidence=_chances(episodes)).drop(columns="case"),
    }
    figures = Figures(
        predictions=partial(prediction_figure, found),
        onsets=partial(onset_figure, found),
        spread=partial(spread_figure, found),
    )
    return Answer(
        found.sentence,
        found.basis,
        [f"{link.source} → {link.target}: {link.change}." for link in changed.itertuples()],
        found.notes,
        figures if found.abnormal else Figures(),
        {RANKING: table, CHANGED: changed} | ({EPISODES: episodes} if found.others else {}),
        worded,
        [f"causes = {code}", "print(causes.sentence)", "print(causes.table())"],
        {name: value for name, value in keywords.items() if name != "knowledge"},
        facts | {"channels": table, "changed_links": changed, "episodes": episodes},
    )


def _chances(table: pd.DataFrame) -> list[str]:
    return [f"{min(chance, 0.99):.0%}" * (chance >= 0.005) for chance in table["confidence"]]
