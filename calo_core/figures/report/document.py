"""A report as one HTML file, and as a zip of its figures and tables."""

import io
import platform
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from html import escape
from importlib.metadata import version
from string import Template
from typing import Any

import pandas as pd

from calo_core.base.folders import ASSETS
from calo_core.base.names import file_name
from calo_core.data.spreadsheets import csv_bytes
from calo_core.figures.figure import Figure
from calo_core.figures.libraries import PLOTLY
from calo_core.figures.report.settings import in_words

MOST_ROWS = 50
_PACKAGES = ("calo-explorer", "numpy", "scipy", "pandas", "numba", "torch", "aeon", "plotly")


@dataclass(frozen=True, eq=False)
class Section:
    """All its text is plain, and is escaped when written."""

    heading: str
    finding: str
    sentences: list[str] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    code: list[str] = field(default_factory=list)
    """Lines of Python that repeat the section, given those of the sections before it."""
    worded: dict[str, pd.DataFrame] = field(default_factory=dict)
    """What the page shows in place of a table whose file holds plain numbers."""

    def within(self, scope: str) -> "Section":
        """The same section, with each figure saying which part of the data it is about."""
        return replace(self, figures=[figure.within(scope) for figure in self.figures])


@dataclass(frozen=True, eq=False)
class Report:
    title: str
    sections: list[Section]

    @property
    def code(self) -> str:
        lines = [line for section in self.sections for line in section.code]
        imports = sorted({line for line in lines if line.startswith("from calo_core")})
        rest = [line for line in lines if line not in imports]
        return "\n".join(["import calo_core as calo", *imports, "", *rest, ""])

    @property
    def figures(self) -> dict[str, Figure]:
        """By the name that their files take. The number keeps names apart and in order."""
        figures = [figure for section in self.sections for figure in section.figures]
        return {f"{n:02} {file_name(f.title[:70])}": f for n, f in enumerate(figures, 1)}

    def html(self) -> bytes:
        """Self-contained: it requests nothing."""
        settings = {
            f"{section.heading}: {name}": value
            for section in self.sections
            for name, value in in_words(section.settings)
        }
        versions = {"Python": platform.python_version()} | {p: version(p) for p in _PACKAGES}
        findings = (
            f'<li><a href="#section-{n}">{escape(section.finding)}</a></li>'
            for n, section in enumerate(self.sections)
        )
        page = Template((ASSETS / "report.html").read_text(encoding="utf-8")).substitute(
            TITLE=escape(self.title),
            DATE=f"{datetime.now():%d %B %Y}",
            PLOTLY=PLOTLY.read_text(encoding="utf-8"),
            FINDINGS="".join(findings),
            SECTIONS="".join(_section(n, section) for n, section in enumerate(self.sections)),
            SETTINGS=_pairs(settings),
            VERSIONS=_pairs(versions),
            CODE=escape(self.code),
        )
        return page.encode()

    def zip(self, images: Mapping[str, Mapping[str, bytes]] | None = None) -> bytes:
        """Every figure and table. `images` holds files drawn by a browser, by figure and suffix."""
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
            archive.writestr("report.html", self.html())
            archive.writestr("reproduce.py", self.code)
            archive.write(PLOTLY, "figures/plotly.min.js")
            for name, figure in self.figures.items():
                # The pages share one copy of Plotly, which is 5 MB.
                files = {"html": figure.page(plotly="directory"), **(images or {}).get(name, {})}
                writers = {"csv": figure.writers["csv"], **figure.files}
                for suffix, content in (
                    files | {s: write() for s, write in writers.items()}
                ).items():
                    archive.writestr(f"figures/{name}.{suffix}", content)
            for section in self.sections:
                for name, table in section.tables.items():
                    archive.writestr(f"tables/{file_name(name)}.csv", csv_bytes(table))
        return file.getvalue()


def _section(number: int, section: Section) -> str:
    parts = [
        f'<section id="section-{number}"><p class="kicker">{escape(section.heading)}</p>',
        f"<h2>{escape(section.finding)}</h2><ul>",
        *(f"<li>{escape(sentence)}</li>" for sentence in section.sentences),
        "</ul>",
        *(f"<figure>{figure.element()}</figure>" for figure in section.figures),
    ]
    for name, table in section.tables.items():
        if len(table):
            cut = f" (the first {MOST_ROWS} of {len(table):,})" * (len(table) > MOST_ROWS)
            shown = section.worded.get(name, table).head(MOST_ROWS)
            shown = shown.loc[:, (shown != "").any()].rename(columns=_heading)
            cells = shown.to_html(index=False, border=0, na_rep="", float_format=_number)
            parts.append(f'<h3>{escape(name)}{cut}</h3><div class="table">{cells}</div>')
    return "".join([*parts, "</section>"])


def _heading(column: object) -> str:
    words = {"q_value": "q-value", "score": "Strength"}.get(str(column), str(column))
    return words if words == "q-value" else (words[:1].upper() + words[1:]).replace("_", " ")


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def _pairs(values: Mapping[str, Any]) -> str:
    return "".join(f"<dt>{escape(k)}</dt><dd>{escape(str(v))}</dd>" for k, v in values.items())
