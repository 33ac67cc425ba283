"""A report as one HTML file, and as a zip of its figures and tables."""

import io
import platform
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from html import escape
from importlib.metadata import version
from string import Template
from typing import Any

from calo_core.base.folders import ASSETS
from calo_core.base.names import file_name
from calo_core.data.spreadsheets import csv_bytes
from calo_core.figures.answer import Answer, column_title
from calo_core.figures.figure import PLOTLY, Figure
from calo_core.figures.report.settings import in_words

MOST_ROWS = 50
_PACKAGES = ("calo-explorer", "numpy", "scipy", "pandas", "numba", "torch", "aeon", "plotly")


@dataclass(frozen=True, eq=False)
class Report:
    title: str
    sections: list[Answer]

    @property
    def code(self) -> str:
        lines = [line for section in self.sections for line in section.code]
        imports = sorted({line for line in lines if line.startswith("from calo_core")})
        rest = [line for line in lines if line not in imports]
        return "\n".join(["import calo_core as calo", *imports, "", *rest, ""])

    @property
    def figures(self) -> dict[str, Figure]:
        """By the name that their files take. The number keeps names apart and in order."""
        figures = [figure for section in self.sections for figure in section.figures.values()]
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
            f'<li><a href="#section-{n}">{escape(section.sentence)}</a></li>'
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
                files |= {suffix: write() for suffix, write in writers.items()}
                for suffix, content in files.items():
                    archive.writestr(f"figures/{name}.{suffix}", content)
            for section in self.sections:
                for name, table in section.tables.items():
                    archive.writestr(f"tables/{file_name(name)}.csv", csv_bytes(table))
        return file.getvalue()


def _section(number: int, section: Answer) -> str:
    parts = [
        f'<section id="section-{number}"><p class="kicker">{escape(section.heading)}</p>',
        f"<h2>{escape(section.sentence)}</h2><ul>",
        *(f"<li>{escape(sentence)}</li>" for sentence in section.sentences),
        "</ul>",
        *(f"<figure>{figure.element()}</figure>" for figure in section.figures.values()),
    ]
    for name, table in section.tables.items():
        if len(table):
            cut = f" (the first {MOST_ROWS} of {len(table):,})" * (len(table) > MOST_ROWS)
            shown = section.in_words(name).head(MOST_ROWS).rename(columns=column_title)
            cells = shown.to_html(index=False, border=0, na_rep="", float_format=_number)
            parts.append(f'<h3>{escape(name)}{cut}</h3><div class="table">{cells}</div>')
    return "".join([*parts, "</section>"])


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def _pairs(values: Mapping[str, Any]) -> str:
    return "".join(f"<dt>{escape(k)}</dt><dd>{escape(str(v))}</dd>" for k, v in values.items())
