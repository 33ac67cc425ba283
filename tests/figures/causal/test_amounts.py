import pytest

from calo_core.figures.causal.effects import amounts


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ((4.2321, 3.5871, 4.9012), ["4.2", "3.6", "4.9"]),
        ((1.96213, 1.95308, 1.97124), ["1.962", "1.953", "1.971"]),
        ((0.23, 0.01, 1300.0), ["0.23", "0.01", "1,300.00"]),
        ((12345.0, 9876.0, 15000.0), ["12,000", "10,000", "15,000"]),
        ((2e-9, 1e-9, 3e-9), ["2.0e-09", "1.0e-09", "3.0e-09"]),
        ((0.0, 0.0), ["0", "0"]),
    ],
)
def test_a_wide_interval_costs_the_effect_no_digits(values, texts):
    assert amounts(*values) == texts
