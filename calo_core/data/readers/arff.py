"""Weka's ARFF: the columns one to a line, above rows with commas.

scipy's reader refuses string attributes and parses cell by cell, so the rows go to our own.
"""

import re

from calo_core.base.errors import CaloError
from calo_core.data.dataset import Dataset
from calo_core.data.decisions import Reading
from calo_core.data.files import File
from calo_core.data.options import Options
from calo_core.data.parsing.names import suggests_label
from calo_core.data.parsing.table import Table
from calo_core.data.readers.delimited import text_table
from calo_core.data.readers.ts_format import read_ts

_ATTRIBUTE = re.compile(rb"(?im)^\s*@attribute\s+(?:'([^']*)'|\"([^\"]*)\"|([^\s{]+))\s*(\S+)")
_RELATIONAL_ROW = re.compile(rb"""(?:[^'"]*,)?\s*(['"])(.*?)\1\s*(?:,\s*['"]?(.*?)['"]?)?""")


def read_arff(file: File, options: Options, reading: Reading) -> Table | Dataset:
    text = file.text(options.encoding, reading)
    data = re.search(rb"(?im)^@data\s*$", text)
    columns = _ATTRIBUTE.findall(text[: data.start()]) if data else []
    if not data or not columns:
        raise CaloError(
            f"{file.name} is cut short or is no ARFF file: it lists no columns or data."
        )
    body, names = text[data.end() :], [b"".join(column[:3]) for column in columns]
    nominal = columns[-1][3].startswith(b"{")
    if re.match(rb"\s*\{", body):
        raise CaloError(f"{file.name} is a sparse ARFF file. Save it with every cell written out.")
    if any(column[3].lower() == b"relational" for column in columns):
        return _relational(body, nominal, file.name)
    quoted = re.sub(rb"'([^'\r\n]*)'", rb'"\1"', body)
    header = b",".join(b'"%s"' % name for name in names)
    table = text_table(header + quoted, file.name, options, reading)
    if nominal and not any(map(suggests_label, table.order)):  # Weka's place for the class.
        table.roles["label"] = table.order[-1]
    return table


def _relational(body: bytes, labelled: bool, name: str) -> Dataset:
    """As in the UEA archive: a case a row, whose quoted cell has a line for each channel."""
    lines = [b"@classLabel %s\n@data" % (b"true" if labelled else b"false")]
    for line in (line for line in map(bytes.strip, body.splitlines()) if line[:1] not in b"%"):
        row = _RELATIONAL_ROW.fullmatch(line)
        if row is None or (labelled and not row[3]):
            raise CaloError(
                f"{name} is damaged or cut short in case {len(lines):,}. Save it again."
            )
        lines.append(row[2].replace(b"\\n", b":") + (b":" + row[3] if labelled else b""))
    return read_ts(b"\n".join(lines), name)
