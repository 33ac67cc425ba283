"""A comparison by channel: who is abnormal, since when, and whom it follows."""

from dataclasses import dataclass

import numpy as np

from calo_core.base.names import channel_label
from calo_core.questions.root_causes.charts import FROZEN, HIGH, LOW, MISSED, MOVED, STRAY, SWINGS
from calo_core.questions.root_causes.comparison import Comparison
from calo_core.questions.root_causes.ranking import Ranking

CHANGES = {
    HIGH: "too high",
    LOW: "too low",
    SWINGS: "swings more",
    FROZEN: "stopped changing",
    MOVED: "left its constant value",
    MISSED: "failed to switch",
    STRAY: "switched out of turn",
}
_SWITCH_CHANGES = CHANGES | {HIGH: "on unexpectedly", LOW: "off unexpectedly"}
CAUSE, POSSIBLE, FOLLOWS, AFFECTED, NORMAL = (
    "likeliest cause",
    "possible cause",
    "follows a driver",
    "also abnormal",
    "normal",
)
_RIVAL = 0.65
"""A channel with this share of the best score is a possible cause too."""
_ACCOUNTS = 0.3


@dataclass(frozen=True)
class Finding:
    channel: str
    row: int
    """The signal that speaks for it."""
    verdict: str
    score: float
    severity: float
    unexplained: float
    change: str
    onset: int | None
    """The step of the incident; None for a channel that stayed normal."""
    follows: str
    """The abnormal driver that best accounts for it, or ""."""

    @property
    def label(self) -> str:
        return channel_label(self.channel)


def findings_of(comparison: Comparison, ranking: Ranking) -> list[Finding]:
    """One for each channel, the likeliest cause first and those that stayed normal last."""
    owners, departures, first = comparison.record.owners, comparison.departures, ranking.first
    abnormal = comparison.novelty.max() > 1
    onsets = [each.onset(first) if abnormal else None for each in departures]
    calm = np.array([onset is None for onset in onsets])
    times = np.array([np.inf if onset is None else onset for onset in onsets])
    # Onsets are estimates, and a gradual change is seen late.
    in_time = times[:, None] <= times + np.maximum(2, times / 2)
    accounts = ranking.accounts * (in_time & ~calm & ~calm[:, None])
    order = np.lexsort((-ranking.scores, calm))
    findings: dict[str, Finding] = {}
    for row in order.tolist():
        departure, driver = departures[row], int(accounts[:, row].argmax())
        follows = owners[driver] if findings and accounts[driver, row] > _ACCOUNTS else ""
        if calm[row]:
            verdict = NORMAL
        elif not findings:
            verdict = CAUSE
        elif ranking.scores[row] >= _RIVAL * ranking.scores[order[0]]:
            verdict = POSSIBLE
        else:
            verdict = FOLLOWS if follows else AFFECTED
        changes = _SWITCH_CHANGES if comparison.record.series.on_off[row] else CHANGES
        finding = Finding(
            channel=owners[row],
            row=row,
            verdict=verdict,
            score=float(ranking.scores[row]),
            severity=float(departure.severity[first:].max()),
            unexplained=float(departure.unexplained[first:].max()),
            change="" if calm[row] else changes[departure.kind(first)],
            onset=onsets[row],
            follows=follows,
        )
        findings.setdefault(owners[row], finding)
    return list(findings.values())
