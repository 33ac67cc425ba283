"""What each column is for: time, case, label, subject, split, tag or channel."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from calo_core.base.errors import CaloError
from calo_core.data.clock import read_clock
from calo_core.data.decisions import Reading
from calo_core.data.kinds import is_whole
from calo_core.data.options import KEY_ROLES, Options
from calo_core.data.parsing import names
from calo_core.data.parsing.table import Codes, Table
from calo_core.data.schema import calendar
from calo_core.data.schema.accounting import FEW
from calo_core.data.schema.clock_cues import Timing, is_counter
from calo_core.data.schema.codes import combined, filled_down, is_constant_within, pair_off
from calo_core.data.schema.label_column import (
    SHORTEST_UNNAMED_RUN,
    is_named_label,
    labels_cases,
    labels_rows,
    may_be_label,
)
from calo_core.data.schema.other_columns import as_durations, other_role
from calo_core.data.schema.states import may_be_states
from calo_core.data.schema.timing import find_timing
from calo_core.data.wording import absent, listed

SPLITS = {
    **dict.fromkeys(("train", "training", "val", "valid", "validation", "dev"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_PROBED_ROWS = 50_000


@dataclass
class Roles:
    timing: Timing
    groups: np.ndarray
    """Per row, a number that the rows of one case share."""
    keys: dict[str, list[str]] = field(default_factory=dict)
    """By role in `KEY_ROLES`, its columns."""
    channels: list[str] = field(default_factory=list)
    """Those of them that hold text are states."""


def find_roles(table: Table, files: np.ndarray, options: Options, reading: Reading) -> Roles:
    """`files` numbers the file that each row came from."""
    options, settled = _as_before(table, options, reading)
    claimed = {*(options.channels or ()), options.events}
    declared: dict[str, Any] = {
        role: column
        for role, column in table.roles.items()
        if getattr(options, role) is None and column not in claimed
    }
    options = replace(options, **declared)
    given = {role: options.columns(role) for role in ("time", *KEY_ROLES)}
    taken = [column for columns in given.values() for column in columns or ()]
    for column in taken:
        if column not in table.order:
            raise absent(table.name, "column", column, table.order)
    chosen = [
        *(options.channels or ()),
        options.events or "",
        *(c for c in settled if settled[c] == "channel"),
    ]
    wanted = [c for c in dict.fromkeys(chosen) if c in table.numbers or c in table.texts]
    claimed = {*taken, *wanted}
    unused = {c: role for c, role in settled.items() if c not in claimed and role != "channel"}
    free = [column for column in table.order if column not in claimed and column not in unused]
    timing = find_timing(table, free, options, reading)
    free = [column for column in free if column not in timing.columns]
    finder = _Finder(table, Roles(timing, files), free, wanted, options.like is not None)
    for role in KEY_ROLES:
        if (columns := given[role]) is not None:
            finder.assign(role, columns)
    finder.find_keys()

    roles = finder.roles
    by_column = dict.fromkeys(table.order, "channel") | unused
    by_column |= {column: finder.role_of(column) for column in finder.free}
    by_column |= dict.fromkeys(timing.columns, "time")
    by_column |= {column: role for role, columns in roles.keys.items() for column in columns}
    roles.channels = [column for column, role in by_column.items() if role == "channel"]
    if not roles.channels:
        raise CaloError(
            f"{table.name} has no column of measurements, only {listed(table.order)}. Check the "
            "separator and the row of names, or name the channels."
        )
    reading.roles = {column: role for column, role in by_column.items() if role != "blank"}
    reading.decide(time=timing.columns, case=roles.keys.get("case", []))
    for role in KEY_ROLES[1:]:
        own = roles.keys.get(role, [])
        reading.settings[role] = own if len(own) > 1 else next(iter(own), False)
    if aside := [
        f"{column} ({role})"
        for column, role in reading.roles.items()
        if role not in ("channel", "time", *KEY_ROLES)
    ]:
        reading.note(f"Not channels: {listed(aside, 10)}.")
    return roles


def _as_before(table: Table, options: Options, reading: Reading) -> tuple[Options, dict[str, str]]:
    """Columns that the precedent knows keep their roles, so that only new ones are guessed.

    Returns the options with its clock and keys named, and the roles of its other columns.
    """
    if (like := options.like) is None:
        return options, {}
    roles = ("time", *KEY_ROLES)
    given = {column for role in roles for column in options.columns(role) or ()}
    known = {c: role for c, role in like.roles.items() if c in table.order and c not in given}
    named: dict[str, Any] = {}
    for role in (role for role in like.keys if options.columns(role) is None):
        present = [column for column in like.columns(role) if column in known]
        lacking = [column for column in like.columns(role) if column not in table.order]
        if present and not (lacking and role == "time"):
            named[role] = present if len(present) > 1 or role in ("time", "case") else present[0]
        if lacking and role in ("time", "case"):
            reading.note(
                f"In training, the {role} came from {listed(lacking)}, which {table.name} lacks."
            )
    unused = {column: "channel" for column in like.channels if column in table.order}
    unused |= {column: role for column, role in known.items() if role not in roles}
    unused = {column: role for column, role in unused.items() if column not in given}
    # Without its clock or its ids, a file may have them in a column that was not needed before.
    if any(like.columns(role) and role not in named for role in ("time", "case")):
        unused = {column: role for column, role in unused.items() if role == "channel"}
    return replace(options, **named), unused


class _Finder:
    """Hands the free columns their roles: first by name, then by what they do to the clock."""

    def __init__(
        self, table: Table, roles: Roles, free: list[str], wanted: list[str], channels_known: bool
    ) -> None:
        self.table, self.roles, self.free, self.wanted = table, roles, free, wanted
        self.channels_known = channels_known
        self._codes: dict[str, Codes | None] = {}

    def assign(self, role: str, columns: list[str]) -> None:
        self.roles.keys[role] = [*self.roles.keys.get(role, []), *columns]
        self.free = [column for column in self.free if column not in columns]
        if role in ("case", "subject", "split"):
            for column in columns:
                codes = filled_down(self.table.codes(column))
                self.roles.groups = combined(self.roles.groups, codes.rows)

    def find_keys(self) -> None:
        open_roles = {role for role in KEY_ROLES if role not in self.roles.keys}
        for role, fits in (
            ("split", self._is_split),
            ("subject", lambda c: self._is_id(c, names.SUBJECT) and not self._is_topic(c)),
            ("label", lambda c: is_named_label(self.table, c, self.codes(c))),
            ("tag", self._is_named_tag),
        ):
            if role in open_roles and (column := next(filter(fits, self.free), None)):
                self.assign(role, [column])
        unkeyed = "tag" in open_roles and not any(self.roles.keys.values())
        if unkeyed and (column := next(filter(self._names_the_values, self.free), None)):
            self.assign("tag", [column])
        if "case" in open_roles:
            for column in list(self.free):
                if self._is_id(column, names.CASE) or self._is_likely_case(column):
                    self.assign("case", [column])
        tags = self.roles.keys.get("tag", []) if "tag" in open_roles else []
        if tags and (self.table.codes(tags[0]).runs == 1 or any(map(self._is_topic, self.free))):
            self._find_more_tags()
        for _ in range(3):
            if (column := self._column_behind_repeats()) is None:
                break
            lone_value = len(self._measurements(without=column)) == 1
            if "tag" in open_roles and "tag" not in self.roles.keys and lone_value:
                self.assign("tag", [column])
            elif "case" in open_roles:
                self.assign("case", [column])
        if tags:
            self._find_more_tags()
        self._prefer_long_form(open_roles)
        if "label" in open_roles and "label" not in self.roles.keys:
            cases = self.roles.keys.get("case", []) if "case" in open_roles else []
            telling = [column for column in cases if names.suggests(column, names.LIKELY_LABEL)]
            likely = [column for column in (*telling, *self.free) if self._is_likely_label(column)]
            named = [column for column in likely if names.suggests(column, names.LIKELY_LABEL)]
            if named or len(likely) == 1:
                self.assign("label", (named or likely)[:1])
        unnamed = "subject" in open_roles and "subject" not in self.roles.keys
        if unnamed and (column := next(filter(self._is_subject_of_stream, self.free), None)):
            self.assign("subject", [column])

    def _find_more_tags(self) -> None:
        """Columns such as a measure, without which two channels would share a name."""
        for column in filter(self.table.is_text, self.free):
            if names.suggests(column, names.TAG) or self._is_topic(column):
                parted = combined(self.roles.groups, self.table.codes(column).rows)
                if self._repeats(parted) < self._repeats(self.roles.groups) - FEW:
                    self.assign("tag", [column])

    def role_of(self, column: str) -> str:
        """Of a column that is no key."""
        role = other_role(self.table, column, self.roles.timing)
        if role in ("channel", "text") and self._restates_label(column):
            return "the label again"
        if role != "text":
            return role
        if "tag" in self.roles.keys:
            return "channel" if names.suggests(column, names.VALUE) else role
        if found := as_durations(self.table, column, self.roles.timing):
            return found
        if self._restates_time(column):
            return "part of the time"
        codes = self.table.codes(column)
        varies = may_be_states(column, codes) and not is_constant_within(codes, self.roles.groups)
        return "channel" if varies else role

    def _restates_label(self, column: str) -> bool:
        """Whether a column such as activity_code pairs off with the label's values."""
        if not self.roles.keys.get("label") or (codes := self.codes(column)) is None:
            return False
        label = self.codes(self.roles.keys["label"][0])
        if label is None or not 1 < len(codes.texts) <= len(label.texts) + 1:
            return False
        known = (label.texts != "")[label.rows] & (codes.texts != "")[codes.rows]
        return known.any() and pair_off(codes.rows[known], label.rows[known])

    def _restates_time(self, column: str) -> bool:
        """Whether words such as YR1990, March or Tue say again what the clock says."""
        times, codes = self.roles.timing.times, self.codes(column)
        if times is None or codes is None or not self.table.is_text(column):
            return False
        rows, times = codes.rows[:_PROBED_ROWS], times[:_PROBED_ROWS]
        if times.dtype.kind != "M":
            return pair_off(rows, times)
        # Two bouts of activity may well fall on two days, so the words must look like dates too.
        dated = all(map(calendar.is_part, codes.texts[:12]))
        parts = (times, *calendar.parts(times))
        return rows.max() > 0 and any(
            pair_off(rows, part) and (dated or len(codes.texts) > 6) for part in parts
        )

    def _is_subject_of_stream(self, column: str) -> bool:
        """Whether a labelled table passes from one value to the next, and never comes back."""
        words, labels = names.bare_words(column), self.roles.keys.get("label")
        if not labels or not (self.table.is_text(column) or words[-1:] == ("id",)):
            return False
        codes = self.codes(column)
        if codes is None or is_constant_within(self.table.codes(labels[0]), self.roles.groups):
            return False
        blocks = 3 <= len(codes.texts) == codes.runs <= self.table.length / SHORTEST_UNNAMED_RUN
        new = not (self._restates_label(column) or self._restates_time(column))
        return blocks and new and not is_constant_within(codes, self.roles.groups)

    def codes(self, column: str) -> Codes | None:
        """None for a column that cannot be a key: it has fractions or units, or is empty."""
        if column not in self._codes:
            values = self.table.numbers.get(column)
            keyed = column not in self.table.dates
            if values is not None:
                keyed = is_whole(values[:1000]) and not np.isnan(values).all()
            elif keyed and names.words(column) in (("unit",), ("units",), ("uom",)):
                keyed = not any(map(names.is_unit, self.table.codes(column).texts))
            self._codes[column] = self.table.codes(column) if keyed else None
        return self._codes[column]

    def _measurements(self, without: str) -> list[str]:
        others = (column for column in self.free if column != without)
        found = [c for c in others if other_role(self.table, c, self.roles.timing) == "channel"]
        return [*self.wanted, *found]

    def _is_topic(self, column: str) -> bool:
        """In a statistics office's long form, by the month or longer, a subject is no person."""
        times, unit = self.roles.timing.times, self.roles.timing.unit
        if names.words(column) != ("subject",) or times is None or not self.table.is_text(column):
            return False
        periods = times.dtype.kind == "M" and np.mean(times == times.astype("M8[M]")) > 0.9
        valued = any(names.suggests(other, names.VALUE) for other in self.free)
        return bool(valued and (periods or unit == "year"))

    def _is_split(self, column: str) -> bool:
        if (
            not self.table.is_text(column)
            or self.table.texts[column][0].as_py().lower() not in SPLITS
        ):
            return False
        texts = {text.lower() for text in self.table.codes(column).texts} - {""}
        return texts <= set(SPLITS) and "train" in {SPLITS[t] for t in texts if t != "valid"}

    def _is_id(self, column: str, known: frozenset[str]) -> bool:
        if not names.suggests(column, known) or (codes := self.codes(column)) is None:
            return False
        if 2 * len(codes.texts) > self.table.length or is_counter(self.table, column):
            return False
        explicit = len(names.bare_words(column)) > 1 or self.table.is_text(column)
        return explicit or len(codes.texts) == 1 or self._splits_rows(codes)

    def _is_likely_case(self, column: str) -> bool:
        if not names.suggests(column, names.LIKELY_CASE) or (codes := self.codes(column)) is None:
            return False
        if not 1 < len(codes.texts) <= self.table.length / 4:
            return False
        if "tag" in self.roles.keys and is_constant_within(
            codes, self.table.codes(self.roles.keys["tag"][0]).rows
        ):
            return False  # It describes the tags, as a column of units does.
        return not is_constant_within(codes, self.roles.groups) and self._splits_rows(codes)

    def _splits_rows(self, codes: Codes) -> bool:
        """Whether a column's values come in blocks, take turns, or share the clock."""
        codes = filled_down(codes)
        cases = Codes(combined(self.roles.groups, codes.rows), codes.texts)
        count = cases.rows.max() + 1
        if cases.runs == count or (codes.rows[count:] == codes.rows[:-count]).mean() > 0.9:
            return True
        before = self._repeats(self.roles.groups)
        if before > 0.2 and self._repeats(cases.rows) < before - 0.05:
            return True
        return codes.runs < self.table.length / 10 and not self._has_long_clock()

    def _has_long_clock(self) -> bool:
        return self.roles.timing.times is not None and self._repeats(self.roles.groups) < 0.2

    def _repeats(self, groups: np.ndarray) -> float:
        """The share of rows whose time has already occurred in their case and tag."""
        times = self.roles.timing.times
        if times is None or (times[1:] > times[:-1]).all():
            return 0.0
        for column in self.roles.keys.get("tag", []):
            groups = combined(groups, self.table.codes(column).rows)
        moments = pd.factorize(times, use_na_sentinel=False)[0]
        return 1 - (combined(groups, moments).max() + 1) / len(times)

    def _column_behind_repeats(self) -> str | None:
        """The column that tells apart the rows with the same time."""
        before = self._repeats(self.roles.groups)
        if before < 0.3:
            return None
        left = {}
        for column in self.free:
            if not (
                self.channels_known or self.table.is_text(column) or column in self.table.order[:3]
            ):
                continue
            codes = self.codes(column)
            if codes is None or not 1 < len(codes.texts) <= self.table.length / 3:
                continue
            # Any noisy measurement tells rows apart too, but by far more values than it takes.
            if codes.runs == len(codes.texts) or len(codes.texts) <= 2 / (1 - before):
                left[column] = self._repeats(combined(self.roles.groups, codes.rows))
        best = min(left, key=lambda column: round(left[column], 2), default=None)
        if best is None or (left[best] > 0.02 and not self.table.is_text(best)):
            return None
        # Two keys together may do it, if each at least halves the rows to a time.
        return best if 1 - left[best] >= min(0.98, 1.9 * (1 - before)) else None

    def _is_named_tag(self, column: str) -> bool:
        if not names.suggests(column, names.TAG) or (codes := self.codes(column)) is None:
            return False
        values = self._measurements(without=column)
        texts = filter(self.table.is_text, [] if values else self.free)
        named = any(names.suggests(value, names.VALUE) for value in (*values, *texts))
        lone = len(values) == 1 and self.table.is_text(column)
        return (named or lone) and 2 * len(codes.texts) <= self.table.length

    def _names_the_values(self, column: str) -> bool:
        """Whether words take turns beside a lone column of values, at no steady pace."""
        times = self.roles.timing.times
        if times is None or not self.table.is_text(column):
            return False
        values = [other for other in self.free if names.suggests(other, names.VALUE)]
        if len(values) != 1 or column in values:
            return False
        if set(self._measurements(without=column)) - set(values) or self._is_id(column, names.CASE):
            return False
        codes, clock = self.table.codes(column), read_clock(np.sort(times))
        turns = 1 < len(codes.texts) <= self.table.length / 2 < 2 * codes.runs
        return turns and (clock.uneven or len(clock.breaks) > len(times) / 5)

    def _prefer_long_form(self, open_roles: set[str]) -> None:
        """One reading for each of several stations on one clock: those are channels."""
        cases, times = self.roles.keys.get("case", []), self.roles.timing.times
        if not {"case", "tag"} <= open_roles or {"tag", "label"} & set(self.roles.keys):
            return
        if len(cases) != 1 or times is None or len(self._measurements(without="")) != 1:
            return
        sampled = names.suggests(cases[0], names.CASE - {"id", "series"})
        alone = set(self.roles.keys) == {"case"} and times.dtype.kind == "M"
        if alone and not sampled and self._repeats(np.zeros_like(self.roles.groups)) > 0.3:
            self.roles.keys = {"tag": cases}
            self.roles.groups = np.zeros_like(self.roles.groups)

    def _is_likely_label(self, column: str) -> bool:
        if not may_be_label(self.table, column):
            return False
        codes, groups = self.codes(column), self.roles.groups
        if labels_cases(self.table, column, codes, groups):
            return True
        if codes is None or "tag" in self.roles.keys or self._restates_time(column):
            return False
        return not is_constant_within(codes, groups) and labels_rows(self.table, column, codes)
