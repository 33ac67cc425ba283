"""Where a fault began, as an answer."""

from functools import partial
from typing import Any

from calo_core.base.errors import CaloError
from calo_core.data.dataset import Dataset
from calo_core.figures.answer import Answer, Figures, call
from calo_core.questions.root_causes.causes import RootCauses, root_causes
from calo_core.questions.root_causes.spread import spread_figure
from calo_core.questions.root_causes.timelines import onset_figure, prediction_figure

RANKING, CHANGED = "Root causes", "Links that act differently"


def _keywords(start: Any = None, end: Any = None, case: int = 1, **others: Any) -> dict[str, Any]:
    """Those of `root_causes`."""
    if case < 1:
        raise CaloError("Cases are counted from 1.")
    period = None if start is None and end is None else (start, end)
    if period and others.get("normal"):
        raise CaloError("Give either --normal or the incident's --start and --end.")
    return {"period": period, "case": case - 1, **others}


def compute(data: Dataset, graph: None, incident: Any = None, **options: Any) -> RootCauses:
    """`data` is normal running if an `incident` is given."""
    recordings = (incident, data) if incident else (data,)
    return root_causes(*recordings, **_keywords(**options))


def answer(
    found: RootCauses, data: Dataset, graph: None, incident: Any = None, **options: Any
) -> Answer:
    keywords = _keywords(**options) | {"period": found.period, "case": found.case}
    keywords = {name: value for name, value in keywords.items() if value}
    table, changed = found.table(), found.changed_links()
    facts = {name: getattr(found, name) for name in ("sentence", "cause", "period")}
    code = call("calo.root_causes", *[repr(incident)] * bool(incident), "data", **keywords)
    onsets = [found.time_text(each.onset or 0) for each in found.abnormal]
    ranking = table.assign(onset=onsets + [""] * (len(table) - len(onsets))).drop(columns="score")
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
        {RANKING: table, CHANGED: changed},
        {RANKING: ranking, CHANGED: changed.drop(columns="gain")},
        [f"causes = {code}", "print(causes.sentence)", "print(causes.table())"],
        {name: value for name, value in keywords.items() if name != "knowledge"},
        facts | {"channels": table, "changed_links": changed},
    )
