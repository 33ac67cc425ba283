"""A `Knowledge` one fact at a time: each in words, and how to add it or take it back."""

from calendar import day_name, month_name
from dataclasses import replace
from typing import NamedTuple

from calo_core.causal.knowledge import Condition, Knowledge, Pair
from calo_core.data.wording import counted, listed

CALENDAR_WORDS = {
    "month": dict(enumerate(month_name[1:], 1)),
    "weekday": dict(enumerate(day_name, 1)),
    "hour": {hour: f"{hour} h" for hour in range(24)},
}
_SCALES = {
    "log": "is read on a log scale",
    "change": "is read as its change from step to step",
    "growth": "is read as its growth in percent",
}


class Fact(NamedTuple):
    sentence: str
    part: str
    """The attribute of `Knowledge` that holds it."""
    entry: object = None
    """Its member there; None where it is the whole part."""


def facts_of(knowledge: Knowledge) -> list[Fact]:
    facts = [Fact(f"{a} drives {b}", "required", (a, b)) for a, b in knowledge.required]
    facts += [Fact(f"{a} can't drive {b}", "forbidden", (a, b)) for a, b in knowledge.forbidden]
    facts += [Fact(f"Nothing drives {name}", "inputs", name) for name in knowledge.inputs]
    if knowledge.order:
        tiers = ", then ".join(listed(tier, 4) for tier in knowledge.order)
        facts.append(Fact(f"Links run only in this order: {tiers}", "order"))
    if knowledge.possible is not None:
        sentence = f"Only the listed links are possible: {counted(len(knowledge.possible), 'pair')}"
        facts.append(Fact(sentence, "possible"))
    facts += [Fact(_steps(each), "when", each) for each in knowledge.when]
    scales = knowledge.transforms.items()
    return facts + [Fact(f"{name} {_SCALES[kind]}", "transforms", name) for name, kind in scales]


def _steps(condition: Condition) -> str:
    what, low, high = condition

    def word(value: float | str) -> str:
        if isinstance(value, str):
            return value
        return CALENDAR_WORDS.get(what, {}).get(value, f"{value:g}")  # type: ignore[call-overload]

    if low is None:
        bounds = "anything" if high is None else f"at most {word(high)}"
    elif isinstance(low, str) or low == high:
        bounds = word(low)
    else:
        bounds = f"at least {word(low)}" if high is None else f"from {word(low)} to {word(high)}"
    return f"Only the steps when {'the ' * (what in CALENDAR_WORDS)}{what} is {bounds}"


def without(knowledge: Knowledge, fact: Fact) -> Knowledge:
    parts = knowledge.as_dict()
    whole = getattr(knowledge, fact.part)
    parts.pop(fact.part, None)
    if fact.part == "transforms":
        parts[fact.part] = {name: kind for name, kind in whole.items() if name != fact.entry}
    elif fact.entry is not None:
        parts[fact.part] = [entry for entry in whole if entry != fact.entry]
    return Knowledge.of(parts)


def forbidding(knowledge: Knowledge, pair: Pair) -> Knowledge:
    """Like the two below, it overrules the earlier facts that it contradicts."""
    required = [other for other in knowledge.required if other != pair]
    return replace(knowledge, forbidden=[*knowledge.forbidden, pair], required=required)


def requiring(knowledge: Knowledge, pair: Pair) -> Knowledge:
    """An order of tiers that rules the link out is not overruled: that is a `CaloError`."""
    return replace(
        knowledge,
        required=[*knowledge.required, pair],
        forbidden=[other for other in knowledge.forbidden if other != pair],
        inputs=[name for name in knowledge.inputs if name != pair[1]],
        possible=None if knowledge.possible is None else [*knowledge.possible, pair],
    )


def with_input(knowledge: Knowledge, channel: str) -> Knowledge:
    required = [pair for pair in knowledge.required if pair[1] != channel]
    return replace(knowledge, inputs=[*knowledge.inputs, channel], required=required)
