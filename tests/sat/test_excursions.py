import numpy as np
import pytest
from scipy.signal import lfilter

from calo_core.sat.excursions import excursion
from calo_core.sat.temporal_attention import Design

STEPS, LAG, OTHERS = 1200, 6, np.arange(11, 121)
TIMES = np.arange(STEPS)


def scanned(seed, smoothness, lags=LAG, gains=1.0, copies=1):
    random = np.random.default_rng(seed)
    source = lfilter([1], [1, -smoothness], random.normal(size=STEPS))
    source /= source.std()
    target = 0.8 * gains * source[TIMES - lags] + 0.7 * random.normal(size=STEPS)
    columns, rows = np.array([np.roll(target, 1), np.roll(source, LAG), np.ones(STEPS)]), TIMES > 60
    columns = np.tile(columns, (copies, 1))
    owners, doubtful = np.full((len(columns), 2), -1), np.zeros(len(columns), bool)
    design = Design(target * rows, columns * rows, owners, doubtful, rows, TIMES, 10)
    return excursion(design, source, LAG, OTHERS)


@pytest.mark.parametrize("smoothness", [0, 0.6, 0.9])
def test_a_delay_that_leaves_for_an_eighth_of_the_time_is_found(smoothness):
    for seed in range(5):
        odds, lag = scanned(seed, smoothness, np.where(abs(TIMES - 500) < STEPS / 16, 45, LAG))
        assert odds > 5
        assert abs(lag - 45) <= 1


@pytest.mark.parametrize("smoothness", [0, 0.95])
@pytest.mark.parametrize("gains", [1.0, 1 + (TIMES > 400)], ids=["steady", "stronger"])
def test_a_delay_that_stays_is_seldom_doubted(smoothness, gains):
    assert np.mean([scanned(seed, smoothness, gains=gains)[0] > 0 for seed in range(40)]) <= 0.1


def test_columns_that_repeat_each_other_change_nothing():
    assert scanned(0, 0.9, copies=3) == pytest.approx(scanned(0, 0.9), abs=1e-3)
