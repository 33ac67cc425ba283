"""What earlier releases kept in a tab's workspace, and is now common to all tabs."""

from functools import partial

from calo_core.base.errors import CaloError
from calo_core.causal.knowledge import Knowledge
from calo_core.runs import sources
from calo_core.runs.sources import Keywords, Source


def hand_over(source: Source, options: Keywords, facts: Keywords | None = None) -> None:
    """A tab's reading counts where the source has none. Its facts join those of other tabs."""
    if sources.last_reading(source) is None:
        sources.change_reading(source, options)
    if facts:
        sources.change_knowledge(source, partial(_joined, facts))


def stored_knowledge(parts: Keywords) -> Knowledge:
    """Release 0.2.0 let a channel stand in several tiers, of which the last counted."""
    tiers = parts.get("order", [])
    last = {name: number for number, tier in enumerate(tiers) for name in tier}
    order = [[name for name in tier if last[name] == number] for number, tier in enumerate(tiers)]
    return Knowledge.of(parts | {"order": filter(None, order)})


def _joined(own: Keywords, common: Keywords) -> Keywords:
    both = common | own
    for part in ("forbidden", "required", "inputs"):
        both[part] = [*common.get(part, []), *own.get(part, [])]
    both["transforms"] = common.get("transforms", {}) | own.get("transforms", {})
    try:
        return stored_knowledge(both).as_dict()
    except CaloError:  # They contradict each other, and the user is looking at this tab's.
        return own
