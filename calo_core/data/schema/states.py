"""Channels that are written as words: a wind direction, a machine's mode, open and closed."""

import numpy as np
import pandas as pd

from calo_core.data.parsing import names
from calo_core.data.parsing.dates import ZONES
from calo_core.data.parsing.table import Codes
from calo_core.data.wording import loosely

MOST_STATES = 32
_BLANKS = {"", "na", "n/a", "nan", "null", "?", "-", "--", "---", "#n/a", "<na>"}
_OFF = "no n nein non off aus false closed close shut zu low inactive stop stopped idle absent down"
_ON = "yes y ja oui sí si on ein an true open opened auf offen high active run running present up"


def as_states(codes: Codes) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's code, and the codes' words: "off" and its like first, then by the alphabet."""
    spellings: dict[str, str] = {}
    for text in codes.texts[np.unique(codes.rows)].tolist():
        if loosely(text) not in _BLANKS:
            spellings.setdefault(loosely(text), text)
    order = sorted(spellings, key=lambda word: (word not in _OFF.split(), word))
    numbers = pd.Series(range(len(order)), order, float).reindex(map(loosely, codes.texts))
    return numbers.to_numpy()[codes.rows], tuple(spellings[word] for word in order)


def is_yes_or_no(codes: Codes) -> bool:
    """Whether the words are a pair such as yes and no."""
    words = set(map(loosely, codes.texts)) - _BLANKS
    return len(words) == 2 and all(words & set(side.split()) for side in (_OFF, _ON))


def may_be_states(column: str, codes: Codes) -> bool:
    """A few words that come again and again, and that are no remarks or marks of quality."""
    if not (names.REMARK | names.DIAGNOSTIC | {"quality"}).isdisjoint(names.bare_words(column)):
        return False
    if len(codes.texts) > 2 * MOST_STATES or set(map(loosely, codes.texts)) <= set(ZONES):
        return False
    values, words = as_states(codes)
    filled = int(np.sum(~np.isnan(values)))
    return 1 < len(words) <= min(MOST_STATES, filled / 4) and 2 * filled > len(values)
