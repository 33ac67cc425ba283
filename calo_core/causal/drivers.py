"""Which channels drive the system, and which drive one channel."""

from collections import namedtuple

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import shortest_path

from calo_core.base.errors import CaloError
from calo_core.causal.graph import CausalGraph, delay_text

_Path = namedtuple("_Path", "source lag delay score q_value through confidence")


def driver_ranking(graph: CausalGraph, threshold: float = 0.0) -> pd.DataFrame:
    """One row a channel, the main driver first.

    Columns: channel; sent and received, the summed strength of its links out and in; drives and
    driven_by, their number; reaches, how many channels lie downstream of it by any path of arrows;
    undirected, the number of its lines; hidden_drivers, the number of those that move it.

    Args:
        graph: From `discover`.
        threshold: Only links stronger than this count.
    """
    holds = graph.holds(threshold)
    strengths = np.where(holds, graph.scores, 0)
    ranking = pd.DataFrame(
        {
            "channel": graph.channels,
            "sent": strengths.sum(axis=1),
            "received": strengths.sum(axis=0),
            "drives": holds.sum(axis=1),
            "driven_by": holds.sum(axis=0),
            "reaches": np.isfinite(shortest_path(holds, "D", unweighted=True)).sum(axis=1) - 1,
            "undirected": graph.lines(threshold).sum(axis=1),
            "hidden_drivers": [
                sum(name in group for group in graph.hidden_drivers) for name in graph.channels
            ],
        }
    )
    return ranking.sort_values("sent", ascending=False, kind="stable", ignore_index=True)


def drivers_of(graph: CausalGraph, channel: str, threshold: float = 0.0) -> pd.DataFrame:
    """What drives `channel`: its direct drivers, strongest first, then those further upstream.

    Columns: source; lag in steps and delay in words, summed along the path; score and q_value, of
    the path's weakest link; through, the channels on the way ("" for a direct driver); and
    confidence, of its least sure link. Of all paths, the one whose weakest link is strongest is
    taken.

    Args:
        graph: From `discover`.
        channel: The one that is driven.
        threshold: Only links stronger than this count.
    """
    if channel not in graph.channels:
        raise CaloError(f"The graph has no channel named {channel!r}.")
    target, holds = graph.channels.index(channel), graph.holds(threshold)
    strengths = np.where(holds, graph.scores, -np.inf)
    best, onward = strengths[:, target].copy(), np.full(len(holds), target)
    waiting = np.arange(len(holds)) != target
    rows = {target: _Path("", 0, "", np.inf, 0, "", 1)}
    while (waiting & np.isfinite(best)).any():
        source = int(np.where(waiting, best, -np.inf).argmax())
        waiting[source], link, rest = False, (source, onward[source]), rows[onward[source]]
        lag, q_value = rest.lag + int(graph.lags[link]), max(graph.q_values[link], rest.q_value)
        delay, sure = (
            delay_text(lag, graph.step),
            min(graph.drawn_confidence[link], rest.confidence),
        )
        through = " → ".join(filter(None, [rest.source, rest.through]))
        rows[source] = _Path(
            graph.channels[source], lag, delay, best[source], q_value, through, sure
        )
        offered = np.minimum(strengths[:, source], best[source])
        better = waiting & ~holds[:, target] & (offered > best)
        best[better], onward[better] = offered[better], source
    table = pd.DataFrame([*rows.values()][1:], columns=_Path._fields)
    return table.sort_values("through", key=lambda via: via != "", kind="stable", ignore_index=True)
