"""Cells with marks, units or words, in any encoding."""

import numpy as np
import pytest

from calo_core.base.errors import CaloError
from calo_core.data.decisions import Ambiguous
from tests.data.schema.readings import TABLE, A, B, answers, assert_ab, csv

RNG = np.random.default_rng(4)


class TestCells:
    @pytest.mark.parametrize("mark", ["{}*", "{}#", "{} E", "{} (p)", "<{}", "{}†"])
    def test_marks(self, read, mark):
        data = read(csv(TABLE.assign(b=[mark.format(b) if b > 5.5 else b for b in B])))
        assert_ab(data)
        assert "without their marks" in " ".join(data.notes)

    @pytest.mark.parametrize(("unit", "other", "factor"), [("W", "kW", 1e3), ("ms", "s", 1e3)])
    def test_mixed_units(self, read, unit, other, factor):
        cells = [f"{a / factor:.5f} {other}" if a > 22 else f"{a} {unit}" for a in A]
        data = read(csv(TABLE.assign(a=cells)))
        assert_ab(data)
        assert data.units == {"a": unit}

    @pytest.mark.parametrize("money", ["{} zł", "CHF {}", "{} kr", "R$ {}", "{} Kč"])
    def test_currencies(self, read, money):
        data = read(csv(TABLE.assign(a=list(map(money.format, A)))))
        assert_ab(data)
        assert data.units == {"a": money.format("").strip()}

    def test_99_is_missing_only_on_evidence(self, read):
        prices = RNG.choice([9.99, 14.99, 19.99, 24.99, 29.99, 39.99, 99.99], 120)
        np.testing.assert_array_equal(read(csv(TABLE.assign(a=prices))).cases[0][0], prices)
        unclear = csv(
            TABLE.assign(a=np.r_[np.linspace(5, 40, 115)[RNG.permutation(115)], [99] * 5])
        )
        kept, blanked = answers(read, unclear, "missing")
        assert (kept.cases[0][0, -1], np.isnan(blanked.cases[0]).sum()) == (99, 5)

    def test_a_marker_that_means_nothing_is_refused(self, read):
        text = csv(TABLE.assign(b=[*B[:-1], "kaputt"]))
        assert np.isnan(read(text, missing=["kaputt", "NA", "-99,5"]).cases[0]).sum() == 1
        with pytest.raises(CaloError, match="'-99;-999' cannot mark missing cells"):
            read(text, missing=["-99;-999"])


class TestEncodings:
    @pytest.mark.parametrize("sign", ["€", "Ω", "°"])
    @pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    def test_a_lone_sign_at_either_end(self, read, sign, encoding):
        sign = "µ" if (sign, encoding) == ("Ω", "cp1252") else sign
        named = read(csv(TABLE.rename(columns={"b": sign})).encode(encoding))
        late = read(csv(TABLE.assign(label=[*"x" * 119, sign])).encode(encoding))
        assert named.channels[1] == late.row_labels[0][-1] == sign

    def test_an_assumed_one_is_said_to_be_so(self, read):
        content = csv(TABLE.rename(columns={"a": "気温", "b": "湿度"})).encode("cp932")
        data = read(content)
        assert "is assumed" in " ".join(data.notes)
        assert data.reading.spellings["cp932"] == "time,気温,湿度"
        assert_ab(read(content, encoding="cp932"), channels=["気温", "湿度"])

    def test_where_none_fits_the_user_chooses(self, read):
        with pytest.raises(Ambiguous) as asked:
            read(csv(TABLE.rename(columns={"a": "降水量"})).encode("cp932"))
        assert asked.value.choices["Japanese: time,降水量,b"] == "cp932"

    @pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-8", "utf-16", "utf-16-le"])
    def test_a_named_one_with_a_byte_order_mark(self, read, encoding):
        written = "utf-8-sig" if "8" in encoding else "utf-16"
        assert_ab(read(csv(TABLE).encode(written), encoding=encoding))
