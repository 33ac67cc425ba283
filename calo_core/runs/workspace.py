"""What one browser tab keeps across a refresh: its data set, its choices and its jobs."""

import json
import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from calo_core.base.errors import CaloError
from calo_core.base.folders import home, in_home, write_atomically
from calo_core.data.examples import RIVER
from calo_core.runs.migration import hand_over
from calo_core.runs.sources import Source
from calo_core.runs.uploads import store_upload, upload_path

FORMAT = 1
_ID = re.compile(r"[0-9a-f]{16}")
_OWN_FACTS = "graph.knowledge"


@dataclass
class Workspace:
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    source: Source | None = None
    """A catalogue name, or uploads as `store` names them; None is the opening example."""
    options: dict[str, Any] = field(default_factory=dict)
    """Keywords of `load`."""
    choices: dict[str, Any] = field(default_factory=dict)
    """Controls' values. They belong to the current source and are dropped with it."""
    jobs: dict[str, str] = field(default_factory=dict)
    """Background jobs' ids, by purpose."""

    @classmethod
    def open(cls, id: str) -> "Workspace":
        """The workspace stored under `id`, or a new one where there is none."""
        _gather_readings()
        stored = _read(in_home("workspaces", f"{id}.json")) if _ID.fullmatch(id) else None
        return _upgraded(stored) if stored else cls()

    @classmethod
    def latest(cls) -> "Workspace | None":
        """The one that was changed last, of those whose files are still there."""
        _gather_readings()
        return next(map(_upgraded, _usable()), None)

    @property
    def current(self) -> Source:
        return self.source or RIVER

    @property
    def files(self) -> list[str]:
        """The uploads that make up the current data set."""
        return self.source if isinstance(self.source, list) else []

    def save(self) -> None:
        content = json.dumps({"format": FORMAT, **vars(self)})
        write_atomically(home("workspaces") / f"{self.id}.json", content.encode())

    def fork(self) -> "Workspace":
        return Workspace(**{**deepcopy(vars(self)), "id": Workspace().id})

    def store(self, name: str, content: bytes) -> str:
        """Keep an uploaded file, and return the name to use in `source`."""
        return store_upload(name, content, self.id)


def _read(path: Path) -> Workspace | None:
    try:
        stored = json.loads(path.read_bytes())
        stored.pop("uploads", None)  # Release 0.1.0 listed them tab by tab.
        return Workspace(**stored) if stored.pop("format") == FORMAT else None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        # A damaged file costs a few choices. It is left in place, and the tab starts afresh.
        return None


def _usable() -> Iterator[Workspace]:
    """The newest first."""
    paths = in_home("workspaces").glob("*.json")
    for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns, reverse=True):
        stored = _read(path)
        if stored and all(upload_path(upload).exists() for upload in stored.files):
            yield stored


def _upgraded(stored: Workspace) -> Workspace:
    with suppress(CaloError):  # On a full disk, the next opening tries again.
        hand_over(stored.current, stored.options, stored.choices.get(_OWN_FACTS))
        if stored.choices.pop(_OWN_FACTS, None) is not None:
            stored.save()
    return stored


def _gather_readings() -> None:
    """Once: release 0.1.0 kept an upload's corrections only in the tab that had it open."""
    if not in_home("readings").exists():
        for stored in _usable():
            with suppress(CaloError):
                hand_over(stored.current, stored.options)
