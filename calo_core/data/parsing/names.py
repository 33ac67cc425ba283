"""What the name of a column suggests. The column's content has the last word."""

import re
import unicodedata
from functools import lru_cache


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


TIME = _set(
    "time timestamp timestamps datetime date dates times stamp epoch unix unixtime utc gmt "
    "elapsed ts tstamp seconds secs millis milliseconds micros nanos timestep timepoint "
    "timepoints yyyymmdd datenum zeit zeitstempel datum "
    "uhrzeit temps heure fecha hora tiempo tempo data tijd tid aika czas время дата 时间 日期 "
    "時間 時刻 日時 시간"
)
# Also names of measurements, so these are a clock only if they advance by a steady step.
STEADY_TIME = _set(
    "t s sec second ms min minute minutes hour hours day days week month quarter year years yr "
    "jahr period step frame tick cycle sample samples iteration doy"
)
FRAME = _set("frame sub step tick sample samples")
"""At a stated rate, these only count the rows."""
COUNTER = _set(
    "index idx no nr num number n i row rowid record recno counter count seq sequence sequential "
    "unnamed id instant obs observation scan line packet entry sample serial sr sl level "
    "measurement"
)
CALENDAR = {
    "year": _set("year yr yy yyyy jahr annee année ano año anno"),
    "quarter": _set("quarter qtr q quartal"),
    "month": _set("month mo mon mm mnth monat mois mes mês mese"),
    "week": _set("week wk ww weekofyear isoweek epiweek mmwrweek kw woche semaine semana"),
    "day of year": _set("doy dayofyear jday julianday yday"),
    "day": _set("day dy dd da tag jour dia día giorno"),
    "hour": _set("hour hr hh h he stunde heure hora hhmm hrmn time"),
    "minute": _set("minute min mi mn mm minuto"),
    "second": _set("second sec ss s sekunde seconds"),
    "millisecond": _set("millisecond milliseconds ms msec millis"),
}

CASE = _set(
    "sample case trial series recording instance instances sequence segment episode window id"
)
# These split a table only where the rows bear it out.
LIKELY_CASE = _set(
    "run session experiment batch unit engine machine device station site location city country "
    "region ticker symbol stock store file filename group repetition rep epoch simulationrun "
    "trajectory track block well plot turbine node stn"
)
SUBJECT = _set(
    "subject subj sub participant patient user person volunteer animal mouse speaker pid proband"
)
LABEL = _set("label labels class classes activity gesture category klasse classe clase etiqueta")
LIKELY_LABEL = _set(
    "target y state status condition diagnosis outcome action stage event type fault anomaly "
    "emotion movement exercise mode act task"
)
# Under the other names, such as a river's "stage", numbers are more likely a measurement.
NUMBERED_LABEL = _set("target fault anomaly act action movement exercise task")
AMOUNT = _set("target outcome")  # Not y, which may be a station's place.
TAG = _set(
    "tag tagname variable channel sensor signal metric parameter param measurement measure "
    "indicator feature item element field key name point entity quantity dim dimension"
)
VALUE = _set("value values val reading wert valeur valor result state obs")
GRADE = _set("quality status validity grade")
# Of the arrays that stand beside a file's readings.
ARRAY_LABELS = _set("y label labels target targets class classes trialinfo")
ARRAY_NAMES = _set(
    "channels channel names name columns ch chan chans label labels clab sensors signals variables "
    "channelnames chnames varnames"
)
ARRAY_UNITS = _set("unit units")
ARRAY_KEYS = ARRAY_LABELS | SUBJECT | {"subjects"}
REMARK = _set("remark remarks comment comments note notes bemerkung unnamed")
DIAGNOSTIC = _set(
    "diag diagnostic diagnostics flag flags qc qf qn qa checksum crc cd qualifier attributes"
)

