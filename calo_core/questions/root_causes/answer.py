"""Root causes as a table for people, and as a section of a report."""

import pandas as pd

from calo_core.figures.report.document import Section
from calo_core.questions.root_causes.causes import RootCauses
from calo_core.questions.root_causes.spread import spread_figure
from calo_core.questions.root_causes.timelines import leading, onset_figure, prediction_figure
from calo_core.questions.sections import call


def ranking_in_words(found: RootCauses) -> pd.DataFrame:
    table = found.table()
    onsets = [found.time_text(each.onset or 0) for each in found.abnormal]
    return table.assign(onset=onsets + [""] * (len(table) - len(onsets))).drop(columns="score")


def causes_section(found: RootCauses, arguments: list[str], keywords: dict) -> Section:
    """`arguments` are Python for the one or two recordings, and `keywords` what else was given."""
    if found.period is not None:
        keywords = keywords | {"period": found.period, "case": found.case}
    keywords = {name: value for name, value in keywords.items() if value}
    figures, tables = [], {}
    if found.abnormal:
        channels = leading(found, [each.channel for each in found.findings])
        figures = [prediction_figure(found, channels), onset_figure(found), spread_figure(found)]
        tables = {"Root causes": found.table(), "Links that act differently": found.changed_links()}
    return Section(
        "Root causes",
        found.sentence,
        [found.basis, *found.notes],
        figures,
        tables,
        keywords,
        [
            f"causes = {call('calo.root_causes', *arguments, **keywords)}",
            "print(causes.sentence)",
            "print(causes.table())",
        ],
        {"Root causes": ranking_in_words(found)},
    )
