"""What the user has settled about each source: how it is read, and the facts stated about it.

Both are common to all tabs. A tab never writes a whole value, which it may have seen long ago: it
hands in a change, and that is applied to the latest one.
"""

import hashlib
import json
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from calo_core.base.folders import home, in_home, write_atomically

Source = str | list[str]
"""A catalogue name, or uploads."""
Keywords = dict[str, Any]

_SUFFIXES = {"options": ".json", "knowledge": ".knowledge"}
_lock = threading.Lock()
_unwritten: dict[Path, bytes] = {}
"""What a full disk has refused. It holds for as long as the server runs."""


def difference(before: Keywords, after: Keywords) -> Keywords:
    """The changes that lead from one to the other. None removes a keyword."""
    return {name: after.get(name) for name in before | after if before.get(name) != after.get(name)}


def changed(options: Keywords, changes: Keywords) -> Keywords:
    return {name: value for name, value in (options | changes).items() if value is not None}


def last_reading(source: Source) -> Keywords | None:
    """The keywords of `load`, which are its corrections and preparation; None if never read."""
    return _stored(_path(source, "options")).get("options")


def change_reading(source: Source, changes: Keywords) -> None:
    _change(source, "options", lambda options: changed(options, changes))


def last_knowledge(source: Source) -> Keywords:
    """As `Knowledge.as_dict` gives it."""
    return _stored(_path(source, "knowledge")).get("knowledge", {})


def change_knowledge(source: Source, change: Callable[[Keywords], Keywords]) -> None:
    _change(source, "knowledge", change)


def readings() -> dict[tuple[str, ...], Keywords]:
    """`last_reading` of every source, by its names."""
    found = filter(None, map(_stored, in_home("readings").glob("*.json")))
    return {tuple(stored["uploads"]): stored["options"] for stored in found}


def forget(uploads: Collection[str]) -> None:
    """Every source that has one of these files: what is settled about it names their columns."""
    for names in readings():
        for part in _SUFFIXES if not set(names).isdisjoint(uploads) else ():
            _unwritten.pop(path := _path(list(names), part), None)
            path.unlink(missing_ok=True)


def _change(source: Source, part: str, change: Callable[[Keywords], Keywords]) -> None:
    path = _path(source, part)
    with _lock:
        value = change(_stored(path).get(part, {}))
        content = json.dumps({"format": 1, "uploads": _names(source), part: value}).encode()
        _unwritten[path] = content
        write_atomically(home("readings") / path.name, content)
        del _unwritten[path]


def _stored(path: Path) -> Keywords:
    """Empty where the file is absent or damaged: the source is then read afresh."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads(_unwritten.get(path) or path.read_bytes())
        if path.suffix == _SUFFIXES["knowledge"]:
            return {"knowledge": dict(stored["knowledge"])}
        return {"uploads": list(stored["uploads"]), "options": dict(stored["options"])}
    return {}


def _names(source: Source) -> list[str]:
    return [source] if isinstance(source, str) else source


def _path(source: Source, part: str) -> Path:
    name = hashlib.sha256(json.dumps(sorted(_names(source))).encode()).hexdigest()[:24]
    return in_home("readings", name + _SUFFIXES[part])
