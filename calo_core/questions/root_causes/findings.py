"""A comparison by channel: who is abnormal, since when, and whom it follows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from calo_core.base.names import channel_label
from calo_core.causal.graph import SURE
from calo_core.questions.root_causes.charts import (
    BLANK,
    FROZEN,
    HIGH,
    LOW,
    MISSED,
    MOVED,
    STRAY,
    SWINGS,
)  # fmt: skip
from calo_core.questions.root_causes.comparison import Comparison
from calo_core.questions.root_causes.ranking import Ranking

CHANGES = {
    HIGH: "too high",
    LOW: "too low",
    SWINGS: "swings more",
    FROZEN: "stopped changing",
    BLANK: "went blank",
    MOVED: "left its constant value",
    MISSED: "failed to switch",
    STRAY: "switched out of turn",
}
_SWITCH_CHANGES = CHANGES | {HIGH: "on unexpectedly", LOW: "off unexpectedly"}
CAUSE, FURTHER, POSSIBLE, FOLLOWS, AFFECTED, UNMOVED, NORMAL = (
    "likeliest cause",
    "further cause",
    "possible cause",
    "follows a driver",
    "also abnormal",
    "did not follow a driver",
    "normal",
)
_PERHAPS = 0.15
"""The chance from which a further cause is named. Of simulated single faults, 4% then get one."""
_RIVAL = 0.25
"""The least share of the likeliest cause's chance that a possible one has."""
_ACCOUNTS = 0.3
_DOUBTFUL, _STEEP = 1.15, 10
"""The novelty of even odds. They are 9 to 1 at 1.45, which normal running seldom reaches."""


@dataclass(frozen=True)
class Finding:
    channel: str
    row: int
    """The signal that speaks for it."""
    verdict: str
    confidence: float
    """The chance that a fault began in it."""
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


def findings_of(
    comparison: Comparison, ranking: Ranking, established: bool = False
) -> list[Finding]:
    """One for each channel, the likeliest cause first and those that stayed normal last."""
    owners, departures, first = comparison.record.owners, comparison.departures, ranking.first
    onsets = np.where(established or comparison.novelty.max() > 1, ranking.onsets, np.inf)
    calm, chances, further = np.isinf(onsets), ranking.chances, ranking.further
    # Onsets are estimates, and a gradual change is seen late.
    in_time = onsets[:, None] <= onsets + np.maximum(2, onsets / 2)
    accounts = ranking.accounts * (in_time & ~calm & ~calm[:, None])
    best = np.lexsort((-chances, calm))[0]
    # Two causes are no rivals: each is still a cause if the other is the first.
    confidence = chances + (1 - chances) * further
    confidence[best] += chances @ further
    confidence = np.minimum(confidence, confidence[best])
    # What stands out only just may be no fault at all.
    real = 1 if established else expit(_STEEP * np.log(comparison.novelty.max() / _DOUBTFUL + 1e-9))
    findings: dict[str, Finding] = {}
    for row in np.lexsort((-chances, -confidence, calm)).tolist():
        departure, driver = departures[row], int(accounts[:, row].argmax())
        follows = owners[driver] if findings and accounts[driver, row] > _ACCOUNTS else ""
        if calm[row]:
            verdict = NORMAL
        elif not findings:
            verdict = CAUSE
        elif further[row] >= _PERHAPS:
            verdict, follows = FURTHER, ""
        elif confidence[best] < SURE and chances[row] >= _RIVAL * chances[best]:
            verdict = POSSIBLE
        elif ranking.unmoved[row]:
            verdict, follows = UNMOVED, ""
        else:
            verdict = FOLLOWS if follows else AFFECTED
        changes = _SWITCH_CHANGES if comparison.record.series.on_off[row] else CHANGES
        finding = Finding(
            channel=owners[row],
            row=row,
            verdict=verdict,
            confidence=float(real * confidence[row]),
            severity=float(departure.severity[first:].max()),
            unexplained=float(departure.unexplained[first:].max()),
            change="" if calm[row] else changes[departure.kind(first)],
            onset=None if calm[row] else int(onsets[row]),
            follows=follows,
        )
        findings.setdefault(owners[row], finding)
    return list(findings.values())
