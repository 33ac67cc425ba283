"""What a push does: in a sentence, over time, and by the path that it takes."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from calo_core.base.names import channel_label, short_names, shortened
from calo_core.data.dataset import lag_text
from calo_core.data.parsing.names import unit_in
from calo_core.data.wording import counted
from calo_core.figures.chart import MOST_PANELS, chart, curve, estimate, interval, lag_axis, panels
from calo_core.figures.figure import Figure
from calo_core.figures.theme import BLUE, GREY, ORANGE, PALETTE, faded, plain
from calo_core.questions.effects.result import DIRECT, REST, Effects


def amounts(*values: float) -> list[str]:
    """To the digit at which they differ, giving the first at least two digits and at most four."""
    size = abs(values[0]) or max(map(abs, values))
    if size == 0:
        return ["0"] * len(values)
    first, apart = (int(np.floor(np.log10(x))) for x in (size, (np.ptp(values) or size) / 4))
    last = int(np.clip(apart, first - 3, first - 1))
    return [
        f"{round(value, -last):z,.{max(-last, 0)}f}"
        if first > -6 and abs(value) < 1e12
        else f"{value:.{first - last}e}"
        for value in values
    ]


def _name(effects: Effects, channel: str) -> str:
    """For a sentence that gives the unit beside the number: "Rain" for "Rain (mm)"."""
    ending = f" ({effects.units.get(channel)})"
    bare = channel.removesuffix(ending)
    alone = sum(name.startswith(f"{bare} (") or name == bare for name in effects.targets) == 1
    return channel_label(bare if alone else channel)


def push_text(effects: Effects) -> str:
    """Such as "10 mm more Rain", or "A lasting rise of 2 in Price"."""
    name, unit = _name(effects, effects.source), effects.units.get(effects.source)
    size, lasting = f"{abs(effects.size):,.10g}", "lasting " * effects.lasting
    if effects.is_switch(effects.source) and abs(effects.size) == 1:
        return (
            f"Switching {name} {'on' if effects.size > 0 else 'off'}{' for good' * effects.lasting}"
        )
    if unit and not lasting:
        return f"{size} {unit} {'more' if effects.size > 0 else 'less'} {name}"
    change = "rise" if effects.size > 0 else "fall"
    return f"A {lasting}{change} of {size}{f' {unit}' * bool(unit)} in {name}"


def effect_sentence(effects: Effects, target: str | None = None) -> str:
    """About one target, by default the one that is moved most."""
    peaks, push = effects.peaks(), push_text(effects)
    peaks = peaks if target is None else peaks[peaks["target"] == target]
    if peaks.empty:
        reached = "another channel" if target is None else channel_label(target)
        return (
            f"{push} is not seen to move {reached} within {lag_text(effects.horizon, effects.step)}"
        )
    peak = peaks.iloc[0]
    response = np.abs(effects.effect[effects.targets.index(peak.target)])
    if effects.lost_at is not None and response[effects.lost_at :].max(initial=0) == response.max():
        return (
            f"{push} makes {_name(effects, peak.target)} run away: the model is unstable, or can't "
            f"tell what follows after {lag_text(effects.lost_at, effects.step)}"
        )
    name, unit = _name(effects, peak.target), f" {effects.units.get(peak.target, '')}".rstrip()
    name = f"the chance that {name} is on" if effects.is_switch(peak.target) else name
    when = f"after {lag_text(peak.step, effects.step)}" if peak.step else "within the same step"
    if peak.clear:
        sign = np.sign(peak.effect)
        size, low, high = amounts(abs(peak.effect), *sorted([sign * peak.low, sign * peak.high]))
        when = f" {when}" if effects.lasting or not effects.horizon else f", most {when}"
        verb = "raises" if sign > 0 else "lowers"
        return f"{push} {verb} {name} by {size}{unit} ({low} to {high}){when}"
    _, low, high = amounts(max(-peak.low, peak.high), peak.low, peak.high)
    if peak.open:
        return f"{push} moves {name} by {low} to {high}{unit} {when}, by which way a link points"
    return f"{push} has no clear effect on {name}: {low} to {high}{unit} {when}"


def effect_basis(effects: Effects) -> str:
    """What was pushed, and what the numbers are."""
    name, owners = channel_label(effects.source), effects.owners
    moved = len({owners[target] for target in effects.peaks()["target"]} - {owners[effects.source]})
    how = (
        f"{name} is held there from the start."
        if effects.lasting
        else f"{name} is pushed for {lag_text(1, effects.step)}, and then takes its own course."
    )
    if not moved:
        return (
            f"{how} No link of the graph carries it further in that time. A weak one may be missed."
        )
    return f"{how} It reaches {counted(moved, 'other channel')}. Intervals are 95%."


def with_unit(name: str, units: dict[str, str], label: str = "") -> str:
    unit = units.get(name, "")
    return (label or channel_label(name)) + f" ({unit})" * bool(unit and not unit_in(name))


def in_units(table: pd.DataFrame, effects: Effects, target: str | None = None) -> pd.DataFrame:
    """Rows that have a step, with its delay in words and the unit of the effect."""
    delays = {step: lag_text(step, effects.step) for step in range(effects.horizon + 1)}
    names = table["target"] if target is None else [target] * len(table)
    units = [effects.units.get(name, "") for name in names]
    return table.assign(delay=table["step"].map(delays), unit=units)


def responses_figure(effects: Effects, columns: int = 4) -> Figure:
    """A panel for the source and for each channel that it moves, each in its own unit."""
    moved = [effects.source, *effects.peaks()["target"]]
    shown, (x, title), named = moved[:MOST_PANELS], _delays(effects), []
    for name, label in zip(shown, short_names(map(channel_label, shown), 24), strict=True):
        at, color = effects.targets.index(name), ORANGE if name == effects.source else BLUE
        bounds, extremes = (effects.low[at], effects.high[at]), effects.extremes[:, at]
        traces = interval(x, *bounds, color)
        for end in extremes if np.ptp(extremes, axis=0).any() else ():
            traces.append(curve(x, end, color, 1, line={"dash": "dot"}, hoverinfo="skip"))
        traces.append(estimate(x, effects.effect[at], *bounds, color))
        named.append((with_unit(name, effects.units, label), traces))
    hidden = f"Only the {len(shown) - 1} channels moved most are drawn." * (len(shown) < len(moved))
    return Figure(
        f"{push_text(effects)}: each channel's response",
        panels(named, title, columns, rangemode="tozero"),
        in_units(effects.table(), effects),
        note=" ".join(filter(None, [effect_basis(effects), hidden, *effects.notes])),
    )


def paths_sentence(paths: pd.DataFrame) -> str:
    """For the table of `Effects.paths`, at the step where the effect is largest."""
    step = paths.groupby("step")["effect"].sum().abs().idxmax() if len(paths) else 0
    sizes = paths[paths["step"] == step].set_index("path")["effect"].abs()
    ways = sizes.drop(REST, errors="ignore")
    if not ways.any():
        return "No single path carries it"
    main = str(ways.idxmax())
    how = "is direct" if main == DIRECT else f"goes {main}"
    if len(sizes) == 1:
        return f"All of it {how}"
    return f"At its largest, {ways.max() / sizes.sum():.0%} of it {how}"


def direct_sentence(effects: Effects, target: str) -> str:
    """What the link itself carries, where other paths carry some too; else ""."""
    paths, peak = effects.paths(target), effects.peaks().query("target == @target")
    if paths["path"].nunique() < 2 or DIRECT not in set(paths["path"]) or not peak["clear"].any():
        return ""
    then = paths[(paths["path"] == DIRECT) & (paths["step"] == peak["step"].iloc[0])]
    (size,) = amounts(then["effect"].iloc[0] * np.sign(peak["effect"].iloc[0]))
    return f"The direct part is {size} {effects.units.get(target, '')}".strip() + "."


def paths_figure(effects: Effects, target: str, height: int = 300) -> Figure:
    """The parts as stacked bars, under the whole effect."""
    paths, at = effects.paths(target), effects.targets.index(target)
    x, title = _delays(effects)
    parts = dict(list(paths.groupby("path", sort=False)["effect"]))
    labels = short_names(map(str, parts), 60)
    traces = [
        go.Bar(
            x=x,
            y=part,
            name=plain(label[0].upper() + label[1:]),
            marker={"color": faded(GREY, 0.6) if name == REST else color, "line": {"width": 0}},
            hovertemplate="%{y:.3g}",
        )
        for (name, part), label, color in zip(parts.items(), labels, PALETTE, strict=False)
    ]
    traces += [curve(x, effects.effect[at], GREY, name="In all")] * (len(traces) > 1)
    bars = {"barmode": "relative", "bargap": 0.15 if len(x) < 40 else 0, "showlegend": True}
    y = shortened(with_unit(target, effects.units), 40)
    return Figure(
        f"The paths from {effects.source} to {target}",
        chart(traces, height, title, y, hovermode="x unified", **bars),
        in_units(paths, effects, target),
        note=f"{effect_sentence(effects, target)}. {paths_sentence(paths)}.",
        caption=paths_sentence(paths),
    )


def _delays(effects: Effects) -> tuple[np.ndarray, str]:
    return lag_axis(np.arange(effects.horizon + 1), effects.step, "Time since the push")
