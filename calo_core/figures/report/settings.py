"""Settings in words. The code at the end of a report has their keywords."""

from collections.abc import Iterator, Mapping
from typing import Any

from calo_core.causal.method import ADJUSTMENTS
from calo_core.causal.methods.registry import METHODS
from calo_core.data.options import DATE_ORDERS, DECIMALS, ENCODINGS, SEPARATORS

_NAMES = {
    "alpha": "share of chance links allowed",
    "max_lag": "maximum lag, in steps",
    "history": "target history, in steps",
    "neighbors": "neighbours",
    "skip": "adjustments left out",
    "decimal": "decimal mark",
    "date_order": "order of dates",
    "header": "row of names",
    "transpose": "rows and columns swapped",
    "missing": "marks of a missing cell",
    "tag": "column of channel names",
    "unfold": "numbered columns read as steps",
    "skip_rows": "rows left out at the start",
    "ignore": "channels left out",
    "repeats": "readings kept of each step",
    "trim": "only the period that most channels share",
    "files": "files read as",
    "events": "trials cut around",
    "event_names": "kinds of event",
    "before": "time before each event",
    "after": "time after each event",
    "resample": "resampled to",
    "stride": "one window every",
    "modern": "Muon, rate schedule and augmentation",
}
_VALUES: dict[str, Mapping[Any, str]] = {
    "method": {name: method.label for name, method in METHODS.items()},
    "estimator": {"gaussian": "Gaussian", "ksg": "nearest neighbours (KSG)"},
    "binning": {"frequency": "equal frequency", "width": "equal width"},
    "skip": ADJUSTMENTS,
    "device": {
        "auto": "best available",
        "cpu": "CPU",
        "cuda:0": "NVIDIA GPU",
        "mps:0": "Apple GPU",
    },
    "separator": {mark: word for word, mark in SEPARATORS.items()},
    "decimal": DECIMALS,
    "encoding": ENCODINGS,
    "date_order": DATE_ORDERS,
    "period": {None: "open"},
}


def in_words(settings: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each setting that is in use: its name and its value."""
    for keyword, value in settings.items():
        if value is not False and value not in (None, (), []):
            words = _VALUES.get(keyword, {})
            values = value if isinstance(value, list | tuple) else [value]
            texts = (
                "yes" if one is True else words.get(one, str(one)) if words else str(one)
                for one in values
            )
            name = _NAMES.get(keyword, keyword.replace("_", " "))
            yield name, (" to " if keyword == "period" else ", ").join(texts)