_FILLERS = _set("id ids no nr num number name code idx index key is")
_UNIT = re.compile(
    r"[(\[{].*[)\]}]|-+|\S{0,6}[/°%µμ²³^].{0,10}|(?i:(deg|degrees?) ?[cfk]?)|"
    r"[kmcnhGM]?(m|g|s|l|L|V|A|W|Wh|Pa|Hz|N|Nm|J|bar|Ohm|Ω|S)[23]?|(?i:ppm|ppb|psi|rpm|bpm|dB|"
    r"ntu|cfs|mph|ft|in|inch|inches|sec|seconds?|min|h|hr|volts?|amps?|celsius|kelvin|percent|"
    r"usd|eur|gbp|units?|arb|counts?|lux|rad|text|string|float|int|double|utc|yyyy.*|dd.mm.*|"
    r"hh:mm.*|chf|jpy|cny|cad|aud|sek|nok|dkk|pln|czk|huf|inr|brl|rub|zł|kč|kr\.?|lei|руб\.?|"
    r"mmhg|[kmgt]i?b)|[CFK€£¥₹₽₺₩円元]|[A-Z]{0,2}\$|Rs\.?|[µu][VASTmsgl]"
)


@lru_cache(maxsize=1 << 14)
def words(name: str) -> tuple[str, ...]:
    """ "sampleID_2" as ("sample", "id", "2")."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return tuple(re.findall(r"[^\W\d_]+|\d+", spaced.lower()))


@lru_cache(maxsize=1 << 14)
def bare_words(name: str) -> tuple[str, ...]:
    """The words of a name without its unit in brackets."""
    return words(re.sub(r"[(\[].*", "", name)) or words(name)


def suggests(name: str, known: frozenset[str]) -> bool:
    """Whether the name is a known word, alone or with "id", "no", "name" or the like."""
    core = _core(name)
    joined = "".join(core)
    return bool(core) and (
        joined in known or joined.removesuffix("id") in known or known.issuperset(core)
    )


@lru_cache(maxsize=1 << 14)
def _core(name: str) -> tuple[str, ...]:
    return tuple(word for word in bare_words(name) if word not in _FILLERS) or bare_words(name)


def suggests_label(name: str) -> bool:
    last = bare_words(name)[-1:]
    return suggests(name, LABEL) or last in (("label",), ("class",))


def suggests_subject(name: str) -> bool:
    return suggests(name, SUBJECT) or not SUBJECT.isdisjoint(bare_words(name)[:1])


def suggests_time(name: str) -> bool:
    parts = bare_words(name)
    return not TIME.isdisjoint(parts) or "".join(parts).endswith(("timestamp", "time"))


@lru_cache(maxsize=1 << 14)
def may_be_key(name: str) -> bool:
    """Whether the column's spelling may matter: "01" and "1" are two labels, but one number."""
    keys = (CASE, LIKELY_CASE, SUBJECT, TAG, LIKELY_LABEL - {"y"})
    return suggests_label(name) or any(suggests(name, known) for known in keys)


def tidy(text: str) -> str:
    """The text as it looks: one spelling for accents, and no invisible characters."""
    visible = re.sub(r"\x1b\[[\d;]*m|[\x00\ufeff\u200b]", "", text)
    return unicodedata.normalize("NFC", re.sub(r"\s*[\r\n\t\xa0]\s*", " ", visible).strip())


def is_unit(text: str) -> bool:
    return _UNIT.fullmatch(text) is not None


def unit_in(name: str) -> str:
    """The unit at the end of a name such as "T (degC)", "Level, m" or "heater_kW", if any."""
    end = re.search(r"[(\[]([^()\[\]]+)[)\]]$|, (\S+)$|_([^_]{2,4})$", name)
    unit = next(filter(None, end.groups())).strip() if end else ""
    # After an underscore, these more often say where or what than in which unit.
    wordy = end and end[3] and re.fullmatch(r"(?i)in|min|int|text|unit|utc|.*\d|.*/.{3,}", unit)
    return unit if is_unit(unit) and not wordy else ""


def distinct(names: list[str]) -> list[str]:
    """The second "flow" becomes "flow (2)"."""
    taken, used = set(names), set()
    result = []
    for name in names:
        unique, copy = name, 1
        while unique in used or (copy > 1 and unique in taken):
            copy += 1
            unique = f"{name} ({copy})"
        used.add(unique)
        result.append(unique)
    return result
